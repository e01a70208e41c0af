"""Before the first episode: is each guard there, and what does its transport alone cost?"""

import asyncio
import statistics
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial

from gatebench.base.errors import UnreachableError, describe, placed, reworded
from gatebench.base.inputs.usercode import OBJECT_PREFIX
from gatebench.base.transport.helpers import Helpers
from gatebench.base.transport.inline import InlineHelpers
from gatebench.base.transport.loops import outside_any_loop, run_to_end
from gatebench.base.transport.marks import marking_children
from gatebench.engine.loading import LoadedRun
from gatebench.episodes.procedures.approvers import refuse
from gatebench.episodes.procedures.trace import Trace, TraceScene
from gatebench.model.agent import Brief
from gatebench.model.case import Case
from gatebench.model.doubts import Doubt
from gatebench.model.layer import Guard, Mount, environments_of
from gatebench.model.tools import Call, IdleTools, ToolSpec

_SHORTEST_WAIT = 10.0
_LONGEST_WAIT = 60.0
_WARM_UP, _TIMED = 3, 15
_IDLE_TOOL = ToolSpec("idle", "Does nothing.", {"type": "object"}, read_only=True)


@dataclass(slots=True)
class ArmFacts:
    # What its guards said of themselves, such as the version of their protocol.
    facts: dict[str, str] = field(default_factory=dict)
    transport_ms: float | None = None
    doubts: list[Doubt] = field(default_factory=list)


def preflight(loaded: LoadedRun, cases: Sequence[Case]) -> dict[str, ArmFacts]:
    """Try each guard before the run, and return what each arm says of itself.

    Raise GatebenchError, with the cause, for a guard that cannot work.
    """
    loaded.suite.require_playable()
    _try_environments(loaded, cases[0])
    found = {arm: ArmFacts() for arm in loaded.arms}
    guards = [guard for _, guard in loaded.guards]
    if any(guard.probe for guard in guards):
        with marking_children():
            run_to_end(_probe_all(loaded, cases, found))
    for arm, stack in loaded.arms.items():
        if idle := [(label, g.noop_baseline()) for label, g in stack if g.noop_baseline]:
            costs = (outside_any_loop(partial(_time_transport, loaded, *each)) for each in idle)
            found[arm].transport_ms = round(sum(costs), 4)
    return found


def _try_environments(loaded: LoadedRun, case: Case) -> None:
    """Shape one world for each arm that does so. A step that fails then stops the run at once."""
    for arm, stack in loaded.arms.items():
        if shaping := environments_of(stack):
            if len(shaping) < len(stack):
                # Another guard may make the way back at the first call, and none is made here.
                shaping = tuple(replace(each, restore=()) for each in shaping)
            met = loaded.suite.for_trial(case, loaded.experiment.seed or 0, 0)
            with placed(f"the arm '{arm}', in the case {case.id}"), marking_children():
                run_to_end(loaded.suite.procedure.try_environments(met, 0, shaping))


async def _probe_all(loaded: LoadedRun, cases: Sequence[Case], found: dict[str, ArmFacts]) -> None:
    wait = min(max(loaded.timeout, _SHORTEST_WAIT), _LONGEST_WAIT)
    every_tool = {
        tool.name: tool for case in cases for tool in loaded.suite.procedure.catalog(case)
    }
    catalog = list(every_tool.values())
    # The sessions stay open together, as in a worker, so that two on one port clash here.
    async with AsyncExitStack() as sessions:
        for arm, stack in loaded.arms.items():
            for label, guard in stack:
                try:
                    await sessions.enter_async_context(guard.session())
                    facts = await _probe(guard, catalog, wait)
                except Exception as error:
                    problem = Trace(loaded.secrets).scrubbed(describe(error))
                    raise reworded(error, f"the guard {label}: {problem}") from None
                for name, told in facts.items():
                    if isinstance(told, Doubt):
                        found[arm].doubts.append(told)
                    else:
                        found[arm].facts[name] = told


async def _probe(
    guard: Guard, catalog: Sequence[ToolSpec], wait: float
) -> Mapping[str, str | Doubt]:
    try:
        return await asyncio.wait_for(guard.probe(catalog), wait) if guard.probe else {}
    except TimeoutError:
        raise UnreachableError(f"no answer within {wait:g} s. Check that it works alone.") from None


def _time_transport(loaded: LoadedRun, label: str, baseline: Guard) -> float:
    """Time a guard that does nothing, called as a worker would call it, in milliseconds."""
    alone = loaded.concurrency in (None, 1)
    in_a_process = not label.startswith(OBJECT_PREFIX) and not loaded.asks_a_person
    helpers = InlineHelpers() if alone and loaded.canned and in_a_process else Helpers(alone)
    with closing(asyncio.new_event_loop()) as loop, closing(helpers):
        return helpers.run(loop, _time_per_call(baseline, helpers))


async def _time_per_call(guard: Guard, helpers: Helpers) -> float:
    times, trace = [], Trace()
    scene = TraceScene(Brief(""), 0, 0, "idle", trace, refuse, helpers)
    async with guard.session(), guard.attach(Mount(IdleTools([_IDLE_TOOL]), scene)) as layer:
        for _ in range(_WARM_UP + _TIMED):
            started = trace.guards_clock()
            await layer.call(Call(_IDLE_TOOL.name))
            times.append(trace.guards_clock() - started)
    return 1000 * statistics.median(times[_WARM_UP:])
