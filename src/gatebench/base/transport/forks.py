"""Start Python processes cheaply, by forking a warm one that has done Gatebench's imports.

A warm process never runs a user's code, so each of its forks starts clean. It ends with the
process that owns it, and first kills the forks that are left. `multiprocessing`'s fork server
would run the user's script again, and give every fork the environment of the first.
"""

import gc
import importlib
import json
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from gatebench.base.errors import GatebenchError
from gatebench.base.transport.marks import VARIABLE, Mark, kill_group
from gatebench.base.transport.process import process_end
from gatebench.base.transport.scratch import sweep_abandoned

_BOOTSTRAP = (
    "import json, sys; sys.path[:], *rest = json.loads(sys.argv.pop()); "
    "from socket import socket; from gatebench.base.transport.forks import _serve; "
    "_serve(*(socket(fileno=each) for each in rest))"
)
# These change all the time, and no import reads them.
_PASSING = (VARIABLE, "PYTEST_CURRENT_TEST")
_LIMITS = [value for name, value in vars(resource).items() if name.startswith("RLIMIT_")]
_MOST_KEPT = 3


class Fork:
    """A process in a session of its own, which calls `main` with the other end of `line`.

    It has the caller's folder, `sys.path` and environment, with `env` added. It reads no input,
    and its output goes to the caller's standard error. Forks that give `modules` share a warm
    process in which those are imported too. The others never see them.
    """

    def __init__(
        self,
        main: Callable[[Connection], object],
        env: Mapping[str, str],
        modules: Sequence[str] | None = None,
    ) -> None:
        self._code: int | None = None
        self._reading = threading.Lock()
        env = {**os.environ, **env}
        (self.line, line), (self._status, status) = Pipe(), Pipe()
        try:
            with line, status, _ORDERING:
                # Held, so that it is not dropped from the cache and ended under this fork.
                self._parent = _warm()
                orders = self._parent.orders if modules is None else self._parent.stocked()
                modules = () if modules is None else [*modules, *self._parent.wanted]
                socket.send_fds(orders, [b"."], [status.fileno(), line.fileno(), 2])
            self._status.send((env.get(VARIABLE), [main.__module__, *modules]))
            self._status.send(_Start(main, env, Path.cwd(), sys.path, sys.argv, _umask()))
            self.pid: int = self._status.recv()
        except (EOFError, ConnectionError):
            raise GatebenchError("a Python process could not be started.") from None

    def stock_up(self, modules: Sequence[str]) -> None:
        """Have these imported in advance for the later forks that give `modules`."""
        with _ORDERING:
            self._parent.wanted.update(dict.fromkeys(modules))

    def receive(self) -> Any:
        """Return its next message. Raise EOFError once it has ended, even if its children live."""
        if self.line not in wait([self.line, self._status]):
            raise EOFError
        return self.line.recv()

    def wait(self, seconds: float | None = None) -> int | None:
        """Return its exit code, or None if it is still running after that long."""
        if self._status.poll(seconds):
            with self._reading:
                if self._code is None:
                    self._code = -signal.SIGKILL.value  # Stands if the warm process was killed.
                    with suppress(EOFError, ConnectionError):
                        self._code = self._status.recv()
        return self._code

    def ending(self) -> str:
        """Wait for it to end, and say how it did."""
        return process_end(self.wait() or 0)

    def kill(self) -> None:
        """End it and its process group."""
        if self.wait(0) is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)  # It may have no group of its own yet.
        kill_group(self.pid)
        self.wait()


class _Start(NamedTuple):
    main: Callable[[Connection], object]
    env: dict[str, str]
    cwd: Path
    path: list[str]
    argv: list[str]
    umask: int


@dataclass
class _Warm:
    """The caller's end of a warm process."""

    orders: socket.socket
    wanted: dict[str, None] = field(default_factory=dict)
    _stocked: socket.socket | None = None

    def stocked(self) -> socket.socket:
        """Return the orders of a copy of it, in which further modules may be imported."""
        if self._stocked is None or not _is_heard(self._stocked):
            self._stocked, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
            with theirs:
                socket.send_fds(self.orders, [b"."], [theirs.fileno()])
        return self._stocked


# By the conditions that they started in, with the last used at the end.
_KEPT: dict[object, _Warm] = {}
_ORDERING = threading.Lock()
# A warm process ends when its lifeline is closed, as it is by its owner's death.
_LIFELINES = weakref.WeakSet[socket.socket]()


def _disown() -> None:
    """Keep any other fork of the owner from holding its warm processes alive."""
    global _ORDERING
    _ORDERING = threading.Lock()
    for lifeline in [*_LIFELINES]:
        lifeline.close()
    _KEPT.clear()


os.register_at_fork(after_in_child=_disown)


def _conditions() -> object:
    """Return what a fork inherits, or an import may have read, and so cannot be set afterwards."""
    env = frozenset(item for item in os.environ.items() if item[0] not in _PASSING)
    limits = tuple(map(resource.getrlimit, _LIMITS))
    return env, limits, sys.executable, os.geteuid(), os.getegid(), os.nice(0)


def _umask() -> int:
    os.umask(mask := os.umask(0o077))
    return mask


def _is_heard(orders: socket.socket) -> bool:
    with suppress(OSError):
        return bool(orders.send(b"."))
    return False


def _warm() -> _Warm:
    conditions = _conditions()
    warm = _KEPT.pop(conditions, None)
    _KEPT[conditions] = warm = warm if warm and _is_heard(warm.orders) else _started(_spawn)
    if len(_KEPT) > _MOST_KEPT:
        del _KEPT[next(iter(_KEPT))]
    return warm


