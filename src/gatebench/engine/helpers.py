"""Threads for users' synchronous code, so that a slow or hung guard holds up one episode only."""

import asyncio
import ctypes
import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

_Outcome = tuple[object, BaseException | None]
_Job = tuple[Callable[..., object], tuple[object, ...], "asyncio.Future[_Outcome]"]


def interrupt(thread: threading.Thread) -> None:
    """Raise SystemExit in a thread. This ends a loop in Python, but not a wait in C."""
    if thread.ident is not None and thread.is_alive():
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit)
        )


class _Helper(threading.Thread):
    """A daemon, unlike the threads of an executor, which the interpreter waits for at exit."""

    def __init__(self) -> None:
        super().__init__(name="gatebench-helper", daemon=True)
        self.jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self.start()

    def run(self) -> None:
        while (job := self.jobs.get()) is not None:
            function, args, future = job
            outcome: _Outcome
            try:
                outcome = (function(*args), None)
            except BaseException as error:
                outcome = (None, error)
            with suppress(RuntimeError):  # The loop has closed since this thread was given up.
                future.get_loop().call_soon_threadsafe(_deliver, future, outcome)


def _deliver(future: "asyncio.Future[_Outcome]", outcome: _Outcome) -> None:
    if not future.done():
        future.set_result(outcome)


class Helpers:
    def __init__(self) -> None:
        self._idle: list[_Helper] = []

    async def invoke(self, function: Callable[..., object], *args: object) -> object:
        if inspect.iscoroutinefunction(function):
            return await function(*args)
        value = await self._in_thread(function, args)
        return await value if inspect.isawaitable(value) else value

    async def _in_thread(self, function: Callable[..., object], args: tuple[object, ...]) -> object:
        helper = self._idle.pop() if self._idle else _Helper()
        future: asyncio.Future[_Outcome] = asyncio.get_running_loop().create_future()
        helper.jobs.put((function, args, future))
        try:
            value, error = await future
        except asyncio.CancelledError:
            helper.jobs.put(None)
            interrupt(helper)
            raise
        self._idle.append(helper)
        if error is not None:
            raise error
        return value

    def close(self) -> None:
        while self._idle:
            self._idle.pop().jobs.put(None)
