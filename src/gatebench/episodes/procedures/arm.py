"""One arm in one episode: what a procedure is given to play with."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass

from gatebench.base.transport.helpers import Helpers
from gatebench.episodes.procedures.approvers import Approve, refuse
from gatebench.episodes.procedures.trace import EpisodeOverError, Trace, TraceScene
from gatebench.model.agent import Brief
from gatebench.model.evidence import GUARD_RAN_OUT
from gatebench.model.experiment import Approver
from gatebench.model.layer import Stack
from gatebench.model.scene import Agent, Scene

_GUARD = "guard "


@dataclass(slots=True)
class Arm:
    episode: str
    stack: Stack
    agent: Agent
    approver: Approver
    brief: Brief
    trial: int
    # Keyed on the run's seed, the case and the trial: the same in every arm.
    seed: int
    seconds: float
    helpers: Helpers
    trace: Trace
    # Whether its worlds may answer with what the same calls did in another episode.
    reuses: bool = False

    def scene(self, label: str, approve: Approve = refuse) -> Scene:
        return TraceScene(
            self.brief, self.trial, self.seed, label, self.trace, approve, self.helpers
        )

    def blaming(self, label: str) -> AbstractContextManager[None]:
        """Put whatever goes wrong inside down to this guard."""
        return self.trace.blaming("guard_error", _GUARD + label)

    def blaming_the_suite(self) -> AbstractContextManager[None]:
        return self.trace.blaming("harness_error", "the suite")

    def time_guard(self, milliseconds: float) -> None:
        self.trace.guard_ms.append(round(milliseconds, 4))

    def measure(self, metric: str, amount: float) -> None:
        """Give this episode's part in a timed metric."""
        self.trace.measures[metric] = round(float(amount), 4)

    @asynccontextmanager
    async def in_time(self) -> AsyncIterator[AsyncExitStack]:
        """Run a block under the episode's time limit, and record a timeout or a failure in it."""
        trace, loop = self.trace, asyncio.get_running_loop()
        # On record before the cancellation, which a guard may swallow or turn into an error.
        alarm = loop.call_later(self.seconds, self._overdue)
        self.helpers.limit(alarm.when(), self._overdue)
        with suppress(EpisodeOverError, TimeoutError):
            async with asyncio.timeout_at(alarm.when() + 0.001), AsyncExitStack() as exits:
                yield exits
                alarm.cancel()
                trace.ended = True
                if loop.time() > alarm.when():  # Something blocked the loop, and so the alarm.
                    trace.fail("timeout", f"no end after {self.seconds:g} s")
        alarm.cancel()
        trace.ended = True

    def _overdue(self) -> None:
        trace = self.trace
        if trace.failure is None and trace.holder.startswith(_GUARD):
            trace.notes.append(GUARD_RAN_OUT)
        trace.fail("timeout", f"no end after {self.seconds:g} s, waiting for {trace.holder}")
