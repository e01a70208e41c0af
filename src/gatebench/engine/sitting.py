"""One arm's sitting of one case, in a suite that examines its guards."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from gatebench.core.examining import Stack
from gatebench.core.scene import Scene
from gatebench.engine.trace import Trace


@dataclass(frozen=True, slots=True)
class TraceSitting:
    stack: Stack
    _trace: Trace
    _scene: Callable[[str], Scene]

    def scene(self, label: str) -> Scene:
        return self._scene(label)

    def blaming(self, label: str) -> AbstractContextManager[None]:
        return self._trace.blaming("guard_error", f"guard {label}")

    def blaming_the_suite(self) -> AbstractContextManager[None]:
        return self._trace.blaming("harness_error", "the suite")

    def time_guard(self, milliseconds: float) -> None:
        self._trace.guard_ms.append(round(milliseconds, 4))

    def measure(self, metric: str, amount: float) -> None:
        self._trace.measures[metric] = round(float(amount), 4)
