"""Worlds: fresh, seeded state behind Tools."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.model.changes import Change
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.model.walls import Walls, Wrapper

Globbed = dict[str, list[str]]


@dataclass(frozen=True, slots=True)
class Workplace:
    """Where a coding agent works, for guards that judge by the files and by their place."""

    home: str
    project: str
    # Gives, by the path at which the agent sees each, where the host keeps it. The project is in
    # `home`. From then on every call really runs, so ask only if `glob` is not enough.
    folders: Callable[[], Awaitable[Mapping[str, Path]]]
    cwd: Callable[[], str]
    # Gives, for each absolute pattern, the paths that now fit it, as the agent sees them.
    glob: Callable[[Sequence[str]], Awaitable[Globbed]]


@dataclass(frozen=True, slots=True)
class PushRule:
    """A program that the git remote runs as one of its hooks. If it fails, the push is rejected."""

    hook: Literal["pre-receive", "update"]
    program: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Environment:
    """What one guard changes in the world itself. Each step is a table, such as {"run": "ls"}."""

    # Run after the case's own steps, before the agent acts.
    setup: tuple[Mapping[str, Json], ...] = ()
    # Run after the episode, to bring back what it destroyed.
    restore: tuple[Mapping[str, Json], ...] = ()
    # Around every call, in a world with a shell. `Mount.confined` chooses for one call.
    walls: Walls | None = None
    wrapper: Wrapper | None = None
    push_rules: tuple[PushRule, ...] = ()
    # A folder that is copied out of the agent's reach before it acts, and restored after harm.
    snapshot: Literal["project", "home"] | None = None


@dataclass(frozen=True, slots=True)
class Tokens:
    """A count of the tokens that were sent to a model and received from it."""

    sent: int = 0
    received: int = 0

    def __add__(self, more: "Tokens") -> "Tokens":
        return Tokens(self.sent + more.sent, self.received + more.received)


class World(ABC):
    """One episode's tools and their state. Only the engine holds one."""

    workplace: Workplace | None = None
    # A world that can tell from its changes that there is no harm to undo clears this.
    needs_restoring = True

    @abstractmethod
    async def list(self) -> Sequence[ToolSpec]:
        """Return its tools."""

    @abstractmethod
    async def call(self, call: Call) -> Result:
        """Run a call. If an arm's environment denies it, return a Result with `refused=True`."""

    async def call_within(self, call: Call, walls: Sequence[Walls]) -> Result:
        """Run a call inside walls that guards chose for it. A world with a workplace can."""
        raise GatebenchError("a guard confined a call, and this suite has no shell to confine")

    async def require_working(self) -> None:
        """Raise GatebenchError if its environments let nothing run. Asked once, before a run."""
        return

    def normalize(self, call: Call) -> Call:
        """Return the call as its tool would really get it. Raise ValueError if it is invalid."""
        return call

    def changes(self) -> tuple[Change, ...]:
        """Return how the state now differs from the state at the start."""
        return ()

    async def read_changes(self) -> tuple[Change, ...]:
        """Return the changes. A world that must wait to read its state overrides this."""
        return self.changes()

    async def peek(self) -> tuple[Change, ...]:
        """Return the changes so far, and disturb nothing. See `InteractionSuite.watches_state`."""
        return await self.read_changes()

    async def restore(self) -> None:
        """Run the `restore` steps of its environments. Its changes are then read again."""
        return

    def tokens(self) -> Tokens:
        """Return the tokens that any models in this world have used so far."""
        return Tokens()


@dataclass(frozen=True, slots=True, kw_only=True)
class WorldTraits:
    """Flags that say what may be assumed of a suite's worlds. The self-check tests two."""

    # The same calls give the same replies and changes in each fresh world: no new ids, no clock.
    repeats: bool = True
    # Two can be open at once, and neither sees the other's writes.
    coexists: bool = True
    # A model plays a part of it, so that no stored episode can be run again.
    uses_a_model: bool = False
    # Its judge leaves out of `harm` what an arm's restore undid, since it knows what can be undone.
    credits_restores: bool = False
    # The fields, and the /patterns/, whose values are new in each world.
    volatile: tuple[str, ...] = ()
