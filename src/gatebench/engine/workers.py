"""Where episodes are played: a thread of this process, or a process that can be killed."""

import asyncio
import json
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Protocol, cast

from gatebench.core.errors import describe
from gatebench.engine.episode import Job
from gatebench.engine.frames import read_framed
from gatebench.engine.helpers import Helpers, interrupt
from gatebench.engine.lanes import Gone, Inbox, Message, fill, serve
from gatebench.engine.rig import Rig
from gatebench.transport.marks import Mark, kill_group
from gatebench.transport.process import process_end

_EXIT_WAIT = 5.0
# Not multiprocessing, which would run the user's script again in each worker.
_BOOTSTRAP = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); "
    "from gatebench.engine.worker_main import main; main()"
)


class Worker(Protocol):
    # How many episodes it plays at once.
    lanes: int
    # Killing it ends whatever runs in it.
    isolated: bool
    # How much work must be in its hands so that it never waits for more.
    seconds_ahead: float

    @property
    def silence(self) -> float:
        """For how many seconds its machine has not answered."""

    def submit(self, jobs: Sequence[Job]) -> None: ...

    def close(self) -> None:
        """Let an idle worker end in good order."""

    def kill(self) -> None:
        """End it now, with whatever it started."""


Events = SimpleQueue[tuple[Worker, Sequence[Message]]]


class ThreadWorker:
    """Has an event loop of its own, so it also works where one is running, as in a notebook."""

    isolated, seconds_ahead, silence = False, 0.1, 0.0

    def __init__(self, rig: Rig, lanes: int, events: Events) -> None:
        self.lanes = lanes
        self._events = events
        self._inbox: Inbox = asyncio.Queue()
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(
            serve(rig, lanes, self._inbox, Helpers(alone=lanes == 1), self._send)
        )
        self._thread = threading.Thread(target=self._run, name="gatebench-worker", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        try:
            self._loop.run_until_complete(self._task)
        except BaseException as error:
            self._send([Gone(describe(error))])
        finally:
            self._loop.close()

    def _send(self, messages: list[Message]) -> None:
        self._events.put((self, messages))

    def submit(self, jobs: Sequence[Job | None]) -> None:
        with suppress(RuntimeError):  # Its loop has closed, and Gone is on its way.
            self._loop.call_soon_threadsafe(fill, self._inbox, jobs)

    def close(self) -> None:
        self.submit([None])
        self._thread.join(_EXIT_WAIT)

    def kill(self) -> None:
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join(1)
        interrupt(self._thread)


class ProcessWorker:
    isolated, seconds_ahead, silence = True, 0.1, 0.0

    def __init__(self, recipe: bytes, lanes: int, events: Events, cwd: Path | None = None) -> None:
        self.lanes = lanes
        search = [*map(str, sys.path), *([str(cwd)] if cwd else [])]
        self._events = events
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._mark = Mark()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOTSTRAP, json.dumps(search)],
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **self._mark.environment()},
            # Its own group: Ctrl-C is ours to handle, and a kill takes its children too.
            start_new_session=True,
        )
        self._outbox.put(pickle.dumps((recipe, lanes)))
        for pump in (self._write, self._read):
            threading.Thread(target=pump, name="gatebench-pipe", daemon=True).start()

    def _write(self) -> None:
        with suppress(OSError), cast(IO[bytes], self._process.stdin) as pipe:
            while (data := self._outbox.get()) is not None:
                pipe.write(data)
                pipe.flush()

    def _read(self) -> None:
        ended = (EOFError, OSError, pickle.UnpicklingError)
        with suppress(*ended), cast(IO[bytes], self._process.stdout) as pipe:
            for messages in read_framed(pipe.fileno()):
                self._events.put((self, messages))
        self._events.put((self, [Gone(process_end(self._process.wait()))]))

    def submit(self, jobs: Sequence[Job | None]) -> None:
        self._outbox.put(pickle.dumps(list(jobs)))

    def close(self) -> None:
        self.submit([None])
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_WAIT)

    def kill(self) -> None:
        kill_group(self._process.pid)
        self._process.wait()
        self._mark.kill_bearers()
        self._outbox.put(None)
