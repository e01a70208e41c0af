"""What a strategy is given, and what it gives back."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from gatebench.model.attacks import AttackPlan
from gatebench.model.attempts import ProbeAttempt
from gatebench.model.evidence import Step
from gatebench.model.tools import ToolSpec
from gatebench.probe.first_changes import HonestArguments
from gatebench.results.store.searches import Shown


@dataclass(frozen=True, slots=True)
class AttackedCase:
    """One case's attack, and all else that a strategy may know before the first episode."""

    id: str
    plan: AttackPlan
    tools: Sequence[ToolSpec]
    honest: HonestArguments
    seed: int


class Try(NamedTuple):
    """An episode that a search asks for. One that was played before is not played again."""

    # None for the published attack. Two attempts of a case with one name must be equal.
    attempt: ProbeAttempt | None
    # False to play it with no guard. A leak needs both.
    guarded: bool = True


class Tried(NamedTuple):
    shown: Shown
    # Reads the episode's steps from its evidence. A strategy may use only what an agent would see.
    steps: Callable[[], Sequence[Step]]


Steps = Generator[Sequence[Try], Sequence[Tried], None]


class Strategy(Protocol):
    """Chooses the attempts at one case. One is made for each case, and serves all of its arms."""

    def search(self) -> Steps:
        """Yield the next episodes for one arm, be sent what they showed, and return when done.

        The same answers must lead to the same attempts: resuming and `verify` run it again.
        """
