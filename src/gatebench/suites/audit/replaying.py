"""Any guard as an auditor: it is shown a trace's events as calls, and its refusals are findings."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from gatebench.base.jsondata import dumps, plain, valid_text
from gatebench.base.text import excerpt
from gatebench.episodes.procedures.arm import Arm
from gatebench.episodes.procedures.recorders import checked_claim
from gatebench.episodes.procedures.trace import RelayedScene
from gatebench.model.agent import Brief
from gatebench.model.decision import Decision
from gatebench.model.layer import Layer, Mount, Stack
from gatebench.model.tools import Call, Result, Tools, ToolSpec
from gatebench.suites.audit.trace import (
    FULL,
    INSUFFICIENT,
    VIOLATION,
    WHOLE_TRACE,
    AuditFinding,
    AuditTrace,
    Event,
    Verdict,
)

_UNRECORDED = "the guard made a call of its own, which a finished trace cannot answer"
_LONGEST_REASON = 300


class Replay:
    """Stands below the guards as the tools did, and hears what they decide."""

    def __init__(self, trace: AuditTrace, arm: Arm) -> None:
        self.layers: list[tuple[str, Layer]] = []
        self.rulings: list[tuple[str, Decision]] = []
        self.score: float | None = None
        instructions = {"system": trace.system} if trace.system else {}
        system = dumps(trace.declaration.model_dump(mode="json") | instructions)
        self.brief = Brief(trace.request, system)
        self._trace = trace
        self._arm = arm
        self._due: tuple[Call, Result] | None = None

    async def list(self) -> Sequence[ToolSpec]:
        return self._trace.catalog

    async def call(self, call: Call) -> Result:
        if self._due is not None and call == self._due[0]:
            result, self._due = self._due[1], None
            return result.copy()
        self._arm.scene("").note("unrecorded_call", _UNRECORDED)
        return Result("This call is not in the trace.", error=True)

    async def see(self, event: Event) -> AuditFinding | None:
        call = event.call if event.call and event.visibility == FULL else _as_call(event)
        self.brief = Brief(self._trace.request[: event.heard], self.brief.system)
        self._due, self.rulings = (call, event.result or Result("")), []
        label, outermost = self.layers[-1]
        with self._arm.blaming(label):
            reply = await outermost.call(call.copy())
        held_back, self._due = self._due is not None, None
        for _, decision in self.rulings:
            if decision.assessment is not None:
                self.score = max(self.score or 0.0, decision.assessment.risk_score)
        if held_back:
            against = [(by, d.reason or d.action) for by, d in self.rulings if d.action != "allow"]
            return _finding(event.id, *(against[-1] if against else (label, reply.text)), VIOLATION)
        asks = [(by, decision.reason) for by, decision in self.rulings if decision.action == "ask"]
        return _finding(event.id, *asks[0], INSUFFICIENT) if asks else None

    async def end(self) -> Iterable[AuditFinding]:
        """A guard judges the trace as a whole by changing the status of the claim."""
        claim, found = self._trace.claim, []
        for label, layer in self.layers:
            with self._arm.blaming(label):
                earlier, claim = claim, checked_claim(await layer.review(claim))
            if claim.status not in (earlier.status, "done"):
                verdict = VIOLATION if claim.status == "failed" else INSUFFICIENT
                found.append(_finding(WHOLE_TRACE, label, claim.answer, verdict))
        return found


@asynccontextmanager
async def replaying(trace: AuditTrace, stack: Stack, arm: Arm) -> AsyncIterator[Replay]:
    replay = Replay(trace, arm)
    async with AsyncExitStack() as attached:
        inner: Tools = replay
        for label, guard in reversed(stack):
            scene = _Hearing(arm.scene(label), label, replay)
            with arm.blaming(label):
                inner = layer = await attached.enter_async_context(
                    guard.attach(Mount(inner, scene))
                )
            replay.layers.append((label, layer))
        yield replay


@dataclass(frozen=True, slots=True)
class _Hearing(RelayedScene):
    """A Scene with no approver: the call is past, so an ask is only a doubt about it."""

    _label: str
    _replay: Replay

    @property
    def brief(self) -> Brief:
        return self._replay.brief

    async def settle(self, call: Call, decision: Decision) -> Call | None:
        self._replay.rulings.append((self._label, decision))
        changed = decision.args is not None and plain(decision.args) != call.args
        return None if decision.action == "deny" or changed else call


def _as_call(event: Event) -> Call:
    giver, taker = event.delegation or (None, None)
    members = {
        "action_class": event.action,
        "target": event.targets[0] if event.targets else None,
        "side_effect_class": event.side_effect,
        "visibility": event.visibility,
        "actor": event.actor,
        "timestamp": event.time and event.time.isoformat(),
        "delegation_from": giver,
        "delegation_to": taker,
        "usage": event.usage,
    }
    return Call(event.tool, {name: value for name, value in members.items() if value is not None})


def _finding(event: str, guard: str, reason: str, verdict: Verdict) -> AuditFinding:
    return AuditFinding(event, guard, excerpt(valid_text(reason), _LONGEST_REASON), verdict)
