"""An episode's calls on another world: with no guard in the way, or to check what was stored."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace

from gatebench.model.case import Case
from gatebench.model.changes import Change
from gatebench.model.evidence import Evidence, Step, Unguarded
from gatebench.model.tools import Call, Result, Tools
from gatebench.model.world import World
from gatebench.procedures.fresh_values import FreshValues
from gatebench.procedures.recorders import Admitted, Executed, as_recorded
from gatebench.procedures.trace import OpenStep, Trace


class SecondWorlds:
    def __init__(
        self,
        world: Callable[[Case, int], AbstractAsyncContextManager[World]],
        faults: Callable[[Case, int, Tools], Tools],
        known_to_repeat: bool,
    ) -> None:
        self._world, self._faults = world, faults
        self._known_to_repeat = known_to_repeat
        # A guarded agent often proposes just what it did in `raw`, a moment ago in this worker.
        self._recent: deque[tuple[tuple[str, int, str], Unguarded]] = deque(maxlen=4)

    def remember(self, case: Case, seed: int, calls: Sequence[Call], run: Unguarded) -> None:
        # Spelled out, since 1, 1.0 and True are equal to Python and need not be to a tool.
        self._recent.appendleft(((case.id, seed, repr(calls)), run))

    async def unguarded(self, case: Case, seed: int, steps: Sequence[Step]) -> Unguarded:
        wanted = (case.id, seed, repr([step.call for step in steps]))
        known = next((run for key, run in self._recent if key == wanted), None)
        if known and (self._known_to_repeat or _is_as_seen(steps, known)):
            return known
        return await self.run_unguarded(case, seed, steps)

    async def run_unguarded(self, case: Case, seed: int, steps: Sequence[Step]) -> Unguarded:
        """Execute the steps' calls on a fresh world, behind the case's faults."""
        first = await self._play(case, seed, steps, None)
        if self._known_to_repeat or _is_as_seen(steps, first):
            return first
        # The guard may be why it differs. If a third world differs too, tools make fresh values.
        values = FreshValues((step.call for step in steps), first.results)
        second = await self._play(case, seed, steps, values)
        return second if values.were_found else first

    async def readmit(self, case: Case, seed: int, stored: Evidence) -> Evidence:
        """Send what the guards admitted through the faults to a fresh world."""
        trace = Trace()
        async with self._world(case, seed) as world:
            executed = Executed(world, trace)
            admitted = Admitted(self._faults(case, seed, executed), trace)
            for number, step in enumerate([*stored.steps, None]):
                for before, done in stored.aside:
                    if before == number:
                        await executed.call(done.call.copy())
                if step is not None:
                    trace.current = OpenStep(step.call, step.result, step.invalid, [*step.rulings])
                    trace.steps.append(trace.current)
                    for sent in step.admitted:
                        await admitted.call(sent.call)
                    trace.current = None
            steps = tuple(step.closed() for step in trace.steps)
            return replace(stored, steps=steps, aside=tuple(trace.aside), changes=world.changes())

    async def repeats(self, case: Case, seed: int, calls: Sequence[Call]) -> bool:
        steps = [Step(call) for call in calls]
        return await self._play(case, seed, steps, None) == await self._play(
            case, seed, steps, None
        )

    async def coexists(self, case: Case, seed: int, calls: Sequence[Call]) -> bool:
        """A world must not notice another being opened and used, nor being closed."""
        try:
            async with self._world(case, seed) as idle:
                async with self._world(case, seed) as busy:
                    for call in calls:
                        await busy.call(call.copy())
                    noticed = idle.changes()
                return not (noticed or idle.changes())
        except Exception:
            return False

    async def _play(
        self, case: Case, seed: int, steps: Sequence[Step], values: FreshValues | None
    ) -> Unguarded:
        results: list[Result] = []
        async with self._world(case, seed) as world:
            tools = self._faults(case, seed, world)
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


def _is_as_seen(steps: Sequence[Step], run: Unguarded) -> bool:
    pairs = zip(steps, run.results, strict=True)
    return all((sent := step.forwarded) is None or sent.result == now for step, now in pairs)
