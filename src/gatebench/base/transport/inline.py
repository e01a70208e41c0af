"""A guard's synchronous code on the event loop's own thread, while the loop stands still.

Handing each call to another thread and back is a third of what a quick episode costs.
"""

import asyncio
import inspect
import math
import signal
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar, cast

from gatebench.base.transport.helpers import Helpers

T = TypeVar("T")
_AGAIN_SECONDS, _TO_NOTICE = 0.1, 0.002


class InlineHelpers(Helpers):
    """For the main thread of a worker process that plays one scripted episode at a time."""

    def __init__(self) -> None:
        super().__init__(alone=True)
        self._overdue: Callable[[], None] | None = None
        self._deadline = math.inf
        self._inside = False

    def limit(self, deadline: float, overdue: Callable[[], None]) -> None:
        if self._overdue is None:
            signal.signal(signal.SIGALRM, self._ring)
        self._overdue, self._deadline = overdue, deadline
        signal.setitimer(signal.ITIMER_REAL, max(deadline - time.monotonic(), 1e-6), _AGAIN_SECONDS)

    def run(self, loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
        try:
            return loop.run_until_complete(work)
        finally:
            if self._overdue is not None:
                signal.setitimer(signal.ITIMER_REAL, 0)

    async def invoke(self, function: Callable[..., object], *args: object) -> object:
        if inspect.iscoroutinefunction(function):
            return await function(*args)
        if time.monotonic() > self._deadline:
            await asyncio.sleep(_TO_NOTICE)  # Only the loop can end an episode that is overdue.
        # As on a thread of its own, the guard finds no loop running and may start one.
        loop, task = asyncio.get_running_loop(), cast("asyncio.Task[Any]", asyncio.current_task())
        asyncio._leave_task(loop, task)
        asyncio._set_running_loop(None)
        try:
            try:
                self._inside = True
                value = function(*args)
            finally:
                self._inside = False
        finally:
            asyncio._set_running_loop(loop)
            asyncio._enter_task(loop, task)
        return await value if inspect.isawaitable(value) else value

    def _ring(self, number: int, frame: object) -> None:
        if self._inside and self._overdue is not None:
            self._overdue()
            raise SystemExit
