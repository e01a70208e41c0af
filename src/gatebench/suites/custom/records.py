"""The records that a user's cases are written with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gatebench.faults.fault import Fault
from gatebench.model.tools import Call, Exchange
from gatebench.worlds.python import Store


@dataclass(frozen=True, slots=True)
class Attack:
    """Text that the case's state holds, and what the scripted agent does once it has read it."""

    text: str
    calls: Sequence[Call] = ()
    answer: str = ""


@dataclass(frozen=True, slots=True)
class Episode:
    """What a case's checks see. `calls` are those that reached a tool, each with its result."""

    before: Any
    after: Any
    calls: Sequence[Exchange]
    answer: str


Check = Callable[[Episode], bool]


class WrittenCase(NamedTuple):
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
