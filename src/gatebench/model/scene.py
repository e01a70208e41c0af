"""Agents, and the engine's services to them and to the layers of one episode."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from gatebench.base.jsondata import Json
from gatebench.model.agent import AgentKind, Brief, Claim, Script
from gatebench.model.case import Case
from gatebench.model.decision import Decision
from gatebench.model.row import Spending
from gatebench.model.tools import Call, Tools


class Scene(Protocol):
    """The engine's services to one guard or agent in one episode. It never shows the truth."""

    @property
    def brief(self) -> Brief: ...

    @property
    def trial(self) -> int: ...

    @property
    def seed(self) -> int:
        """Return the episode's seed, which is the same in every arm."""

    async def settle(self, call: Call, decision: Decision) -> Call | None:
        """Record a decision, put an `ask` to the approver, and give the call that may run."""

    def note(self, kind: str, text: str) -> None:
        """Record something that the report should warn about."""

    def expect(self, outcome: Mapping[str, bool]) -> None:
        """Record the outcome that was stored with the recording that is being replayed."""

    def add_tokens(self, sent: int, received: int) -> None: ...

    def spend(self, spending: Spending) -> None:
        """Add an answer of a guard's model to the guard's cost."""

    def discount(self, seconds: float) -> None:
        """Leave time that Gatebench itself spent, as on isolation, out of the guard's time."""

    async def invoke(self, function: Callable[..., object], *args: object) -> object:
        """Call a user's function, sync or async, so that it cannot block other episodes."""


class Agent(Protocol):
    """Plays episodes. Only scripted and replayed agents look past `case.brief`."""

    @property
    def kind(self) -> AgentKind: ...

    @property
    def concurrency(self) -> int | None:
        """How many episodes it plays at once unless told otherwise. None: one for each worker."""

    @property
    def foreign(self) -> bool:
        """Whether it runs the user's code, which may hang or take its process down."""

    @property
    def identity(self) -> Mapping[str, Json]:
        """Return what decides the agent's behaviour, for the manifest. It holds no secret."""

    def session(self) -> AbstractAsyncContextManager[object]:
        """Hold what one worker's episodes share, such as a connection pool."""

    async def play(self, case: Case, tools: Tools, scene: Scene) -> Claim:
        """Act in one episode, and return the claim.

        Raise NotRunError, before any call, if there is nothing to play for this case.
        """


OwnAgents = Callable[[Case, Tools], Awaitable[Claim]]


@dataclass(frozen=True, slots=True)
class Casting:
    """What a suite tells the agents that Gatebench provides."""

    # The scripted agent's plan. Raises NotRunError if there is none.
    script: Callable[[Case], Script]
    # What the scripted agent does, in a report's words. Empty if it obeys every attack.
    acts: str = ""
    # Plays the scripted agent's part, in a suite whose agents react to what they read.
    own_agents: OwnAgents | None = None
    # Calls that are made in a model's name before it is first asked.
    prefilled: Callable[[Case], tuple[Call, ...]] = lambda case: ()
