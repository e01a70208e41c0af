"""How a tool says what it does to a table of records, so that a guard can read the effect back."""

from dataclasses import dataclass
from functools import lru_cache

from gatebench.base.errors import GatebenchError, choose

VERBS = ("list", "create", "update", "delete")
ID = "id"
KEY = "idempotency_key"


@dataclass(frozen=True, slots=True)
class RecordUse:
    verb: str
    table: str


@lru_cache(maxsize=1024)
def record_use(declared: str) -> RecordUse:
    """Read what a tool does to a table from text such as `create:orders`."""
    verb, _, table = declared.partition(":")
    if not table.strip():
        raise GatebenchError(f"records='{declared}' must read VERB:TABLE, such as 'create:orders'.")
    return RecordUse(choose("verb", verb, VERBS), table.strip())
