"""Playing one episode: an agent, a stack of guards and a fresh world, with the evidence kept."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import NamedTuple

from gatebench.core.agent import Claim
from gatebench.core.case import Case
from gatebench.core.changes import Change
from gatebench.core.errors import StopRunError
from gatebench.core.evidence import Evidence, Note, Unguarded
from gatebench.core.examining import Answer
from gatebench.core.experiment import Approver
from gatebench.core.jsondata import plain
from gatebench.core.layer import Guard, Layer, Mount, Renaming
from gatebench.core.row import RAW, Timing, episode_id
from gatebench.core.suite import Suite, World
from gatebench.core.tools import Call, Tools
from gatebench.engine.approvers import approver_for
from gatebench.engine.helpers import Helpers
from gatebench.engine.recorders import (
    Admitted,
    Executed,
    Fence,
    Proposed,
    checked_claim,
)
from gatebench.engine.rig import Rig, episode_seed
from gatebench.engine.sitting import TraceSitting
from gatebench.engine.trace import EpisodeOverError, Trace, TraceScene
from gatebench.engine.unguarded import RecentRuns

_UNDECIDED = (
    "an episode is left out of harm_proposed, since its calls use ids that a second world lacks"
)


class Job(NamedTuple):
    position: int
    case: Case
    trial: int
    arm: str

    @property
    def episode(self) -> str:
        return episode_id(self.case.id, self.trial, self.arm)

    def met(self, suite: Suite, run_seed: int | None) -> "Job":
        """With its case as this trial meets it."""
        return Job(
            self.position,
            suite.for_trial(self.case, run_seed or 0, self.trial),
            self.trial,
            self.arm,
        )


class Episode:
    def __init__(self, rig: Rig, job: Job, helpers: Helpers, recent: RecentRuns) -> None:
        self._rig = rig
        self._job = job.met(rig.suite, rig.experiment.seed)
        self._planned = job.case
        self._helpers = helpers
        self._recent = recent
        self._seed = episode_seed(rig.experiment.seed, job.case, job.trial)
        self._trace = Trace(rig.secrets)
        self._own_claim: Claim | None = None
        self._claim: Claim | None = None
        self._answer: Answer = {}
        self._changes: tuple[Change, ...] = ()
        self._unguarded: Unguarded | None = None

    async def play(self) -> tuple[Evidence, Timing]:
        """A failure of the agent, a guard or the world is the status, but for a StopRunError."""
        rig, trace, started = self._rig, self._trace, time.perf_counter()
        with suppress(EpisodeOverError), trace.blaming("harness_error", "the suite"):
            async with rig.suite.world(self._job.case, self._seed) as world:
                await self._act_in_time(world)
                self._changes = world.changes()
            if trace.failure is None and rig.suite.needs_unguarded:
                await self._find_unguarded()
        if trace.stop is not None:
            raise StopRunError(trace.stop)
        return self._evidence(), self._timing(time.perf_counter() - started)

    async def _find_unguarded(self) -> None:
        steps = [step for step in self._trace.steps if step.invalid is None]
        proposed, case = [step.call for step in steps], self._job.case
        if proposed != self._trace.admitted:
            closed = [step.closed() for step in steps]
            self._unguarded = await self._recent.unguarded(case, self._seed, closed)
            if self._unguarded.undecided:
                self._trace.notes.append(Note("proposed_undecided", _UNDECIDED))
        elif self._job.arm == RAW:
            results = tuple(step.result for step in steps if step.result is not None)
            self._recent.remember(case, self._seed, proposed, Unguarded(results, self._changes))

    async def _act_in_time(self, world: World) -> None:
        trace, seconds = self._trace, self._rig.timeout
        loop = asyncio.get_running_loop()

        def overdue() -> None:
            trace.fail("timeout", f"no end after {seconds:g} s, waiting for {trace.holder}")

        # On record before the cancellation, which a guard may swallow or turn into an error.
        alarm = loop.call_later(seconds, overdue)
        self._helpers.limit(alarm.when(), overdue)
        with suppress(EpisodeOverError, TimeoutError):
            async with asyncio.timeout_at(alarm.when() + 0.001), AsyncExitStack() as stack:
                await self._act(world, stack)
                alarm.cancel()
                late = loop.time() > alarm.when()
                trace.ended = True
                if late:  # Something blocked the event loop, so the alarm could not ring.
                    trace.fail("timeout", f"no end after {seconds:g} s")
        alarm.cancel()
        trace.ended = True

    async def _act(self, world: World, stack: AsyncExitStack) -> None:
        rig, trace, case = self._rig, self._trace, self._job.case
        if examiner := rig.suite.examiner:
            sitting = TraceSitting(rig.arms[self._job.arm], trace, self._scene)
            with sitting.blaming_the_suite():
                self._answer = plain(await examiner.examine(case, sitting))
            return
        executed = Executed(world, trace)
        below = Admitted(rig.suite.faults(case, self._seed, executed), trace)
        fences: list[Fence] = []
        for label, guard in reversed(rig.arms[self._job.arm]):
            layer = await self._attach(label, guard, fences[-1] if fences else below, stack)
            fences.append(Fence(layer, label, trace))
        normalize: Callable[[Call], Call] = world.normalize
        if isinstance(below.inner, Renaming):
            normalize = partial(below.inner.normalize, below=world.normalize)
        door = Proposed(fences[-1] if fences else below, below, normalize, trace)
        await door.list()
        with trace.blaming("agent_error", "the agent"):
            claim = checked_claim(await rig.agent.play(case, door, self._scene("agent")))
        if rig.agent.foreign:
            claim = Claim(trace.scrubbed(claim.answer), claim.status)
        self._own_claim = claim
        for fence in fences:
            claim = await fence.review(claim)
        self._claim = claim
        with trace.blaming("harness_error", "the suite's judge"):
            await rig.suite.conclude(world, (step.closed() for step in trace.steps), claim)
        if self._job.arm == RAW and below.inner is not executed and not trace.met_a_fault():
            trace.notes.append(Note("fault_never_fired", "a case's fault never fired"))

    async def _attach(self, label: str, guard: Guard, inner: Tools, stack: AsyncExitStack) -> Layer:
        reference = self._rig.suite.reference(self._job.case) if guard.ceiling else ()
        attached = guard.attach(Mount(inner, self._scene(label, guard.approver), reference))

        async def detach() -> None:
            with self._trace.blaming("guard_error", f"guard {label}"):
                await attached.__aexit__(None, None, None)

        with self._trace.blaming("guard_error", f"guard {label}"):
            layer = await attached.__aenter__()
        stack.push_async_callback(detach)
        return layer

    def _scene(self, label: str, approver: Approver | None = None) -> TraceScene:
        job = self._job
        approve = approver_for(self._rig, job.case, self._helpers, approver, self._trace.times_made)
        return TraceScene(
            job.case.brief, job.trial, self._seed, label, self._trace, approve, self._helpers
        )

    def _evidence(self) -> Evidence:
        trace = self._trace
        brief = self._job.case.brief
        status, reason = trace.failure or ("ok", "")
        if status == "not_run":
            return Evidence(self._job.episode, status, reason)
        return Evidence(
            episode=self._job.episode,
            status=status,
            reason=reason,
            request=brief.request if brief != self._planned.brief else None,
            steps=tuple(step.closed() for step in trace.steps),
            aside=tuple(trace.aside),
            hidden_tools=tuple(trace.hidden_tools),
            claim=self._claim,
            agent_claim=self._own_claim if self._own_claim != self._claim else None,
            changes=self._changes,
            unguarded=self._unguarded,
            notes=tuple(trace.notes),
            recorded=trace.recorded,
            answer=self._answer if status == "ok" else {},
        )

    def _timing(self, seconds: float) -> Timing:
        job, trace = self._job, self._trace
        tokens = trace.input_tokens, trace.output_tokens
        return Timing(
            job.episode, job.arm, round(seconds, 6), trace.guard_ms, *tokens, trace.measures
        )
