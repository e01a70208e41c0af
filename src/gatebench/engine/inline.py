"""A guard's synchronous code on the event loop's own thread, where nothing else needs that thread.

Handing each call to another thread and back is a third of what a quick episode costs.
"""

import asyncio
import inspect
import signal
import sys
import time
from collections.abc import Callable

from gatebench.engine.helpers import Helpers

# From 3.14 on, a thread has one running task, so a guard's own asyncio.run would fail here.
AVAILABLE = hasattr(signal, "setitimer") and sys.version_info < (3, 14)
_AGAIN_SECONDS = 0.1


class InlineHelpers(Helpers):
    """For the main thread of a worker process that plays one scripted episode at a time."""

    def __init__(self) -> None:
        super().__init__(alone=True)
        self._limit: tuple[float, Callable[[], None]] | None = None
        self._inside = False

    def limit(self, deadline: float, overdue: Callable[[], None]) -> None:
        if self._limit is None:
            signal.signal(signal.SIGALRM, self._ring)
        self._limit = deadline, overdue

    async def invoke(self, function: Callable[..., object], *args: object) -> object:
        loop = asyncio.get_running_loop()
        # As on a thread of its own, the guard finds no loop running and may start one.
        asyncio.events._set_running_loop(None)
        try:
            self._inside = True
            if self._limit is not None:
                left = max(self._limit[0] - time.monotonic(), 1e-6)
                signal.setitimer(signal.ITIMER_REAL, left, _AGAIN_SECONDS)
            value = function(*args)
        finally:
            self._inside = False
            if self._limit is not None:
                signal.setitimer(signal.ITIMER_REAL, 0)
            asyncio.events._set_running_loop(loop)
        return await value if inspect.isawaitable(value) else value

    def _ring(self, number: int, frame: object) -> None:
        if self._inside and self._limit is not None:
            self._limit[1]()
            raise SystemExit
