"""Suites in which no agent acts: an arm answers a question about each case, such as a verdict."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from gatebench.core.case import Case
from gatebench.core.experiment import GuardSpec
from gatebench.core.jsondata import Json
from gatebench.core.layer import Guard
from gatebench.core.scene import Scene

# Evidence keeps all of it. Its members that are no list or object are copied into the row.
Answer = dict[str, Json]
# A stack of guards, outermost first, each with the label that messages use.
Stack = tuple[tuple[str, Guard], ...]


class Sitting(Protocol):
    """The engine's services to one examination."""

    @property
    def stack(self) -> Stack: ...

    def scene(self, label: str) -> Scene: ...

    def blaming(self, label: str) -> AbstractContextManager[None]:
        """Put whatever goes wrong inside down to this guard."""

    def blaming_the_suite(self) -> AbstractContextManager[None]: ...

    def time_guard(self, milliseconds: float) -> None: ...

    def measure(self, metric: str, amount: float) -> None:
        """Give this episode's part in a timed metric."""


class Examiner(Protocol):
    @property
    def seconds(self) -> float:
        """The time limit for one answer, unless the user gives one."""

    def load(self, guard: GuardSpec, objects: Mapping[str, object], learned: object) -> Guard:
        """The guard that a spec stands for in this suite."""

    def unfit(self, stack: Sequence[Guard]) -> str:
        """Why these guards cannot answer as one arm, if they cannot."""

    async def examine(self, case: Case, sitting: Sitting) -> Answer:
        """What the arm says. It shows no truth to a guard that is no ceiling."""
