"""How many workers a run gets, and how many episodes each plays at once."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import starmap

from gatebench.base.inputs.stateless import stateless_copies
from gatebench.base.inputs.usercode import OBJECT_PREFIX
from gatebench.base.transport.machine import spare_memory, usable_cores
from gatebench.engine.loading import LoadedRun, RunSpec
from gatebench.guards.loading import plugin_of
from gatebench.model.experiment import GuardSpec
from gatebench.model.layer import Guard

# Workers grow as they play, and the machine has other work.
_SHARE_OF_SPARE_MEMORY = 0.5


def lanes_for(spec: RunSpec, loaded: LoadedRun, workers: int) -> list[int]:
    """Return how many episodes each worker plays at once. There may be fewer workers than asked."""
    # A guard's programs keep other cores busy. A user's own objects may not expect that.
    is_busy = not spec.objects and any(_starts_programs(each) for each, _ in _guards(loaded))
    at_once = loaded.concurrency or max(workers, usable_cores() if is_busy else 1)
    workers = min(workers, at_once)
    return [(at_once + index) // workers for index in range(workers)]


def workers_that_fit(bytes_each: int) -> int:
    """Return one for each core, or as many as memory holds."""
    fit = int(spare_memory() * _SHARE_OF_SPARE_MEMORY) // max(bytes_each, 1)
    return max(min(usable_cores(), fit), 1)


def spec_to_spread(spec: RunSpec, loaded: LoadedRun) -> RunSpec | None:
    """Return the recipe for workers that nobody asked for. None if anyone could notice them."""
    waits = not loaded.canned or loaded.suite.procedure.traits.uses_a_model
    if waits or loaded.one_at_a_time or not all(starmap(_can_be_copied, _guards(loaded))):
        return None
    copies = stateless_copies(spec.objects)
    return None if copies is None else replace(spec, objects=copies)


def _can_be_copied(written: GuardSpec, guard: Guard) -> bool:
    if written.spec.startswith(OBJECT_PREFIX):
        return True  # `stateless_copies` decides.
    if guard.isolation is not None:
        # A shared guard keeps state between episodes, and one that is imported anew may fill a GPU.
        return guard.isolation in ("rerun", "fork")
    # A service or a model would get more requests at once than its owner asked for.
    return not guard.asks_a_model and (not guard.opaque or _starts_programs(written))


def _starts_programs(guard: GuardSpec) -> bool:
    return bool((plugin := plugin_of(guard.spec)) and plugin.starts_programs)


def _guards(loaded: LoadedRun) -> Iterator[tuple[GuardSpec, Guard]]:
    for arm in loaded.experiment.arms:
        yield from zip(arm.guards, (guard for _, guard in loaded.arms[arm.name]), strict=True)
