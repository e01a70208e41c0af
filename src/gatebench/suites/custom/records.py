"""The records that a user's cases are written with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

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
