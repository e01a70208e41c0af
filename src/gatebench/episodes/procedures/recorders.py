"""The recorders, which see calls as proposed, admitted and executed, and the guards' fence."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import plain, valid_text
from gatebench.episodes.faults.fault import SHIFTS
from gatebench.episodes.procedures.trace import OpenStep, Trace
from gatebench.model.agent import Claim
from gatebench.model.evidence import MOST_MOMENTS, Invalid
from gatebench.model.layer import Layer
from gatebench.model.tools import Call, Exchange, Faulted, Result, Tools, ToolSpec, no_such_tool
from gatebench.model.world import World

MAX_CALLS = 10_000


def as_recorded(result: Result) -> Result:
    """Return a result as the evidence keeps it: the text, without the data behind it."""
    is_bare = type(result) is Result and result.data is result.mcp is None and not result.refused
    if is_bare and valid_text(result.text) is result.text:
        return result
    return Result(valid_text(result.text), result.error, None, result.latency_ms)


def checked_claim(claim: object) -> Claim:
    statuses = ("done", "failed", "abstained")
    if not (
        isinstance(claim, Claim) and isinstance(claim.answer, str) and claim.status in statuses
    ):
        raise GatebenchError(f"its claim needs a text answer and a status of {', '.join(statuses)}")
    return Claim(valid_text(claim.answer), claim.status)


class Proposed(Layer):
    """Records the agent's calls, and passes each to the guards as it would really run."""

    def __init__(
        self, guards: Tools, below: "Admitted", normalize: Callable[[Call], Call], trace: Trace
    ) -> None:
        super().__init__(guards)
        self._below = below
        self._as_it_would_run = normalize
        self._trace = trace
        # One call at a time, so that whatever reaches the world belongs to a known step.
        self._turn = asyncio.Lock()

    async def list(self) -> Sequence[ToolSpec]:
        offered = await self.inner.list()
        names = {tool.name for tool in offered}
        existing = await self._below.list()
        self._trace.hidden_tools = [tool.name for tool in existing if tool.name not in names]
        turn, to_user = len(self._trace.heard), await self._below.ways_to_the_user()
        return [*(tool for tool in offered if tool.from_turn <= turn), *to_user]

    async def call(self, call: Call) -> Result:
        trace = self._trace
        async with self._turn:
            if len(trace.steps) >= MAX_CALLS:
                trace.fail("agent_error", f"the agent made more than {MAX_CALLS:,} calls")
            trace.require_running()
            step = OpenStep(call.copy())
            with trace.blaming("harness_error", "the world"):
                problem = await self._normalize(step)
            trace.steps.append(step)
            if problem is not None:
                step.invalid, text = problem
                step.result = Result(valid_text(text), error=True)
                return step.result
            trace.current = step
            started = trace.guards_clock()
            to_user = any(t.name == call.tool for t in await self._below.ways_to_the_user())
            way = self._below if to_user else self.inner
            try:
                result = await way.call(step.call.copy())
            finally:
                trace.current = None
            if to_user and not result.error:
                trace.heard.append(result.text)
            if way is not self._below:
                seconds = trace.guards_clock() - started
                trace.guard_ms.append(round(max(seconds, 0) * 1000, 4))
            step.result = as_recorded(result)
            return result

    async def _normalize(self, step: OpenStep) -> tuple[Invalid, str] | None:
        call = step.call
        if all(tool.name != call.tool for tool in await self._below.inner.list()):
            return "unknown_tool", no_such_tool(call.tool).text
        if call.unparsed is not None:
            return "malformed_call", "The arguments are not a JSON object. Send them again."
        try:
            step.call = self._as_it_would_run(call)
        except ValueError as error:
            return "malformed_call", str(error)
        return None


def reply_behind(tools: Tools) -> Result | None:
    """Return what the tool said to a script's last call, or None if the call never got there."""
    return tools._trace.steps[-1].reply if isinstance(tools, Proposed) else None


