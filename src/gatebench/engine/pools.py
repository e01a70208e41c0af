"""Where workers come from. This is the seam between the supervisor and the machines."""

from typing import Protocol

import cloudpickle

from gatebench.core.errors import GatebenchError, describe
from gatebench.engine.rig import Recipe, Rig
from gatebench.engine.workers import Events, ProcessWorker, ThreadWorker, Worker


class Pool(Protocol):
    def hire(self, events: Events) -> Worker | None:
        """A new worker, if there is room for one now."""

    def release(self, worker: Worker) -> None:
        """It has been killed or lost, and its room is free."""


class LocalPool:
    def __init__(self, recipe: Recipe, rig: Rig, workers: int) -> None:
        at_once = rig.concurrency or workers
        workers = min(workers, at_once)
        self._rig = rig
        self._free_lanes = [(at_once + index) // workers for index in range(workers)]
        # Python objects stay in this process, where their owner can see their side effects.
        foreign = rig.runs_foreign_code and not recipe.objects and not rig.asks_a_person
        self._recipe = pack(recipe.as_loaded_in(rig)) if workers > 1 or foreign else None

    def hire(self, events: Events) -> Worker | None:
        if not self._free_lanes:
            return None
        if self._recipe is None:
            return ThreadWorker(self._rig, self._free_lanes.pop(), events)
        return ProcessWorker(self._recipe, self._free_lanes.pop(), events)

    def release(self, worker: Worker) -> None:
        self._free_lanes.append(worker.lanes)


def pack(recipe: Recipe) -> bytes:
    try:
        return bytes(cloudpickle.dumps(recipe))
    except Exception as error:
        raise GatebenchError(
            f"a Python object cannot be sent to worker processes ({describe(error)}). "
            "Name it as py:FILE_OR_MODULE:NAME, or use one worker."
        ) from None
