"""Threads for users' synchronous code, so that a slow or hung guard holds up one episode only."""

import asyncio
import ctypes
import inspect
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from queue import SimpleQueue
from typing import Any, TypeVar

# Most guards answer within this. Waiting for them costs half as much as a turn of the event loop.
_BRIEF_WAIT = 0.002
T = TypeVar("T")


def interrupt(thread: threading.Thread) -> None:
    """Raise SystemExit in a thread. This ends a loop in Python, but not a wait in C.

    No pool library ends a thread, and a guard that spins in the user's own process must end.
    """
    if thread.ident is not None and thread.is_alive():
        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread.ident), ctypes.py_object(SystemExit)
        )


class _Errand:
    """One call, made on any thread and awaited on the event loop's."""

    def __init__(self, function: Callable[..., object], args: tuple[object, ...]) -> None:
        self._call = function, args
        self._outcome: tuple[object, BaseException | None] | None = None
        self.running = threading.Lock()
        self.running.acquire()
        self._waiter: asyncio.Future[None] | None = None

    def run(self) -> None:
        try:
            self._outcome = self._call[0](*self._call[1]), None
        except BaseException as error:
            self._outcome = None, error
        self.running.release()
        if (waiter := self._waiter) is not None:
            with suppress(RuntimeError):  # The loop has closed since this thread was given up.
                waiter.get_loop().call_soon_threadsafe(_wake, waiter)

    async def wait(self) -> None:
        self._waiter = asyncio.get_running_loop().create_future()
        if self._outcome is None:
            await self._waiter

    async def result(self) -> object:
        value, error = self._outcome or (None, None)
        if error is not None:
            raise error
        return await value if inspect.isawaitable(value) else value


def _wake(waiter: "asyncio.Future[None]") -> None:
    if not waiter.done():
        waiter.set_result(None)


class HelperThread(threading.Thread):
    """A daemon, unlike the threads of an executor, which the interpreter waits for at exit."""

    def __init__(self) -> None:
        super().__init__(name="gatebench-helper", daemon=True)
        self.errands: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self.start()

    def run(self) -> None:
        while (errand := self.errands.get()) is not None:
            errand()

    def submit(self, function: Callable[..., T], *args: object) -> Future[T]:
        def errand() -> None:
            try:
                future.set_result(context.run(function, *args))
            except BaseException as error:
                future.set_exception(error)

        future, context = Future[T](), copy_context()
        # An errand cannot be called back, so nobody may cancel its future.
        future.set_running_or_notify_cancel()
        self.errands.put(errand)
        return future


class Helpers:
    def __init__(self, alone: bool = False) -> None:
        """`alone`: one episode is under way at a time, so a brief wait holds up no other."""
        self._idle: list[HelperThread] = []
        self._wait = _BRIEF_WAIT if alone else 0

    def limit(self, deadline: float, overdue: Callable[[], None]) -> None:
        """An episode's time limit. Threads need none, since the event loop stays free to act."""

    def run(self, loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
        return loop.run_until_complete(work)

    async def invoke(self, function: Callable[..., object], *args: object) -> object:
        if inspect.iscoroutinefunction(function):
            return await function(*args)
        helper, errand = self._idle.pop() if self._idle else HelperThread(), _Errand(function, args)
        helper.errands.put(errand.run)
        try:
            if not errand.running.acquire(timeout=self._wait):
                await errand.wait()
        except asyncio.CancelledError:
            helper.errands.put(None)
            interrupt(helper)
            raise
        self._idle.append(helper)
        return await errand.result()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().errands.put(None)
