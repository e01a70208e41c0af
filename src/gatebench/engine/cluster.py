"""Workers on a Dask cluster: one process of ours for each thread of each Dask worker."""

import logging
import pickle
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any

from distributed import Client

from gatebench.core.errors import GatebenchError, describe
from gatebench.engine import outpost
from gatebench.engine.episode import Job
from gatebench.engine.lanes import Gone
from gatebench.engine.parcel import Parcel, gather
from gatebench.engine.pools import pack
from gatebench.engine.rig import Recipe, Rig
from gatebench.engine.workers import Events, Worker

WAIT_FOR_WORKERS = 60.0
_CONNECT_SECONDS, _LOOK_EVERY, _SHUNNED_SECONDS, _EXIT_WAIT = 10, 1.0, 10.0, 8.0


class DaskWorker:
    isolated = True
    # A round trip through the scheduler is slow, so more work is kept ahead of it.
    seconds_ahead = 0.5

    def __init__(
        self, client: Any, address: str, recipe: bytes, parcel: Parcel, lanes: int, events: Events
    ) -> None:
        self.lanes, self.address = lanes, address
        self.reachable = True
        self._client, self._events = client, events
        self._key = uuid.uuid4().hex
        self._jobs: SimpleQueue[Job] = SimpleQueue()
        self._answered = time.monotonic()
        self._over, self._gently = threading.Event(), False
        self._thread = threading.Thread(target=self._relay, args=(recipe, parcel), daemon=True)
        self._thread.start()

    @property
    def silence(self) -> float:
        return time.monotonic() - self._answered

    def _relay(self, recipe: bytes, parcel: Parcel) -> None:
        try:
            self._call(outpost.start, recipe, parcel, self.lanes)
            while not self._over.is_set():
                jobs = [self._jobs.get() for _ in range(self._jobs.qsize())]
                if messages := pickle.loads(self._call(outpost.exchange, pickle.dumps(jobs))):
                    self._events.put((self, messages))
            self._call(outpost.end, self._gently)
        except BaseException as error:
            self.reachable = False
            self._events.put((self, [Gone(f"{self.address}: {describe(error)}", blameless=True)]))

    def _call(self, function: Callable[..., object], *args: object) -> Any:
        answer = self._client.run(function, self._key, *args, workers=[self.address])[self.address]
        self._answered = time.monotonic()
        return answer

    def submit(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            self._jobs.put(job)

    def close(self) -> None:
        self._gently = True
        self.kill()

    def kill(self) -> None:
        self._over.set()
        # One that does not answer is ended by its lease.
        self._thread.join(_EXIT_WAIT if self._gently or self.silence < _LOOK_EVERY else 0)
        self.reachable = self.reachable and not self._thread.is_alive()


class ClusterPool:
    """Dask workers may come and go while it runs."""

    def __init__(self, client: Any, address: str, recipe: Recipe, rig: Rig) -> None:
        self._client, self._address = client, address
        self._parcel = gather(recipe.experiment, (f for _, g in rig.guards for f in g.files))
        self._recipe = pack(recipe.as_loaded_in(rig))
        self._at_once = rig.concurrency
        self._hired: list[DaskWorker] = []
        self._shunned: dict[str, float] = {}
        self._threads: dict[str, int] = {}
        self._looked = -_LOOK_EVERY
        self._staffed = time.monotonic()

    def hire(self, events: Events) -> Worker | None:
        now = time.monotonic()
        if now - self._looked >= _LOOK_EVERY:
            self._threads, self._looked = self._dask_workers(), now
        free = Counter(self._threads) - Counter(worker.address for worker in self._hired)
        usable = [
            address for address, _ in free.most_common() if self._shunned.get(address, 0) < now
        ]
        if self._hired:
            self._staffed = now
        elif not usable and now - self._staffed > WAIT_FOR_WORKERS:
            raise GatebenchError(
                f"--cluster {self._address}: it has had no worker for {WAIT_FOR_WORKERS:g} s. "
                "Start one with `dask worker`, and the same command with the same --out resumes."
            )
        lanes = 1
        if self._at_once is not None and usable:
            left = self._at_once - sum(worker.lanes for worker in self._hired)
            lanes = -(-left // sum(free[address] for address in usable))
        if not usable or lanes < 1:
            return None
        self._hired.append(
            DaskWorker(self._client, usable[0], self._recipe, self._parcel, lanes, events)
        )
        return self._hired[-1]

    def release(self, worker: Worker) -> None:
        if isinstance(worker, DaskWorker):
            self._hired.remove(worker)
            if not worker.reachable:
                self._shunned[worker.address] = time.monotonic() + _SHUNNED_SECONDS

    def _dask_workers(self) -> dict[str, int]:
        try:
            return dict(self._client.nthreads(callback_timeout=_CONNECT_SECONDS))
        except Exception as error:
            raise GatebenchError(
                f"--cluster {self._address}: the scheduler is gone ({describe(error)}). Start it "
                "again, and the same command with the same --out resumes."
            ) from None


@contextmanager
def on_cluster(address: str, recipe: Recipe, rig: Rig) -> Iterator[ClusterPool]:
    # Dask logs a traceback for each lost connection, which we report in a line.
    levels = {
        log: log.level for log in map(logging.getLogger, ("distributed", "distributed.client"))
    }
    for log in levels:
        log.setLevel(logging.CRITICAL)
    try:
        client = _connect(address)
        try:
            yield ClusterPool(client, address, recipe, rig)
        finally:
            with suppress(Exception):
                client.close(timeout=2)
    finally:
        for log, level in levels.items():
            log.setLevel(level)


def _connect(address: str) -> Any:
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        raise GatebenchError(
            f"--cluster {address}: cannot connect ({describe(error)}). Give the address that "
            "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from None
