"""A procedure is one way to play a case. The engine calls it, and never asks which it is."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gatebench.base.errors import GatebenchError
from gatebench.episodes.procedures.arm import Arm
from gatebench.model.case import Case
from gatebench.model.evidence import Evidence
from gatebench.model.experiment import Approver, GuardSpec
from gatebench.model.layer import Guard, Stack
from gatebench.model.scene import Casting
from gatebench.model.tools import ToolSpec
from gatebench.model.world import Environment, WorldTraits

# It is given a spec, and the Python objects of the run.
OwnLoader = Callable[[GuardSpec, Mapping[str, object]], Guard]


class NoWorldError(GatebenchError):
    """A world was asked for, and the procedure has none."""


class PlayAgain(NamedTuple):
    """What may be loaded of a stored episode's arm."""

    # Plays the episode again. None unless its guards are safe to load and have not changed.
    play: Callable[[], Awaitable[Evidence | None]]
    environments: Callable[[], Sequence[Environment]]


class Rerun(NamedTuple):
    # How it was got, as in "on a fresh world".
    how: str
    evidence: Evidence


class TriedTraits(NamedTuple):
    """Whether one case's world showed each trait. One that is not claimed is not tried."""

    repeats: bool
    coexists: bool


class Procedure(ABC):
    casting: Casting
    traits = WorldTraits()
    # For a procedure in which a spec such as `py:` stands for something else than a guard.
    load_guard: OwnLoader | None = None
    # Where guards are to run, if not where the user stands.
    folder: Path | None = None
    # Whether a guard may change the worlds that it plays in.
    takes_environments = False

    @abstractmethod
    async def play(self, case: Case, arm: Arm) -> Evidence:
        """Play one episode. A failure of the agent, a guard or the world becomes its status."""

    @abstractmethod
    def time_limit(self, canned: bool) -> float:
        """Return the seconds that one episode may take, unless the user gives a limit."""

    @abstractmethod
    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        """Return the tools that guards are shown."""

    @abstractmethod
    def misfit(self, stack: Stack, approver: Approver) -> str:
        """Say why these guards cannot be played as one arm. Empty if they can."""

    @abstractmethod
    async def rerun(self, case: Case, seed: int, stored: Evidence, again: PlayAgain) -> Rerun:
        """Return the stored evidence, with each part that needs no agent made anew."""

    async def try_environments(self, case: Case, seed: int, shaping: Sequence[Environment]) -> None:
        """Open one shaped world and restore it. Raise GatebenchError if a step fails."""
        return

    @abstractmethod
    async def try_traits(self, case: Case, seed: int) -> TriedTraits:
        """Play the case's script on two worlds. Raises NoWorldError where there is none."""
