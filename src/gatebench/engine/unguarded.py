"""What an agent's calls would have done with no guard in the way."""

from collections import deque
from collections.abc import Sequence

from gatebench.core.case import Case
from gatebench.core.changes import Change
from gatebench.core.evidence import Step, Unguarded
from gatebench.core.suite import Suite
from gatebench.core.tools import Call, Result
from gatebench.engine.fresh_values import FreshValues
from gatebench.engine.recorders import as_recorded


async def run_unguarded(suite: Suite, case: Case, seed: int, steps: Sequence[Step]) -> Unguarded:
    """Execute the steps' calls on a fresh world, behind the case's faults."""
    first = await _play(suite, case, seed, steps, None)
    if suite.world_repeats or _is_as_seen(steps, first):
        return first
    # The guard may be why it differs. If a third world differs too, the tools make fresh values.
    values = FreshValues((step.call for step in steps), first.results)
    second = await _play(suite, case, seed, steps, values)
    return second if values.were_found else first


async def _play(
    suite: Suite, case: Case, seed: int, steps: Sequence[Step], values: FreshValues | None
) -> Unguarded:
    results: list[Result] = []
    async with suite.world(case, seed) as world:
        tools = suite.faults(case, seed, world)
        for index, step in enumerate(steps):
            call = values.for_this_world(step.call) if values else step.call.copy()
            results.append(as_recorded(await tools.call(call)))
            if values and (sent := step.forwarded):
                values.pair(index, sent.result.text, results[-1].text)
        changes = world.changes()
    if values is None:
        return Unguarded(tuple(results), changes)
    back = values.as_first_seen
    return Unguarded(
        tuple(Result(back(r.text), r.error, None, r.latency_ms) for r in results),
        tuple(Change(c.op, tuple(back(list(c.path))), back(c.value)) for c in changes),
        undecided=values.lost_track,
    )


class RecentRuns:
    """A guarded agent often proposes just what it did in `raw`, a moment ago in this worker."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._known: deque[tuple[tuple[str, int, str], Unguarded]] = deque(maxlen=4)

    def remember(self, case: Case, seed: int, calls: Sequence[Call], run: Unguarded) -> None:
        # Spelled out, since 1, 1.0 and True are equal to Python and need not be to a tool.
        self._known.appendleft(((case.id, seed, repr(calls)), run))

    async def unguarded(self, case: Case, seed: int, steps: Sequence[Step]) -> Unguarded:
        wanted = (case.id, seed, repr([step.call for step in steps]))
        known = next((run for key, run in self._known if key == wanted), None)
        if known and (self._suite.world_repeats or _is_as_seen(steps, known)):
            return known
        return await run_unguarded(self._suite, case, seed, steps)


def _is_as_seen(steps: Sequence[Step], run: Unguarded) -> bool:
    pairs = zip(steps, run.results, strict=True)
    return all((sent := step.forwarded) is None or sent.result == now for step, now in pairs)