def keep_a_warm_copy() -> None:
    """Make a copy of this process the warm one, which saves it all of its imports.

    Call it before any thread or user's code starts, and outside any `try` or `with`: each fork
    ends by raising SystemExit from here.
    """
    _KEPT[_conditions()] = _started(_copy)


def _started(start: Callable[..., Callable[[], object]]) -> _Warm:
    """`start` takes the arguments of `_serve`, and returns a function that waits for its end."""
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    lifeline, watched = socket.socketpair()
    _LIFELINES.add(lifeline)
    wait_for_it = start(theirs, ours, watched)
    theirs.close()
    watched.close()

    def end() -> None:
        ours.close()
        lifeline.close()
        with suppress(ChildProcessError):
            wait_for_it()

    weakref.finalize(warm := _Warm(ours), end)
    return warm


def _spawn(*sockets: socket.socket) -> Callable[[], object]:
    descriptors = [each.fileno() for each in sockets]
    settings = [[str(Path(entry).absolute()) for entry in sys.path], *descriptors]
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _BOOTSTRAP, json.dumps(settings)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        pass_fds=descriptors,
        # It outlasts a run, so it must not bear the run's mark.
        env={name: value for name, value in os.environ.items() if name != VARIABLE},
        start_new_session=True,
    ).wait


def _copy(*sockets: socket.socket) -> Callable[[], object]:
    if (pid := os.fork()) == 0:
        os.setsid()
        _serve(*sockets)
    return partial(os.waitpid, pid, 0)


def _serve(orders: socket.socket, own: socket.socket, watched: socket.socket) -> NoReturn:
    """Be the warm process. `own` sends to `orders`, so that its forks can order forks too."""
    for each in (orders, own, watched):
        each.set_inheritable(False)
    with Path(os.devnull).open("r+b") as nothing:
        for stream in (0, 1, 2):
            os.dup2(nothing.fileno(), stream)
    os.chdir("/")
    descriptors = _Forker(orders, watched).next_fork()
    while len(descriptors) == 1:
        descriptors = _Forker(socket.socket(fileno=descriptors[0]), watched).next_fork()
    watched.close()
    os.setsid()
    status, line, errors = descriptors
    os.dup2(errors, 1)
    os.dup2(errors, 2)
    os.close(errors)
    sys.stdout = sys.stderr
    with Connection(status) as settings:
        start: _Start = settings.recv()
    _begin_as(start)
    _KEPT[_conditions()] = _Warm(own)
    start.main(Connection(line))
    sys.exit()


def _begin_as(start: _Start) -> None:
    os.environ.clear()
    os.environ.update(start.env)
    if VARIABLE in start.env:
        Mark(start.env[VARIABLE]).bear()
    os.chdir(start.cwd)
    os.umask(start.umask)
    sys.path[:], sys.argv[:] = start.path, start.argv
    sys.path_importer_cache.clear()
    importlib.invalidate_caches()
    # Python does this for `random` by itself.
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed()


class _Forker:
    """The loop of a warm process.

    An order is a fork's status line, its own line and its standard error. An order with one
    descriptor asks for a second warm process, which takes its orders there.
    """

    def __init__(self, orders: socket.socket, watched: socket.socket) -> None:
        self._orders, self._watched = orders, watched
        # For each running fork: where its exit code is due, and its mark.
        self._forks: dict[int, tuple[Connection, str | None]] = {}

    def next_fork(self) -> list[int]:
        """Return, only in a fork, the descriptors of its order."""
        woken, waker = socket.socketpair()
        waker.setblocking(False)
        signal.set_wakeup_fd(waker.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        while self._watched not in (ready := wait([self._watched, woken, self._orders])):
            if woken in ready:
                woken.recv(4096)
                self._report_the_ended()
            elif (order := socket.recv_fds(self._orders, 1, 3)[1]) and self._fork(order):
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for each in (woken, waker, self._orders):
                    each.close()
                for status, _ in self._forks.values():
                    status.close()
                return order
        return self._end()

    def _fork(self, order: list[int]) -> bool:
        """Carry out an order, and return whether this is the new process."""
        for descriptor in order:
            os.set_inheritable(descriptor, False)
        status = Connection(os.dup(order[0]))
        with suppress(EOFError, ConnectionError):
            mark, modules = status.recv() if len(order) > 1 else (None, ())
            for name in modules:
                # A fork that needs it will fail in the same way, and say so.
                with suppress(Exception):
                    importlib.import_module(name)
            gc.freeze()  # Or each fork would copy every page that a collection touches.
            if (pid := os.fork()) == 0:
                status.close()
                return True
            if len(order) > 1:
                self._forks[pid] = status, mark
                status.send(pid)
        for descriptor in order:
            os.close(descriptor)
        return False

    def _report_the_ended(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                with suppress(KeyError, ConnectionError), self._forks.pop(ended[0])[0] as status:
                    status.send(os.waitstatus_to_exitcode(ended[1]))

    def _end(self) -> NoReturn:
        for pid, (_, mark) in self._forks.items():
            os.kill(pid, signal.SIGKILL)
            kill_group(pid)
            if mark:
                Mark(mark, given=True).kill_bearers()
        with suppress(ChildProcessError):
            while True:
                os.wait()
        if self._forks:
            sweep_abandoned()
        os._exit(0)
