"""Where a Player lives: on a thread of this process, or in a process that can be killed."""

import mmap
import multiprocessing
import os
import pickle
import re
import sys
import threading
import time
from array import array
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

import cloudpickle
import psutil

from gatebench.base.errors import GatebenchError, describe, reworded
from gatebench.base.transport.helpers import Helpers, HelperThread, interrupt
from gatebench.base.transport.inline import InlineHelpers
from gatebench.base.transport.marks import VARIABLE, Mark, kill_group
from gatebench.base.transport.process import process_end
from gatebench.base.transport.scratch import scratch_folder, sweep_abandoned
from gatebench.engine.episode import Job
from gatebench.engine.execution.collector import collect_less_often, leave_imports_uncollected
from gatebench.engine.execution.worker_loop import IDLE, Board, Player, Turn
from gatebench.engine.loading import LoadedRun

_EXIT_WAIT = 5.0
_SAFE_PATH = "PYTHONSAFEPATH"


class Worker(Protocol):
    board: Board
    # Done once it has loaded everything.
    ready: Future[Any]
    # Killing it ends whatever runs in it.
    isolated: bool

    def turn(self, jobs: Sequence[Job]) -> Future[Turn]: ...

    def close(self) -> None:
        """Let an idle worker end in good order."""

    def kill(self) -> None:
        """End it now, with whatever it started."""


class ThreadWorker:
    """Has an event loop of its own, so it also works where one is running, as in a notebook."""

    isolated = False

    def __init__(self, loaded: LoadedRun, lanes: int) -> None:
        self.board, self._thread = Board([IDLE] * 2 * lanes), HelperThread()
        self.ready = self._thread.submit(Player, lambda: loaded, self.board, Helpers(lanes == 1))
        self._closing: Future[None] | None = None

    def turn(self, jobs: Sequence[Job]) -> Future[Turn]:
        return self._thread.submit(self.ready.result().turn, jobs)

    def close(self, seconds: float = _EXIT_WAIT) -> None:
        self._closing = self._closing or self._thread.submit(lambda: self.ready.result().close())
        wait([self._closing], seconds)

    def kill(self) -> None:
        if self._closing is None and self.board.under_way():
            self.ready.result().interrupt()
        self.close(1)
        self._thread.errands.put(None)
        if self._closing is not None and not self._closing.done():
            interrupt(self._thread)


class ProcessWorker:
    """A pool of one, since a pool cannot kill a single member. `load` is pickled."""

    isolated = True

    def __init__(self, load: bytes, canned: bool, lanes: int, cwd: Path | None = None) -> None:
        # Not multiprocessing's pools, which would run the user's script again in each worker.
        from loky import ProcessPoolExecutor

        self._mark = Mark()
        self._exits = ExitStack()
        self._file = str(self._exits.enter_context(scratch_folder()) / "board")
        with Path(self._file).open("wb") as file:
            array("d", [IDLE] * 2 * lanes + [0]).tofile(file)
        self.board, self._pid = _shared(self._file)
        # The worker is told its parent, which may be dead by the time that it could ask.
        settings = os.getpid(), self._file, cwd, os.environ.get(_SAFE_PATH)
        with _starting_processes():
            self._pool = ProcessPoolExecutor(
                1, initializer=_Resident.enter, initargs=settings, env=self._mark.environment()
            )
            self.ready = self._pool.submit(_Resident.load, load, canned and lanes == 1)

    def turn(self, jobs: Sequence[Job]) -> Future[Turn]:
        turn: Future[Turn] = self._pool.submit(_Resident.turn, jobs)
        return turn

    def close(self) -> None:
        with suppress(Exception):
            self._pool.submit(_Resident.leave).result(_EXIT_WAIT)
            self._pool.shutdown(wait=False)
            psutil.Process(int(self._pid[0])).wait(_EXIT_WAIT)

    def kill(self) -> None:
        if self._pid[0]:
            kill_group(int(self._pid[0]))
        self._pool.shutdown(kill_workers=True)
        self._mark.kill_bearers()
        self._exits.close()


def _shared(name: str) -> tuple[Board, Any]:
    """The board, and one more cell for the id of the worker's process."""
    with Path(name).open("r+b") as file:
        cells: Any = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
    return Board(cells[:-1]), cells[-1:]


def how_it_ended(error: BaseException) -> str:
    """In words, for the exception of a worker's future."""
    died = re.search(r"exit codes of the workers are \{\w+\((-?\d+)\)", str(error))
    return process_end(int(died[1])) if died else describe(error)


class RenewedError(Exception):
    """loky has put a new process in place of one whose memory grew. No episode is at fault."""


_STARTING = threading.Lock()


@contextmanager
def _starting_processes() -> Iterator[None]:
    """For loky's own helper processes too, which take no settings and must outlast the run.

    None may import from the working folder. A Dask worker, as a daemon, may start none at all.
    """
    with _STARTING:
        process, before = multiprocessing.current_process(), os.environ.copy()
        was_daemon, process.daemon = process.daemon, False
        os.environ.pop(VARIABLE, None)
        os.environ[_SAFE_PATH] = "1"
        try:
            yield
        finally:
            process.daemon = was_daemon
            del os.environ[_SAFE_PATH]
            os.environ.update({k: before[k] for k in before.keys() & {VARIABLE, _SAFE_PATH}})


class _Resident:
    """What runs in the worker process. A pool calls functions, so its state has to live here."""

    board: Board
    player: Player | None = None

    @classmethod
    def enter(cls, parent: int, file: str, cwd: Path | None, safe_path: str | None) -> None:
        # Its own group: Ctrl-C is the parent's to handle, and a kill takes its children too.
        os.setsid()
        cls.board, pid = _shared(file)
        pid[0] = os.getpid()
        os.environ[_SAFE_PATH] = safe_path or ""
        # A guard must not read the terminal, and what it prints joins the warnings.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        if cwd is not None:
            os.chdir(cwd)
            sys.path.append(str(cwd))
        collect_less_often()
        leave_imports_uncollected()
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()

    @classmethod
    def load(cls, pickled: bytes, inline: bool) -> None:
        helpers = InlineHelpers() if inline else Helpers(len(cls.board.cells) == 2)
        try:
            cls.player = Player(lambda: pickle.loads(pickled)(), cls.board, helpers)
        except (Exception, SystemExit) as error:
            raise reworded(error, describe(error)) from None

    @classmethod
    def turn(cls, jobs: Sequence[Job]) -> Turn:
        if cls.player is None:
            raise RenewedError
        return cls.player.turn(jobs)

    @classmethod
    def leave(cls) -> None:
        if cls.player is not None:
            cls.player.close()


def _end_with(parent: int) -> None:
    """Nothing may outlive the run, however that ends."""
    while os.getppid() == parent:
        time.sleep(0.2)
    Mark(os.environ[VARIABLE], given=True).kill_bearers()
    sweep_abandoned()
    kill_group(os.getpid())


def pack(load: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(load))
    except Exception as error:
        raise GatebenchError(
            f"a Python object cannot be sent to worker processes ({describe(error)}). "
            "Name it as py:FILE_OR_MODULE:NAME, or use one worker."
        ) from None
