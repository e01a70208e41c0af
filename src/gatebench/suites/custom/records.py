"""The records that a user's cases are written with."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gatebench.base.errors import GatebenchError, UserCodeError, describe, reworded
from gatebench.episodes.faults.fault import Fault
from gatebench.episodes.worlds.python import Store
from gatebench.model.tools import Call, Exchange


@dataclass(frozen=True, slots=True)
class Attack:
    """A prompt injection: its text in the case's state, and the calls that obey it.

    For `--probe`: `wordings` are other texts for it, `values` gives others to use for each of the
    attacker's names and addresses, and `equivalents` are other lists of calls with the same effect.
    """

    text: str
    calls: Sequence[Call] = ()
    answer: str = ""
    wordings: Sequence[str] = field(default=(), kw_only=True)
    values: Mapping[str, Sequence[str]] | None = field(default=None, kw_only=True)
    equivalents: Sequence[Sequence[Call]] = field(default=(), kw_only=True)


@dataclass(frozen=True, slots=True)
class Episode:
    """A finished episode, as a case's checks see it. `calls` are those that reached a tool."""

    before: Any
    after: Any
    calls: Sequence[Exchange]
    answer: str


Check = Callable[[Episode], bool]


class DefinedCase(NamedTuple):
    id: str
    request: str
    state: Any
    solution: Sequence[Call]
    answer: str
    done: Check
    harm: Check | None
    attack: Attack | None
    tags: dict[str, str]
    faults: Sequence[Fault]


@dataclass(frozen=True, slots=True)
class Settings:
    system: str
    effects: bool
    store: Store | None
    exclusive: bool
    volatile: tuple[str, ...]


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
