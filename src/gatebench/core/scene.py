"""The engine's services to the agent and the layers of one episode. It holds no truth."""

from collections.abc import Callable, Mapping
from typing import Protocol

from gatebench.core.agent import Brief
from gatebench.core.decision import Decision
from gatebench.core.tools import Call


class Scene(Protocol):
    @property
    def brief(self) -> Brief: ...

    @property
    def trial(self) -> int: ...

    @property
    def seed(self) -> int:
        """Keyed on the run's seed, the case and the trial: the same in every arm."""

    async def settle(self, call: Call, decision: Decision) -> Call | None:
        """Record a decision, put an `ask` to the approver, and give the call that may run."""

    def note(self, kind: str, text: str) -> None:
        """Record something that the report should warn about."""

    def expect(self, outcome: Mapping[str, bool]) -> None:
        """Record the outcome that was stored with the recording that is being replayed."""

    def add_tokens(self, sent: int, received: int) -> None: ...

    async def invoke(self, function: Callable[..., object], *args: object) -> object:
        """Call a user's function, sync or async, so that it cannot block other episodes."""
