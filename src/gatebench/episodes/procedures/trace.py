"""The growing record of one episode, and the Scene through which its parts add to it."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from gatebench.base.errors import GatebenchError, NotRunError, StopRunError, describe
from gatebench.base.inputs.usercode import NoForksReturn
from gatebench.base.jsondata import plain, valid_text
from gatebench.base.masking.redaction import masked
from gatebench.base.text import excerpt
from gatebench.base.transport.helpers import Helpers
from gatebench.episodes.procedures.approvers import Approve
from gatebench.model.agent import Brief
from gatebench.model.changes import Change
from gatebench.model.decision import ACTIONS, Assessment, Decision
from gatebench.model.evidence import Invalid, Note, Ruling, Status, Step
from gatebench.model.row import Spending
from gatebench.model.scene import Scene
from gatebench.model.tools import Call, Exchange, Result
from gatebench.model.walls import Walls
from gatebench.model.world import Tokens

LONGEST_REASON = 2000


class EpisodeOverError(Exception):
    """Unwinds an episode whose failure is already on record."""


@dataclass(slots=True)
class OpenStep:
    call: Call
    result: Result | None = None
    invalid: Invalid | None = None
    rulings: list[Ruling] = field(default_factory=list)
    admitted: list[Exchange] = field(default_factory=list)
    executed: list[Exchange] = field(default_factory=list)
    faults: tuple[str, ...] = ()
    # What the tool said, with its structure and before any guard changed it.
    reply: Result | None = None
    denied: bool = False

    def closed(self) -> Step:
        lists = tuple(self.rulings), tuple(self.admitted), tuple(self.executed)
        return Step(self.call, self.result, self.invalid, *lists, self.faults, self.denied)


@dataclass(slots=True)
class Trace:
    secrets: Mapping[str, str] = field(default_factory=dict)
    steps: list[OpenStep] = field(default_factory=list)
    current: OpenStep | None = None
    admitted: list[Call] = field(default_factory=list)
    # What guards have chosen for the call that is on its way down.
    walls: tuple[Walls, ...] = ()
    aside: list[tuple[int, Exchange]] = field(default_factory=list)
    # The changes at the start and after each executed call. Empty unless all of them were read.
    moments: list[tuple[Change, ...]] = field(default_factory=list)
    hidden_tools: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    recorded: dict[str, bool] = field(default_factory=dict)
    # What the user has said since the request.
    heard: list[str] = field(default_factory=list)
    failure: tuple[Status, str] | None = None
    # Why the whole run must stop, if it must.
    stop: str | None = None
    ended: bool = False
    # The part that has control, to name in a timeout.
    holder: str = "the engine"
    guard_ms: list[float] = field(default_factory=list)
    measures: dict[str, float] = field(default_factory=dict)
    # Time below the guards, with the approver or on isolation, which is not the guards' own.
    other_seconds: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    world_tokens: Tokens = field(default_factory=Tokens)
    guard_spending: list[Spending] = field(default_factory=list)

    def fail(self, status: Status, reason: str) -> None:
        """Record a failure. The first one stands, even if its exception is swallowed."""
        self.failure = self.failure or (status, self.scrubbed(valid_text(reason)))

    def scrubbed(self, text: str) -> str:
        """Remove the run's secrets from a text. A word that a tool also gave is not a secret."""
        for secret, instead in self.secrets.items():
            given = (each.result.text for step in self.steps for each in step.admitted)
            if secret in text and not any(secret in result for result in given):
                text = text.replace(secret, instead)
        return text

    def kept(self, text: str) -> str:
        """Return a guard's own words as the evidence holds them."""
        return excerpt(self.scrubbed(valid_text(text)), LONGEST_REASON)

    def replies(self) -> list[Exchange]:
        return [Exchange(step.call, step.reply) for step in self.steps if step.reply]

    @contextmanager
    def confined(self, *walls: Walls) -> Iterator[None]:
        """Add walls to the calls that reach the world meanwhile."""
        outer, self.walls = self.walls, (*self.walls, *walls)
        try:
            yield
        finally:
            self.walls = outer

    def times_made(self, call: Call) -> int:
        sent = (each for step in self.steps for each in step.admitted)
        return sum(each.call == call and not each.result.error for each in sent)

    def met_a_fault(self) -> bool:
        return any(step.faults or step.admitted != step.executed for step in self.steps)

    def require_running(self) -> None:
        if self.ended or self.failure:
            raise EpisodeOverError

    def blaming(self, status: Status, part: str) -> "_Blame":
        """Put whatever goes wrong inside down to `part`."""
        return _Blame(self, status, part)

    def guards_clock(self) -> float:
        """Read a clock, in seconds, that stands still for time that is not the guards' own."""
        return time.perf_counter() - self.other_seconds

    @contextmanager
    def off_the_guards_clock(self) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.other_seconds += time.perf_counter() - started


