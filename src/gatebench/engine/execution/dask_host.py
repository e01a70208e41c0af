"""The Dask task. It plays a batch in a child process, so that no guard can take a worker down."""

import pickle
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from gatebench.base.errors import StopRunError
from gatebench.base.transport.scratch import scratch_folder
from gatebench.engine.episode import Job
from gatebench.engine.execution.file_bundle import FileBundle
from gatebench.engine.execution.supervisor import Crew, Ended, Limits, Lost, Skipped, Supervisor
from gatebench.engine.execution.workers import ProcessWorker
from gatebench.engine.loading import LoadedRun
from gatebench.engine.scoring import Finished

# A child that has had no batch for this long may belong to a run that is dead.
_IDLE_SECONDS = 30.0
# What a batch has not started by then goes back to the scheduler.
_LONGEST_BATCH = 5.0


@dataclass(frozen=True, slots=True)
class Site:
    """What a Dask worker needs to play a run. `spec` is unpickled only where the files are."""

    run: str
    spec: bytes
    bundle: FileBundle
    limits: Limits
    lanes: int


class Played(NamedTuple):
    ended: list[Finished | Lost]
    # From its first result to its last, which leaves out any loading.
    seconds: float
    stop: str | None


class _Child:
    def __init__(self, site: Site) -> None:
        self._exits = ExitStack()
        root = self._exits.enter_context(scratch_folder())
        load = pickle.dumps(partial(_load, site.spec, replace(site.bundle, files={}), root))
        hire = partial(ProcessWorker, load, site.limits.canned, cwd=site.bundle.unpack(root))
        self.supervisor = Supervisor(site.limits, Crew(hire, [site.lanes]))
        self.idle_since = time.monotonic()

    def end(self, gently: bool) -> None:
        self.supervisor.close(gently)
        self._exits.close()


def _load(spec: bytes, bundle: FileBundle, root: Path) -> LoadedRun:
    return bundle.rebase(pickle.loads(spec), root).build().sharing_answers(root)


# Dask calls functions, so the children that wait for a batch have to live here, by run.
_IDLE: list[tuple[str, _Child]] = []
_LOCK = threading.Lock()


def play_episodes(site: Site, pickled: bytes) -> bytes:
    """Play a batch of jobs on a Dask worker.

    Jobs and results travel as bytes, since Dask would look into tuples for tasks.
    """
    jobs: Sequence[Job] = pickle.loads(pickled)
    child = next(iter(_take(site.run, most=1)), None) or _Child(site)
    ended: list[Ended] = []
    began, stop, cut_short = None, None, threading.Event()
    try:
        for some in child.supervisor.play(jobs, lambda job: cut_short.is_set()):
            ended += some
            began = began or (time.monotonic() if ended else None)
            if any(map(_timed_out, some)) or _since(began) > _LONGEST_BATCH:
                cut_short.set()
    except StopRunError as error:
        stop = str(error)
        child.end(gently=False)
    except BaseException:
        child.end(gently=False)
        raise
    else:
        _keep(site.run, child)
    results = [each for each in ended if not isinstance(each, Skipped)]
    return pickle.dumps(Played(results, _since(began), stop))


def end_run(run: str, idle_for: float = 0.0) -> None:
    for child in _take(run, idle_for=idle_for):
        child.end(gently=True)


def _keep(run: str, child: _Child) -> None:
    child.idle_since = time.monotonic()
    with _LOCK:
        _IDLE.append((run, child))
        if not any(thread.name == run for thread in threading.enumerate()):
            threading.Thread(target=_end_when_idle, args=[run], name=run, daemon=True).start()


def _end_when_idle(run: str) -> None:
    quiet = 0
    while quiet < 3:
        time.sleep(_IDLE_SECONDS / 2)
        end_run(run, _IDLE_SECONDS)
        quiet = 0 if any(owner == run for owner, _ in _IDLE) else quiet + 1


def _take(run: str, most: int | None = None, idle_for: float = 0.0) -> list[_Child]:
    with _LOCK:
        taken = [e for e in _IDLE if e[0] == run and _since(e[1].idle_since) >= idle_for][:most]
        _IDLE[:] = [entry for entry in _IDLE if entry not in taken]
    return [child for _, child in taken]


def _timed_out(ended: Ended) -> bool:
    return ended.timed_out if isinstance(ended, Lost) else getattr(ended, "status", "") == "timeout"


def _since(moment: float | None) -> float:
    return time.monotonic() - moment if moment else 0.0
