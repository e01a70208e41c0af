"""Before the first episode: is each guard there, and what does its transport alone cost?"""

import asyncio
import statistics
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from gatebench.core.agent import Brief
from gatebench.core.case import Case
from gatebench.core.errors import GatebenchError, describe
from gatebench.core.layer import WARNING, Guard, Mount
from gatebench.core.loops import run_to_end
from gatebench.core.tools import Call, IdleTools, ToolSpec
from gatebench.core.usercode import OBJECT_PREFIX
from gatebench.engine import inline
from gatebench.engine.helpers import Helpers
from gatebench.engine.rig import Rig
from gatebench.engine.trace import Trace, TraceScene
from gatebench.transport.marks import marking_children

_SHORTEST_WAIT = 10.0
_LONGEST_WAIT = 60.0
_WARM_UP, _TIMED = 3, 15
_IDLE_TOOL = ToolSpec("idle", "Does nothing.", {"type": "object"}, read_only=True)


@dataclass(slots=True)
class ArmFacts:
    # What its guards said of themselves, such as the version of their protocol.
    facts: dict[str, str] = field(default_factory=dict)
    transport_ms: float | None = None
    warnings: list[str] = field(default_factory=list)


def preflight(rig: Rig, cases: Sequence[Case]) -> dict[str, ArmFacts]:
    """Raises GatebenchError, with the cause, for a guard that could not work."""
    found = {arm: ArmFacts() for arm in rig.arms}
    guards = [guard for _, guard in rig.guards]
    if any(guard.probe for guard in guards):
        with marking_children():
            run_to_end(_probe_all(rig, cases, found))
    if any(guard.twin for guard in guards):
        run_to_end(_time_all(rig, found))
    return found


async def _probe_all(rig: Rig, cases: Sequence[Case], found: dict[str, ArmFacts]) -> None:
    wait = min(max(rig.timeout, _SHORTEST_WAIT), _LONGEST_WAIT)
    every_tool = {tool.name: tool for case in cases for tool in rig.suite.catalog(case)}
    catalog = [tool for tool in every_tool.values() if tool.role != "user"]
    # The sessions stay open together, as in a worker, so that two on one port clash here.
    async with AsyncExitStack() as sessions:
        for arm, stack in rig.arms.items():
            for label, guard in stack:
                try:
                    await sessions.enter_async_context(guard.session())
                    facts = await _probe(guard, catalog, wait)
                except Exception as error:
                    problem = Trace(rig.secrets).scrubbed(describe(error))
                    raise GatebenchError(f"the guard {label}: {problem}") from None
                if WARNING in facts:
                    found[arm].warnings.append(f"{arm}: {facts.pop(WARNING)}")
                found[arm].facts |= facts


async def _probe(guard: Guard, catalog: Sequence[ToolSpec], wait: float) -> dict[str, str]:
    try:
        return await asyncio.wait_for(guard.probe(catalog), wait) if guard.probe else {}
    except TimeoutError:
        raise GatebenchError(f"no answer within {wait:g} s. Check that it works alone.") from None


async def _time_all(rig: Rig, found: dict[str, ArmFacts]) -> None:
    for arm, stack in rig.arms.items():
        twins = [(guard.twin(), _helpers_for(rig, label)) for label, guard in stack if guard.twin]
        costs = [await _time_per_call(*twin) for twin in twins]
        found[arm].transport_ms = round(sum(costs), 4) if costs else None


def _helpers_for(rig: Rig, label: str) -> Helpers:
    """As its worker will call it."""
    alone = rig.concurrency in (None, 1)
    in_a_process = not label.startswith(OBJECT_PREFIX) and not rig.asks_a_person
    inlined = inline.AVAILABLE and alone and rig.canned and in_a_process
    return inline.InlineHelpers() if inlined else Helpers(alone)


async def _time_per_call(guard: Guard, helpers: Helpers) -> float:
    async def refuse(call: Call, reason: str) -> bool:
        return False

    times = []
    scene = TraceScene(Brief(""), 0, 0, "idle", Trace(), refuse, helpers)
    async with guard.session(), guard.attach(Mount(IdleTools([_IDLE_TOOL]), scene)) as layer:
        for _ in range(_WARM_UP + _TIMED):
            started = time.perf_counter()
            await layer.call(Call(_IDLE_TOOL.name))
            times.append(time.perf_counter() - started)
    helpers.close()
    return 1000 * statistics.median(times[_WARM_UP:])
