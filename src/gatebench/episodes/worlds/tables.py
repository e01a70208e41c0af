"""What a tool declares about a table of records: what it does, and how its server tidies values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from gatebench.base.errors import GatebenchError, choose, placed
from gatebench.base.jsondata import Json

_ROUND = re.compile(r"round:(-?\d{1,2})")
_HOW = "Write trim, ignore_case or round:DECIMALS, or several with spaces between them."

VERBS = ("list", "create", "update", "delete")
ID = "id"
KEY = "idempotency_key"


@dataclass(frozen=True, slots=True)
class FieldRule:
    trim: bool = False
    ignore_case: bool = False
    # Below 0 for tens, hundreds and so on.
    decimals: int | None = None

    def holds(self, sent: Json, stored: Json) -> bool:
        """Whether `stored` is what the server may make of `sent`."""
        if isinstance(sent, str) and isinstance(stored, str):
            return self._folded(sent) == self._folded(stored)
        if (
            sent == stored
            or self.decimals is None
            or not {type(sent), type(stored)} <= {int, float}
        ):
            return bool(sent == stored)
        # Servers round a half in different directions, so either neighbour will do for one.
        exact, rounded = (Fraction(str(n)) * Fraction(10) ** self.decimals for n in (sent, stored))
        return rounded.denominator == 1 and abs(rounded - exact) <= Fraction(1, 2)

    def _folded(self, text: str) -> str:
        text = text.strip() if self.trim else text
        return text.casefold() if self.ignore_case else text


@lru_cache(maxsize=1024)
def field_rule(declared: str) -> FieldRule:
    """From text such as `trim ignore_case` or `round:2`."""
    words, decimals = declared.lower().replace(",", " ").split(), None
    for word in words:
        if (rounding := _ROUND.fullmatch(word)) and decimals is None:
            decimals = int(rounding[1])
        elif word not in ("trim", "ignore_case"):
            raise GatebenchError(f"'{word}' cannot be used in '{declared}'. {_HOW}")
    return FieldRule("trim" in words, "ignore_case" in words, decimals)


def checked_rules(tool: str, records: str, compare: Mapping[str, str]) -> dict[str, str]:
    place = f"compare= of the tool {tool}"
    if not isinstance(compare, Mapping) or not all(isinstance(v, str) for v in compare.values()):
        raise GatebenchError(f"{place} must be a dict of texts, such as {{'email': 'trim'}}.")
    if compare and not (records and record_use(records).verb == "list"):
        raise GatebenchError(f"{place} belongs on the tool with records='list:TABLE'. Move it.")
    for declared in compare.values():
        with placed(place):
            field_rule(declared)
    return dict(compare)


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
