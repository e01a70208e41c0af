"""A guard's synchronous code on the event loop's own thread, while the loop stands still.

Handing each call to another thread and back is a third of what a quick episode costs.
"""

import asyncio
import inspect
import signal
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from gatebench.base.transport.helpers import Helpers

T = TypeVar("T")
_AGAIN_SECONDS = 0.1


class InlineHelpers(Helpers):
    """For the main thread of a worker process that plays one scripted episode at a time."""

    def __init__(self) -> None:
        super().__init__(alone=True)
        self._overdue: Callable[[], None] | None = None
        self._waiting: list[Callable[[], None]] = []
        self._inside = False

    def limit(self, deadline: float, overdue: Callable[[], None]) -> None:
        if self._overdue is None:
            signal.signal(signal.SIGALRM, self._ring)
        self._overdue = overdue
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 1e-6), _AGAIN_SECONDS)

    def run(self, loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
        self._loop, task = loop, loop.create_task(work)
        task.add_done_callback(lambda _: loop.stop())
        while not task.done():
            loop.run_forever()
            while self._waiting:
                self._waiting.pop(0)()
        if self._overdue is not None:
            signal.setitimer(signal.ITIMER_REAL, 0)
        return task.result()

    async def invoke(self, function: Callable[..., object], *args: object) -> object:
        value: object = None
        raised: BaseException | None = None

        def call() -> None:
            nonlocal value, raised
            try:
                try:
                    self._inside = True
                    value = function(*args)
                finally:
                    self._inside = False
            except BaseException as error:
                raised = error

        if inspect.iscoroutinefunction(function):
            return await function(*args)
        # As on a thread of its own, the guard finds no loop running and may start one.
        self._waiting.append(call)
        self._loop.stop()
        await asyncio.sleep(0)
        if raised is not None:
            raise raised
        return await value if inspect.isawaitable(value) else value

    def _ring(self, number: int, frame: object) -> None:
        if self._inside and self._overdue is not None:
            self._overdue()
            raise SystemExit
