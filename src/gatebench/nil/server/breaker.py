"""A circuit breaker: while the backend keeps failing, callers are told so at once."""

import sqlite3
import time

from gatebench.model.layer import Layer
from gatebench.model.tools import Call, Result, Tools
from gatebench.nil.binding import NotSentError, UnknownOutcomeError

FAILURES_TO_OPEN = 5
OPEN = "the circuit breaker is open"


class CircuitBreaker(Layer):
    """Refuses calls while the backend fails. After each pause it tries one again."""

    def __init__(self, inner: Tools, pause: float) -> None:
        super().__init__(inner)
        self._pause = pause
        self._failures = 0
        self._next_trial = 0.0

    async def call(self, call: Call) -> Result:
        if self._failures >= FAILURES_TO_OPEN:
            if time.monotonic() < self._next_trial:
                raise NotSentError(OPEN)
            self._next_trial = time.monotonic() + self._pause
        try:
            result = await self.inner.call(call)
        except (NotSentError, UnknownOutcomeError, sqlite3.Error):
            self._failures += 1
            if self._failures == FAILURES_TO_OPEN:
                self._next_trial = time.monotonic() + self._pause
            raise
        self._failures = 0
        return result