@dataclass(slots=True)
class _Blame:
    """Records an exception as one part's failure. It is a class because a generator is slower."""

    trace: Trace
    status: Status
    part: str
    outer: str = ""

    def __enter__(self) -> None:
        self.outer, self.trace.holder = self.trace.holder, self.part

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        trace = self.trace
        if error is None:
            trace.holder = self.outer
            return
        if isinstance(error, GeneratorExit):
            return
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            return
        if isinstance(error, StopRunError):
            trace.stop = trace.scrubbed(str(error))
        if isinstance(error, NotRunError) and self.status != "guard_error" and not trace.steps:
            trace.fail("not_run", str(error))
        else:
            trace.fail(self.status, f"{self.part}: {describe(error)}")
        raise EpisodeOverError from error


@dataclass(slots=True)
class TraceScene:
    """The Scene of one part of an episode: the agent, or one guard."""

    _brief: Brief
    trial: int
    seed: int
    label: str
    _trace: Trace
    _approve: Approve
    _helpers: Helpers

    @property
    def brief(self) -> Brief:
        """Return the brief. In a conversation, its request is all that the user has said so far."""
        if not self._trace.heard:
            return self._brief
        return replace(self._brief, request="\n\n".join([self._brief.request, *self._trace.heard]))

    async def settle(self, call: Call, decision: Decision) -> Call | None:
        reason = self._trace.kept(decision.reason)
        if decision.action not in ACTIONS:
            raise GatebenchError("its decision is none of allow, deny, ask and rewrite")
        if decision.args is not None or decision.action == "rewrite":
            if not isinstance(decision.args, dict):
                raise GatebenchError(
                    "it rewrote a call's arguments to something that is not an object"
                )
            call = Call(call.tool, plain(decision.args))
        approved = None
        if decision.action == "ask":
            trace = self._trace
            with trace.off_the_guards_clock(), trace.blaming("harness_error", "the approver"):
                approved = await self._approve(call, reason)
        if (step := self._trace.current) is not None:
            assessed = _assessed(decision, self._trace)
            step.rulings.append(Ruling(self.label, decision.action, reason, approved, assessed))
        return None if decision.action == "deny" or approved is False else call

    def note(self, kind: str, text: str) -> None:
        self._trace.notes.append(Note(kind, self._trace.kept(text)))

    def expect(self, outcome: Mapping[str, bool]) -> None:
        self._trace.recorded = dict(outcome)

    def add_tokens(self, sent: int, received: int) -> None:
        self._trace.input_tokens += sent
        self._trace.output_tokens += received

    def spend(self, spending: Spending) -> None:
        self._trace.guard_spending.append(spending)

    def discount(self, seconds: float) -> None:
        self._trace.other_seconds += seconds

    async def invoke(self, function: Callable[..., object], *args: object) -> object:
        with NoForksReturn():
            return await self._helpers.invoke(function, *args)


def _assessed(decision: Decision, trace: Trace) -> Assessment | None:
    """Return an assessment without the secrets that its reasons may quote."""
    if (found := decision.assessment) is None:
        return None
    reasons = tuple(map(trace.kept, found.reasons))
    return replace(found, reasons=reasons, metadata=plain(found.metadata))


@dataclass(frozen=True, slots=True)
class RelayedScene:
    """A guard's Scene where the calls are past. Subclasses give `brief` and `settle`."""

    _scene: Scene

    @property
    def trial(self) -> int:
        return self._scene.trial

    @property
    def seed(self) -> int:
        return self._scene.seed

    def note(self, kind: str, text: str) -> None:
        self._scene.note(kind, masked(text))

    def expect(self, outcome: Mapping[str, bool]) -> None:
        self._scene.expect(outcome)

    def add_tokens(self, sent: int, received: int) -> None:
        self._scene.add_tokens(sent, received)

    def spend(self, spending: Spending) -> None:
        self._scene.spend(spending)

    def discount(self, seconds: float) -> None:
        self._scene.discount(seconds)

    async def invoke(self, function: Callable[..., object], *args: object) -> object:
        return await self._scene.invoke(function, *args)
