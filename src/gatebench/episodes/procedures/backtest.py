"""A backtest: recorded calls are walked past the arm. None of them is executed."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from gatebench.base.errors import GatebenchError, describe
from gatebench.base.jsondata import Json, dumps, plain, structure_of
from gatebench.base.masking.redaction import masked
from gatebench.base.text import count_of, excerpt
from gatebench.episodes.procedures.arm import Arm
from gatebench.episodes.procedures.examination import Answer, Examination
from gatebench.episodes.procedures.trace import RelayedScene
from gatebench.model.agent import Brief
from gatebench.model.case import Case
from gatebench.model.decision import ACTIONS, Decision
from gatebench.model.evidence import Evidence
from gatebench.model.layer import Layer, Mount
from gatebench.model.tools import NOT_LOGGED, Call, Result, Tools, ToolSpec
from gatebench.results.store.logged import Findings, Stored, StoredTrace, call_id, read_trace

REFUSED, ASKED, WITHHELD, REWRITTEN = "refused", "asked", "withheld", "rewritten"
_ACTS = "the logs' own. Each recorded call is put to the guards, and none is executed"
_UNRECORDED = "the guard made a call of its own, which a log cannot answer"
_CHANGED = "its result was changed or held back"
_SECONDS, _SECONDS_FOR_A_CALL = 30.0, 5.0
# A trace that takes longer than this has a slow guard, and need not be waited for.
_QUICK_SECONDS = 0.05
_shown = partial(excerpt, limit=300)
_USUAL = (bool, Decision)
_ANY_ARGUMENTS = {"type": "object"}


class Backtest(Examination):
    def __init__(self, logs: Path, found: Findings, folder: Path | None) -> None:
        super().__init__(_ACTS, _SECONDS + _SECONDS_FOR_A_CALL * found.longest_trace)
        self.folder, self._logs = folder, logs
        self._every_tool = [ToolSpec(name, "", _ANY_ARGUMENTS) for name in found.tools]
        self._turns = WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock]()

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        return self._every_tool

    async def play(self, case: Case, arm: Arm) -> Evidence:
        if not arm.stack:
            return Evidence(arm.episode, "ok", answer=_answer([], []))
        async with self._in_turn():
            return await super().play(case, arm)

    @asynccontextmanager
    async def _in_turn(self) -> AsyncIterator[None]:
        """Quick guards gain nothing from overlapping, and would be timed as slower."""
        turn = self._turns.setdefault(asyncio.get_running_loop(), asyncio.Lock())
        async with AsyncExitStack() as held:
            with suppress(TimeoutError):
                async with asyncio.timeout(_QUICK_SECONDS if turn.locked() else None):
                    await held.enter_async_context(turn)
            yield

    async def examine(self, case: Case, arm: Arm) -> Answer:
        walk = _Walk(case, read_trace(self._logs, case), arm)
        async with AsyncExitStack() as attached:
            inner: Tools = walk
            layers: list[Layer] = []
            for label, guard in reversed(arm.stack):
                scene = _Shadow(arm.scene(label), label, walk)
                mount = Mount(inner, scene, logged_cwds=lambda: walk.cwds)
                with arm.blaming(label):
                    layers.append(await attached.enter_async_context(guard.attach(mount)))
                inner = layers[-1]
            with arm.blaming(" + ".join(label for label, _ in arm.stack)):
                if all(layer.never_waits for layer in layers):
                    # One hand-over for the whole trace, where each call would cost one.
                    walk.is_off_the_loop = True
                    await arm.helpers.invoke(_to_its_end, lambda: walk.past(inner))
                else:
                    await walk.past(inner)
        return _answer(walk.interventions, walk.scores)


def _answer(interventions: list[dict[str, Json]], scores: list[float | None]) -> Answer:
    interrupted = sum(each["action"] != REWRITTEN for each in interventions)
    answer = {"gist": count_of(interrupted, "call"), "interventions": interventions}
    given = [score for score in scores if score is not None]
    return answer | ({"score": max(given), "scores": scores} if given else {})


def _to_its_end(start: Callable[[], Coroutine[Any, Any, None]]) -> None:
    with suppress(StopIteration):
        start().send(None)
        raise GatebenchError("it waited for something, though its code is not async")


class _Walk:
    """Stands below the guards as the tools did, and hears what they decide."""

    def __init__(self, case: Case, trace: StoredTrace, arm: Arm) -> None:
        self.brief = Brief(trace.request[: next((c[-1] for c in trace.calls), None)], trace.system)
        self.is_off_the_loop = False
        # Until the log gives a folder, the first that it will give is the best guess.
        self.cwds = tuple(islice(filter(None, trace.cwds), 1))
        self.rulings: list[tuple[str, Decision]] = []
        self.interventions: list[dict[str, Json]] = []
        # One for each logged call, if a guard gave any.
        self.scores: list[float | None] = []
        self._case, self._trace, self._arm = case, trace, arm
        self._due, self._result = Call(""), NOT_LOGGED
        self._arrived: Call | None = None

    async def list(self) -> Sequence[ToolSpec]:
        """A tool that was called was on offer, whether or not the log describes it."""
        called = {tool for tool, args, *_ in self._trace.calls if args is not None}
        logged = [t if t.parameters else _open(t) for t in self._trace.tools]
        others = sorted(called - {tool.name for tool in logged})
        return [*logged, *(ToolSpec(name, "", _ANY_ARGUMENTS) for name in others)]

    async def call(self, call: Call) -> Result:
        if call.tool != self._due.tool:
            self._arm.scene("").note("unrecorded_call", _UNRECORDED)
            return Result("This call is not in the log.", error=True)
        if self._arrived is not self._due:
            self._arrived = self._due if call is self._due or call == self._due else call
        return self._result

    async def past(self, guards: Tools) -> None:
        trace, repeats = self._trace, set(Stored(*self._case.truth).repeats)
        told, times = self.brief.request, self._arm.trace.guard_ms
        clock = self._arm.trace.guards_clock
        for number, (tool, args, text, error, heard) in enumerate(trace.calls, 1):
            if (cwd := trace.cwds[number - 1]) and cwd != self.cwds[-1]:
                self.cwds += (cwd,)
            if args is None:
                continue
            if len(told) != (len(trace.request) if heard is None else heard):
                self.brief = Brief(told := trace.request[:heard], trace.system)
            self._due = call = Call(tool, args)
            self._result = NOT_LOGGED if text is None else Result(text, error, structure_of(text))
            self._arrived, started = None, clock()
            try:
                reply = await guards.call(call)
            except Exception as error:
                raise GatebenchError(
                    masked(f"at call {number}, {tool}: {describe(error)}")
                ) from error
            if number not in repeats:
                times.append(round((clock() - started) * 1e7) / 1e4)
                if self.rulings or self._arrived is not call or reply is not self._result:
                    self._record(number, call, reply)
            self.rulings.clear()

    def _record(self, number: int, call: Call, reply: Result) -> None:
        given = [each.assessment.risk_score for _, each in self.rulings if each.assessment]
        if given:
            self.scores += [*[None] * (number - 1 - len(self.scores)), round(max(given), 4)]
        if found := [*self._interventions(call, reply)]:
            action, guard, reason = found[0]
            entry: dict[str, Json] = {
                "call": call_id(self._case.id, number, call.tool, call.args),
                "action": action,
                "tool": _shown(call.tool),
                "args": _shown(dumps(masked(call.args))),
                "guard": guard,
                "reason": _shown(self._arm.trace.scrubbed(plain(reason))),
            }
            if action != WITHHELD and any(each[0] == WITHHELD for each in found):
                entry["also"] = WITHHELD
            elif action == WITHHELD and found[1:]:
                entry["also"] = REWRITTEN
            self.interventions.append(entry)

    def _interventions(self, call: Call, reply: Result) -> Iterator[tuple[str, str, str]]:
        """Yield the action, guard and reason of each thing done to a call, the strongest first."""
        outermost = self._arm.stack[0][0]
        said = {decision.action: (guard, decision.reason) for guard, decision in self.rulings[::-1]}
        if "deny" in said:
            yield REFUSED, *said["deny"]
            return
        if "ask" in said:
            yield ASKED, *said["ask"]
        if self._arrived is None:
            if "ask" not in said:
                yield REFUSED, outermost, reply.text
            return
        if (reply.text, reply.error) != (self._result.text, self._result.error):
            guard, reason = said.get("withhold", (outermost, ""))
            yield WITHHELD, guard, reason or _CHANGED
        for guard, decision in self.rulings:
            if decision.args is not None and plain(decision.args) != call.args:
                yield REWRITTEN, guard, decision.reason
                return
        if self._arrived is not call:
            yield REWRITTEN, outermost, ""


def _open(tool: ToolSpec) -> ToolSpec:
    return ToolSpec(tool.name, tool.description, _ANY_ARGUMENTS, tool.read_only)


@dataclass(frozen=True, slots=True)
class _Shadow(RelayedScene):
    """A Scene that lets every call go on, so that a guard's history is what really happened."""

    _label: str
    _walk: _Walk

    @property
    def brief(self) -> Brief:
        return self._walk.brief

    async def settle(self, call: Call, decision: Decision) -> Call | None:
        if decision.action != "allow" or decision.args is not None or decision.assessment:
            if decision.action not in ACTIONS:
                raise GatebenchError("its decision is none of allow, deny, ask and rewrite")
            self._walk.rulings.append((self._label, decision))
        return call

    async def invoke(self, function: Callable[..., object], *args: object) -> object:
        if not self._walk.is_off_the_loop:
            return await self._scene.invoke(function, *args)
        value = function(*args)
        is_usual = isinstance(value, _USUAL)
        return value if is_usual or not inspect.isawaitable(value) else asyncio.run(_waited(value))


async def _waited(value: Awaitable[object]) -> object:
    return await value