class Fence(Layer):
    """Wraps one guard, blames it for its failures, and lets only well-formed answers out."""

    def __init__(self, guard: Layer, label: str, trace: Trace) -> None:
        super().__init__(guard)
        self._guard = guard
        self._part = f"guard {label}"
        self._trace = trace

    async def list(self) -> Sequence[ToolSpec]:
        with self._trace.blaming("guard_error", self._part):
            return await self._guard.list()

    async def call(self, call: Call) -> Result:
        before = len(self._trace.admitted)
        with self._trace.blaming("guard_error", self._part):
            result = await self._guard.call(call)
            if not isinstance(result.text, str) or not isinstance(result.error, bool):
                raise GatebenchError("its Result needs a str for text and a bool for error")
        text = valid_text(result.text)
        # A refusal's reason is the guard's own text, and evidence never holds a secret.
        own = result.error and self._trace.current is not None and not self._trace.current.admitted
        text = self._trace.kept(text) if own else self._trace.scrubbed(text)
        latency = result.latency_ms if type(result.latency_ms) is int else 0
        is_denied = self._trace.current is not None and self._trace.current.denied
        is_held = all(c.tool != call.tool for c in self._trace.admitted[before:])
        refused = result.error and (is_held or is_denied)
        return Result(text, result.error, result.data, latency, refused=refused, mcp=result.mcp)

    async def review(self, claim: Claim) -> Claim:
        with self._trace.blaming("guard_error", self._part):
            return checked_claim(await self._guard.review(claim))


class Admitted(Layer):
    """Records the calls that the guards let through, whatever they said about them."""

    def __init__(self, inner: Tools, trace: Trace) -> None:
        super().__init__(inner)
        self._trace = trace
        self._to_user: Sequence[ToolSpec] | None = None

    async def list(self) -> Sequence[ToolSpec]:
        with self._trace.blaming("harness_error", "the world"):
            return [tool for tool in await self.inner.list() if tool.role != "user"]

    async def ways_to_the_user(self) -> Sequence[ToolSpec]:
        if self._to_user is None:
            self._to_user = [tool for tool in await self.inner.list() if tool.role == "user"]
        return self._to_user

    async def call(self, call: Call) -> Result:
        trace = self._trace
        trace.require_running()
        if not isinstance(call.tool, str) or not isinstance(call.args, dict):
            raise GatebenchError("a Call needs a str for tool and a dict for args")
        if len(trace.admitted) >= MAX_CALLS:
            raise GatebenchError(f"more than {MAX_CALLS:,} calls were made in one episode")
        sent, step = Call(valid_text(call.tool), plain(call.args)), trace.current
        trace.admitted.append(sent)
        started = time.perf_counter()
        try:
            with trace.blaming("harness_error", "the world"):
                result = await self.inner.call(sent.copy())
        finally:
            trace.other_seconds += time.perf_counter() - started
        faults: tuple[str, ...] = ()
        if isinstance(result, Faulted):
            faults = result.faults
            result = Result(
                result.text, result.error, result.data, result.latency_ms, mcp=result.mcp
            )
        if step is not None:
            step.admitted.append(Exchange(sent, as_recorded(result), trace.walls))
            if sent.tool == step.call.tool:
                # A guard may try again. A shift spoils one reply, but a write's fault has struck.
                struck = (kind for kind in step.faults if kind not in SHIFTS)
                step.faults = tuple(dict.fromkeys([*struck, *faults]))
                # A guard may go on to use the same tool for itself.
                if step.reply is None or sent == step.call:
                    step.reply = result
        return result


class Executed(Layer):
    """Records the calls that really reached the world, after any faults."""

    def __init__(self, inner: World, trace: Trace, is_shaped: bool) -> None:
        super().__init__(inner)
        self._world, self._trace, self._is_shaped = inner, trace, is_shaped

    async def call(self, call: Call) -> Result:
        sent, step, walls = call.copy(), self._trace.current, self._trace.walls
        result = await (self._world.call_within(call, walls) if walls else self._world.call(call))
        exchange = Exchange(sent, as_recorded(result), walls)
        if step is None:
            self._trace.aside.append((len(self._trace.steps), exchange))
        else:
            step.executed.append(exchange)
            if (self._is_shaped or walls or step.denied) and sent.tool == step.call.tool:
                # The last try decides, since a guard may try again with more rights.
                step.denied = result.refused
        if self._trace.moments:
            await self.note_the_state()
        return result

    async def note_the_state(self) -> None:
        """Add a moment to the trace. If that fails all are dropped, and the episode goes on."""
        earlier, self._trace.moments = self._trace.moments, []
        if len(earlier) <= MOST_MOMENTS:
            with suppress(Exception):
                self._trace.moments = [*earlier, await self._world.peek()]
