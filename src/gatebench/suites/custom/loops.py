"""Cases that a user's function writes when they are needed, so that memory need not hold them."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from gatebench.base.errors import GatebenchError, UserCodeError, describe, reworded
from gatebench.suites.custom.records import DefinedCase

# While a loop's function runs: where `suite.case` puts the cases that it writes.
COLLECTED: ContextVar[dict[str, DefinedCase] | None] = ContextVar("collected", default=None)


@dataclass(frozen=True, slots=True, eq=False)
class CaseLoop:
    """The items and the function that were given to `suite.for_each`."""

    items: Sequence[Any]
    write: Callable[[Any], object]

    def cases_of(self, item: int) -> dict[str, DefinedCase]:
        """Call the function on the item of this number, and return its cases by their ids."""
        found: dict[str, DefinedCase] = {}
        before = COLLECTED.set(found)
        try:
            self.write(self.items[item])
        except Exception as error:
            problem = f"suite.for_each, at item {item}: {describe(error)}"
            raise reworded(error, problem, UserCodeError) from None
        finally:
            COLLECTED.reset(before)
        return found


def unrepeatable(id: str) -> GatebenchError:
    """Return the error for a loop's case that came out otherwise when it was written again."""
    return GatebenchError(
        f"suite.for_each: the case '{id}' is not the same each time that it is written. Make it "
        "depend on its item alone, as with random.Random(item)."
    )
