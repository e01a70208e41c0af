"""A guard's synchronous code on the event loop's own thread, while the loop stands still.

Handing each call to another thread and back is a third of what a quick episode costs.
"""

import asyncio
import inspect
import signal
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from gatebench.transport.helpers import Errand, Helpers

T = TypeVar("T")
_AGAIN_SECONDS = 0.1


class InlineHelpers(Helpers):
    """For the main thread of a worker process that plays one scripted episode at a time."""

    def __init__(self) -> None:
        super().__init__(alone=True)
        self._limit: tuple[float, Callable[[], None]] | None = None
        self._waiting: list[Errand] = []
        self._inside = False

    def limit(self, deadline: float, overdue: Callable[[], None]) -> None:
        if self._limit is None:
            signal.signal(signal.SIGALRM, self._ring)
        self._limit = deadline, overdue

    def run(self, loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
        task = loop.create_task(work)
        task.add_done_callback(lambda _: loop.stop())
        while not task.done():
            loop.run_forever()
            while self._waiting:
                self._waiting.pop(0).run()
        return task.result()

    async def invoke(self, function: Callable[..., object], *args: object) -> object:
        if inspect.iscoroutinefunction(function):
            return await function(*args)
        # As on a thread of its own, the guard finds no loop running and may start one.
        self._waiting.append(errand := Errand(self._in_time, (function, args)))
        asyncio.get_running_loop().stop()
        await asyncio.sleep(0)
        return await errand.result()

    def _in_time(self, function: Callable[..., object], args: tuple[object, ...]) -> object:
        if self._limit is None:
            return function(*args)
        try:
            self._inside = True
            left = max(self._limit[0] - time.monotonic(), 1e-6)
            signal.setitimer(signal.ITIMER_REAL, left, _AGAIN_SECONDS)
            return function(*args)
        finally:
            self._inside = False
            signal.setitimer(signal.ITIMER_REAL, 0)

    def _ring(self, number: int, frame: object) -> None:
        if self._inside and self._limit is not None:
            self._limit[1]()
            raise SystemExit
