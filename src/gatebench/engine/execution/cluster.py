"""Batches of episodes as Dask tasks. Dask places them, and plays again those of a lost worker."""

import itertools
import logging
import pickle
import time
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client

from gatebench.base.errors import GatebenchError, StopRunError, UnreachableError, describe, reworded
from gatebench.engine.episode import Job
from gatebench.engine.execution.dask_host import Played, Site, end_run, play_episodes
from gatebench.engine.execution.executing import limits_of
from gatebench.engine.execution.file_bundle import gather
from gatebench.engine.execution.supervisor import Ended, Lost, Skipped, Skips
from gatebench.engine.execution.workers import pack
from gatebench.engine.loading import LoadedRun, RunSpec

WAIT_FOR_WORKERS = 60.0
_CONNECT_SECONDS, _LOOK_EVERY = 10, 1.0
_BATCH_SECONDS, _LARGEST_BATCH = 0.5, 2000
# Tasks that wait are what tells an adaptive cluster to grow.
_TASKS_A_THREAD, _SPARE_TASKS = 3, 16
_IF_A_FILE = 'If it lacks a file of yours, list that in the experiment file: files = ["NAME"].'
_RESUME = "the same command with the same --out resumes."


class DaskExecutor:
    def __init__(self, client: Any, address: str, spec: RunSpec, loaded: LoadedRun) -> None:
        self._client, self._address = client, address
        self._staffed, self._looked = time.monotonic(), 0.0
        self._threads = self._count_threads()
        self._at_once = loaded.concurrency
        self._lanes = max((self._at_once or 1) // self._threads, 1) if self._threads else 1
        of_guards = (file for _, guard in loaded.guards for file in guard.files)
        bundle = gather(spec.experiment, [*of_guards, *loaded.suite.files])
        self.run = f"gatebench-{uuid.uuid4().hex}"
        site = Site(
            self.run, pack(spec.as_loaded_in(loaded)), bundle, limits_of(loaded), self._lanes
        )
        # A task, and not scattered data, so that it outlives the worker that holds it.
        self._site = client.submit(pickle.loads, pickle.dumps(site), key=self.run)
        self._size, self._grows = 2 * self._lanes - 1, loaded.canned
        self._tasks: dict[Any, list[Job]] = {}
        self._done: SimpleQueue[Any] = SimpleQueue()
        self._returned: deque[Job] = deque()

    def play(self, jobs: Iterable[Job], skips: Skips) -> Iterator[list[Ended]]:
        coming = iter(jobs)
        while True:
            self._recall(skips)
            yield self._submit(coming, skips)
            if not self._tasks:
                return
            with suppress(Empty):
                if (task := self._done.get(timeout=_LOOK_EVERY)) in self._tasks:
                    played = self._collect(task)
                    yield [*played.ended]
                    if played.stop is not None:
                        raise StopRunError(played.stop)
            if time.monotonic() - self._looked > _LOOK_EVERY:
                self._threads = self._count_threads()

    def _submit(self, coming: Iterator[Job], skips: Skips) -> list[Ended]:
        skipped: list[Ended] = []
        most = self._threads * _TASKS_A_THREAD + _SPARE_TASKS
        while len(self._tasks) < (self._at_once // self._lanes if self._at_once else most):
            again = [self._returned.popleft() for _ in range(min(self._size, len(self._returned)))]
            if not (taken := again or [*itertools.islice(coming, self._size)]):
                break
            skipped += [Skipped(job) for job in taken if skips(job)]
            if batch := [job for job in taken if not skips(job)]:
                task = self._client.submit(
                    play_episodes,
                    self._site,
                    pickle.dumps(batch),
                    pure=False,
                    priority=-batch[0].position,
                )
                self._tasks[task] = batch
                task.add_done_callback(self._done.put)
        return skipped

    def _recall(self, skips: Skips) -> None:
        """Take back waiting batches that hold a stopped arm's episodes, which would time out."""
        for task, batch in [*self._tasks.items()]:
            if not task.done() and any(map(skips, {job.arm: job for job in batch}.values())):
                self._returned += self._tasks.pop(task)
                task.cancel()

    def _collect(self, task: Any) -> Played:
        batch = self._tasks.pop(task)
        try:
            played: Played = pickle.loads(task.result())
        except GatebenchError as error:
            raise reworded(error, f"{str(error).rstrip('.')}. {_IF_A_FILE}") from None
        except Exception as error:
            raise self._failure(f"a task failed ({describe(error)}). Mend that, and") from None
        ended = {(each.job if isinstance(each, Lost) else each).position for each in played.ended}
        self._returned += [job for job in batch if job.position not in ended]
        if self._grows:
            fits = len(ended) * _BATCH_SECONDS / max(played.seconds, 1e-3)
            self._size = max(min(int(fits), 4 * len(batch), _LARGEST_BATCH), self._lanes)
        return played

    def _count_threads(self) -> int:
        try:
            threads: int = sum(self._client.nthreads(callback_timeout=_CONNECT_SECONDS).values())
        except Exception as error:
            raise self._failure(
                f"the scheduler is gone ({describe(error)}). Start it, and"
            ) from None
        self._looked = time.monotonic()
        self._staffed = self._looked if threads else self._staffed
        if self._looked - self._staffed > WAIT_FOR_WORKERS:
            raise self._failure(
                f"it has had no worker for {WAIT_FOR_WORKERS:g} s. Start a `dask worker`, and"
            )
        return threads

    def _failure(self, problem: str) -> GatebenchError:
        return UnreachableError(f"--cluster {self._address}: {problem} {_RESUME}")


@contextmanager
def on_cluster(address: str, spec: RunSpec, loaded: LoadedRun) -> Iterator[DaskExecutor]:
    with ExitStack() as exits:
        # Dask logs a traceback for each lost connection, which we report in a line.
        for log in map(logging.getLogger, ("distributed", "distributed.client")):
            exits.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
        client = _connect(address)
        try:
            executor = DaskExecutor(client, address, spec, loaded)
            yield executor
            with suppress(Exception):
                client.run(end_run, executor.run, callback_timeout=_CONNECT_SECONDS)
        finally:
            with suppress(Exception):
                client.close(timeout=2)


def _connect(address: str) -> Any:
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        raise UnreachableError(
            f"--cluster {address}: cannot connect ({describe(error)}). Give the address that "
            "`dask scheduler` prints, such as tcp://127.0.0.1:8786."
        ) from None
