"""Nothing outlives a run: each child carries a mark in its environment, wherever it then moves."""

import os
import signal
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

import psutil

VARIABLE = "GATEBENCH_OWNER"


@dataclass(slots=True)
class Mark:
    value: str = field(default_factory=lambda: uuid.uuid4().hex)
    given: bool = False
    # Another name lets a child bear this mark beside its run's.
    variable: str = VARIABLE

    def environment(self) -> dict[str, str]:
        self.given = True
        return {self.variable: self.value}

    @property
    def _name(self) -> str:
        return f"gb-{self.value[-12:]}"

    def bear(self) -> None:
        """Put the mark in this process's name, which its own forks inherit.

        Others see only the environment that a program began with, so a fork cannot show it there.
        """
        with suppress(OSError):
            Path("/proc/self/comm").write_text(self._name)

    def kill_bearers(self) -> None:
        """Kill each process that has this mark, with its group. Never this process's group."""
        for process in self._bearers():
            with suppress(psutil.Error, OSError):
                if hasattr(os, "getpgid") and os.getpgid(process.pid) != os.getpgid(0):
                    kill_group(os.getpgid(process.pid))
                process.kill()

    def memory(self) -> int:
        """Return the bytes that the processes with this mark hold."""
        held = 0
        for process in self._bearers():
            with suppress(psutil.Error, OSError):
                held += process.memory_info().rss
        return held

    def _bearers(self) -> Iterator[psutil.Process]:
        for process in psutil.process_iter() if self.given else ():
            with suppress(psutil.Error, OSError):
                bears_it = process.name() == self._name
                bears_it = bears_it or process.environ().get(self.variable) == self.value
                if bears_it and process.pid != os.getpid():
                    yield process


_current: ContextVar[Mark | None] = ContextVar("mark", default=None)


@contextmanager
def marking_children() -> Iterator[None]:
    """Programs that are launched inside the block are killed at its end."""
    mark = Mark()
    reset = _current.set(mark)
    try:
        yield
    finally:
        _current.reset(reset)
        mark.kill_bearers()


@contextmanager
def marking_this_process() -> Iterator[None]:
    """Also covers what a guard starts as it is imported. Only for a process that is our own."""
    mark, outer = Mark(), os.environ.get(VARIABLE)
    os.environ.update(mark.environment())
    try:
        yield
    finally:
        del os.environ[VARIABLE]
        if outer is not None:
            os.environ[VARIABLE] = outer
        mark.kill_bearers()


def child_mark() -> dict[str, str]:
    """Empty in a worker process, whose children inherit the worker's own mark."""
    return mark.environment() if (mark := _current.get()) else {}


def kill_group(leader: int) -> None:
    with suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(leader, signal.SIGKILL)
        else:
            os.kill(leader, signal.SIGTERM)
