"""What runs in a Dask worker: it keeps a worker process of ours, and passes its messages on."""

import asyncio
import pickle
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue

from gatebench.engine.episode import Job
from gatebench.engine.lanes import Message
from gatebench.engine.parcel import Parcel
from gatebench.engine.rig import Recipe, Rig
from gatebench.engine.workers import Events, ProcessWorker

# A process that nobody has asked after for this long belongs to a run that is dead.
_LEASE_SECONDS = 30.0
_GATHERING = 0.05


@dataclass(frozen=True, slots=True)
class Posted:
    """Stands in for a recipe. It is unpickled in the new process, where the user's files are."""

    recipe: bytes
    parcel: Parcel
    root: Path

    @property
    def canned(self) -> bool:
        return bool(pickle.loads(self.recipe).canned)

    def build(self) -> Rig:
        recipe: Recipe = pickle.loads(self.recipe)
        return self.parcel.rebase(recipe, self.root).build()


class _Outpost:
    def __init__(self, recipe: bytes, parcel: Parcel, lanes: int) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="gatebench-", ignore_cleanup_errors=True)
        root = Path(self._folder.name)
        here = parcel.unpack(root)
        posted = Posted(recipe, Parcel({}, parcel.spelled, parcel.here), root)
        self.events: Events = SimpleQueue()
        self.worker = ProcessWorker(pickle.dumps(posted), lanes, self.events, here)
        self.asked = time.monotonic()

    def end(self, gently: bool) -> None:
        if gently:
            self.worker.close()
        self.worker.kill()
        self._folder.cleanup()


# Dask calls functions, so what lasts between calls has to live here.
_OUTPOSTS: dict[str, _Outpost] = {}


async def start(key: str, recipe: bytes, parcel: Parcel, lanes: int) -> None:
    outpost = _OUTPOSTS[key] = await asyncio.to_thread(_Outpost, recipe, parcel, lanes)

    def watch() -> None:
        while key in _OUTPOSTS and time.monotonic() - outpost.asked < _LEASE_SECONDS:
            time.sleep(1)
        _end(key, gently=False)

    threading.Thread(target=watch, name="gatebench-lease", daemon=True).start()


async def exchange(key: str, jobs: bytes) -> bytes:
    """Hand over jobs, and bring back what the process has said. Dask sees only bytes."""
    outpost = _OUTPOSTS[key]
    outpost.asked = time.monotonic()
    given: Sequence[Job] = pickle.loads(jobs)
    if given:
        outpost.worker.submit(given)
    await asyncio.sleep(_GATHERING)
    messages: list[Message] = []
    while not outpost.events.empty():
        messages += outpost.events.get()[1]
    return pickle.dumps(messages)


async def end(key: str, gently: bool) -> None:
    await asyncio.to_thread(_end, key, gently)


def _end(key: str, gently: bool) -> None:
    if outpost := _OUTPOSTS.pop(key, None):
        outpost.end(gently)
