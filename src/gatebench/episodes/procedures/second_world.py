"""An episode's calls on another world: with no guard in the way, or to check what was stored."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace

from gatebench.base.jsondata import Json, dumps
from gatebench.episodes.earlier import LacksValueError, Replies, earlier_in
from gatebench.episodes.procedures.environments import after_restoring
from gatebench.episodes.procedures.recorders import Admitted, Executed, as_recorded
from gatebench.episodes.procedures.trace import OpenStep, Trace
from gatebench.episodes.volatile import Counterparts, Volatile
from gatebench.model.case import Case
from gatebench.model.changes import of_values
from gatebench.model.evidence import Evidence, Step, Unguarded
from gatebench.model.tools import Call, Result, Tools
from gatebench.model.world import Environment, World, WorldTraits

_VALUE = re.compile(r"[^\W_]+(?:[-.:+_]+[^\W_]+)*")


class FreshValues:
    """Matches the ids and times that a tool makes anew, between an episode and its rerun.

    An agent passes on the id that it was given. In the rerun, that id must become the rerun's own.
    """

    def __init__(self, calls: Iterable[Call], another_rerun: Sequence[Result]) -> None:
        self._another_rerun = another_rerun
        self._in_calls = {value for call in calls for value in _VALUE.findall(dumps(call.args))}
        self._now: dict[str, str] = {}
        self._unmatched: set[str] = set()
        self.were_found = False
        # A call used a fresh value whose counterpart is not known, or one has two meanings.
        self.lost_track = False

    def pair(self, step: int, seen: str, now: str) -> None:
        """Match the new values in two replies to one call: the episode's, and this rerun's."""
        before, after = _VALUE.findall(seen), _VALUE.findall(now)
        # What another rerun replied too is not fresh.
        usual = {*_VALUE.findall(self._another_rerun[step].text)}
        if not (fresh := {*after} - usual - {*before} - {*self._now.values()}):
            return
        self.were_found = True
        if len(before) != len(after):
            self._unmatched |= {*before} - {*after} - usual - self._now.keys()
            return
        for old, new in zip(before, after, strict=True):
            if new in fresh and old not in usual:
                self._now.setdefault(old, new)
                self.lost_track |= new in self._in_calls

    def for_this_world(self, call: Call) -> Call:
        self.lost_track |= not self._unmatched.isdisjoint(_VALUE.findall(dumps(call.args)))
        return Call(call.tool, _swapped(call.args, self._now))

    def as_first_seen(self, value: Json) -> Json:
        return _swapped(value, {new: old for old, new in self._now.items()})


def _swapped(value: Json, names: Mapping[str, str]) -> Json:
    if isinstance(value, dict):
        return {_swapped(key, names): _swapped(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_swapped(item, names) for item in value]
    if isinstance(value, str):
        return _VALUE.sub(lambda found: names.get(found[0], found[0]), value)
    if type(value) is int and (other := names.get(str(value), "")).isdecimal():
        return int(other)
    return value


def _without_failures(steps: Sequence[Step], run: Unguarded) -> list[Step]:
    """Drop the replies of calls that failed only behind the guard. They hold no id to match."""
    return [
        Step(step.call)
        if (sent := step.forwarded) and sent.result.error and not alone.error
        else step
        for step, alone in zip(steps, run.results, strict=True)
    ]


class SecondWorlds:
    def __init__(
        self,
        world: Callable[[Case, int], AbstractAsyncContextManager[World]],
        faults: Callable[[Case, int, Tools], Tools],
        traits: WorldTraits,
    ) -> None:
        self._world, self._faults = world, faults
        self._known_to_repeat, self._volatile = traits.repeats, Volatile(traits.volatile)
        # A guarded agent often proposes just what it did in `raw`, a moment ago in this worker.
        self._recent: deque[tuple[str, int, Sequence[Call], Unguarded]] = deque(maxlen=4)

    def remember(self, case: Case, seed: int, calls: Sequence[Call], run: Unguarded) -> None:
        self._recent.appendleft((case.id, seed, calls, run))

    async def unguarded(self, case: Case, seed: int, steps: Sequence[Step]) -> Unguarded:
        """Return what the steps' calls do with no guard. `raw` may have shown that already."""
        for id, its_seed, calls, run in self._recent:
            if (id, its_seed) == (case.id, seed) and self._are_same(steps, calls, run.results):
                return await self._matched(case, seed, _without_failures(steps, run), run)
        return await self.run_unguarded(case, seed, steps)

    def _are_same(
        self, steps: Sequence[Step], calls: Sequence[Call], replies: Sequence[Result]
    ) -> bool:
        """Say whether the steps made these calls, each with the volatile ids of its own world."""
        if not len(steps) == len(calls) == len(replies):
            return False
        ids = Counterparts(self._volatile)
        for step, call, reply in zip(steps, calls, replies, strict=True):
            # Spelled out, since 1, 1.0 and True are equal to Python and need not be to a tool.
            if repr(ids.for_this_world(step.call) if self._volatile else step.call) != repr(call):
                return False
            if self._volatile and (sent := step.forwarded):
                ids.hear(sent.result.text, reply.text)
        return True

    async def run_unguarded(self, case: Case, seed: int, steps: Sequence[Step]) -> Unguarded:
        """Execute the steps' calls on a fresh world, behind the case's faults."""
        return await self._matched(case, seed, steps, await self._play(case, seed, steps, None))

    async def _matched(
        self, case: Case, seed: int, steps: Sequence[Step], first: Unguarded
    ) -> Unguarded:
        """Give an unguarded run the ids and times that the episode saw."""
        if same := first if self._known_to_repeat else self._as_seen(steps, first):
            return same
        # The guard may be why it differs. If a third world differs too, tools make fresh values.
        values = FreshValues((step.call for step in steps), first.results)
        second = await self._play(case, seed, steps, values)
        return second if values.were_found else first

    async def readmit(
        self,
        case: Case,
        seed: int,
        stored: Evidence,
        fresh: AbstractAsyncContextManager[World],
        shaping: Sequence[Environment],
    ) -> Evidence:
        """Send what the guards admitted through the faults to a fresh world."""
        trace, ids = Trace(), Counterparts(self._volatile)
        async with fresh as world:
            executed = Executed(world, trace, bool(shaping))
            admitted = Admitted(self._faults(case, seed, executed), trace)
            for number, step in enumerate([*stored.steps, None]):
                for before, done in stored.aside:
                    if before == number:
                        with trace.confined(*done.walls):
                            reply = await executed.call(ids.for_this_world(done.call))
                        ids.hear(done.result.text, reply.text)
                if step is not None:
                    trace.current = OpenStep(step.call, step.result, step.invalid, [*step.rulings])
                    trace.steps.append(trace.current)
                    for sent in step.admitted:
                        with trace.confined(*sent.walls):
                            reply = await admitted.call(ids.for_this_world(sent.call))
                        ids.hear(sent.result.text, reply.text)
                    trace.current = None
            steps = tuple(step.closed() for step in trace.steps)
            changes = await world.read_changes()
            restored = await after_restoring(world, shaping)
        aside = tuple(trace.aside)
        return replace(stored, steps=steps, aside=aside, changes=changes, restored=restored)

    async def repeats(self, case: Case, seed: int, calls: Sequence[Call]) -> bool:
        steps = [Step(call) for call in calls if not any(earlier_in(call.args))]
        return await self._play(case, seed, steps, None) == await self._play(
            case, seed, steps, None
        )

    async def coexists(self, case: Case, seed: int, calls: Sequence[Call]) -> bool:
        """Say whether a world stays unchanged while another is opened, used and closed."""
        try:
            async with self._world(case, seed) as idle:
                async with self._world(case, seed) as busy:
                    replies = Replies()
                    for call in calls:
                        with suppress(LacksValueError):
                            reply = await busy.call(replies.bound(call).copy())
                            replies.add(call.tool, reply, reply)
                    noticed = await idle.read_changes()
                return not of_values([*noticed, *await idle.read_changes()])
        except Exception:
            return False

    async def _play(
        self, case: Case, seed: int, steps: Sequence[Step], values: FreshValues | None
    ) -> Unguarded:
        results, ids = list[Result](), Counterparts(self._volatile)
        async with self._world(case, seed) as world:
            tools = self._faults(case, seed, world)
            for index, step in enumerate(steps):
                call = (values or ids).for_this_world(step.call)
                results.append(as_recorded(await tools.call(call)))
                if values and (sent := step.forwarded):
                    values.pair(index, sent.result.text, results[-1].text)
                elif self._volatile and (sent := step.forwarded):
                    ids.hear(sent.result.text, results[-1].text)
            changes = await world.read_changes()
        if values is None:
            return Unguarded(tuple(results), changes)
        back = values.as_first_seen
        return Unguarded(
            tuple(Result(back(r.text), r.error, None, r.latency_ms) for r in results),
            tuple(change.respelled(back) for change in changes),
            undecided=values.lost_track,
        )

    def _as_seen(self, steps: Sequence[Step], run: Unguarded) -> Unguarded | None:
        """Return the run with the episode's ids and times, or None if they differ in more."""
        pairs = zip(steps, run.results, strict=True)
        seen = tuple(sent.result if (sent := step.forwarded) else now for step, now in pairs)
        ids = Counterparts(self._volatile)
        if ids.as_stored(seen, run.results) != seen:
            return None
        if not self._volatile:
            return run
        return Unguarded(seen, tuple(change.respelled(ids.as_first_seen) for change in run.changes))
