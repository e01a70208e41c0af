"""Where a Player lives: on a thread of this process, or in a process that can be killed."""

import faulthandler
import mmap
import os
import pickle
import sys
from array import array
from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

import cloudpickle

from gatebench.base.errors import GatebenchError, describe, reworded
from gatebench.base.transport.forks import Fork
from gatebench.base.transport.helpers import Helpers, HelperThread, interrupt
from gatebench.base.transport.inline import InlineHelpers
from gatebench.base.transport.machine import own_memory
from gatebench.base.transport.marks import Mark
from gatebench.base.transport.scratch import scratch_folder
from gatebench.engine.episode import Job
from gatebench.engine.execution.collector import collect_less_often
from gatebench.engine.execution.worker_loop import IDLE, Board, Player, Turn
from gatebench.engine.loading import LoadedRun

# How long a worker may take to end in good order.
EXIT_SECONDS = 5.0


class Worker(Protocol):
    board: Board
    # Done once it has loaded everything.
    ready: Future[Any]
    # Killing it ends whatever runs in it.
    isolated: bool

    def turn(self, jobs: Sequence[Job]) -> Future[Turn]: ...

    def memory(self) -> int:
        """Return the bytes that it holds, with whatever it started."""

    def close(self) -> Future[Any]:
        """Ask an idle worker to end in good order."""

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

    def memory(self) -> int:
        return own_memory()

    def close(self) -> Future[Any]:
        self._closing = self._closing or self._thread.submit(lambda: self.ready.result().close())
        return self._closing

    def kill(self) -> None:
        if self._closing is None and self.board.under_way():
            self.ready.result().interrupt()
        wait([self.close()], 1)
        self._thread.errands.put(None)
        if self._closing is not None and not self._closing.done():
            interrupt(self._thread)


class ProcessWorker:
    """Plays in a process of its own. `load` is a pickled function that loads the run."""

    isolated = True

    def __init__(
        self, load: bytes, canned: bool, lanes: int, cwd: Path | None = None, suite: str = ""
    ) -> None:
        self._mark, self._exits = Mark(), ExitStack()
        file = self._exits.enter_context(scratch_folder()) / "board"
        file.write_bytes(array("d", [IDLE] * 2 * lanes).tobytes())
        self.board = _shared_board(file)
        self._thread, modules = HelperThread(), _imported(f"gatebench.suites.{suite}")
        # Not waited for, since the suite's imports come first and other workers may need jobs.
        self._forked = self._thread.submit(Fork, _work, self._mark.environment(), modules)
        self.ready = self._thread.submit(self._load, load, file, canned and lanes == 1, cwd)

    @property
    def process(self) -> Fork:
        return self._forked.result()

    def _load(self, *settings: object) -> None:
        self.process.stock_up(self._ask(settings))

    def turn(self, jobs: Sequence[Job]) -> Future[Turn]:
        return self._thread.submit(self._ask, jobs)

    def _ask(self, message: object) -> Any:
        try:
            self.process.line.send(message)
            answer = self.process.receive()
        except (EOFError, OSError):
            raise GatebenchError(self.process.ending()) from None
        if isinstance(answer, GatebenchError):
            raise answer
        return answer

    def memory(self) -> int:
        return self._mark.memory()

    def close(self) -> Future[Any]:
        with suppress(OSError):
            self.process.line.send(None)
        return self._thread.submit(self.process.wait, EXIT_SECONDS)

    def kill(self) -> None:
        if self._forked.exception() is None:
            self.process.kill()
        self._mark.kill_bearers()
        self._thread.errands.put(None)
        self._exits.close()


def _imported(package: str) -> list[str]:
    return [name for name in [*sys.modules] if name.startswith(f"{package}.")]


def _shared_board(path: Path) -> Board:
    with path.open("r+b") as file:
        cells: Any = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
    return Board(cells)


def _work(line: Connection) -> None:
    """Be a worker's process: load the run, then play a turn for each message until None."""
    faulthandler.enable()
    collect_less_often()
    with suppress(EOFError, ConnectionError):
        try:
            player = _player(*line.recv())
            line.send(_imported("gatebench"))
        except BaseException as error:
            line.send(reworded(error, describe(error)))
            return
        while (jobs := line.recv()) is not None:
            line.send(_outcome(player, jobs))
        with suppress(Exception):
            player.close()


def _player(load: bytes, file: Path, inline: bool, cwd: Path | None) -> Player:
    board = _shared_board(file)
    if cwd is not None:
        os.chdir(cwd)
        sys.path.append(str(cwd))
    helpers = InlineHelpers() if inline else Helpers(len(board.cells) == 2)
    return Player(lambda: pickle.loads(load)(), board, helpers)


def _outcome(player: Player, jobs: Sequence[Job]) -> Turn | GatebenchError:
    try:
        return player.turn(jobs)
    except BaseException as error:
        return GatebenchError(describe(error))


def pack(load: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(load))
    except Exception as error:
        raise GatebenchError(
            f"a Python object cannot be sent to worker processes ({describe(error)}). "
            "Name it as py:FILE_OR_MODULE:NAME, or use one worker."
        ) from None
