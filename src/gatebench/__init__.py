"""Does the layer between your agent and its tools work? `__all__` is the public API."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gatebench.api.result import Run
    from gatebench.api.running import run
    from gatebench.core.agent import Claim
    from gatebench.core.decision import Decision, allow, ask, deny, rewrite
    from gatebench.core.errors import GatebenchError
    from gatebench.core.tools import Call, Result, ToolSpec
    from gatebench.guards.context import Context

__all__ = [
    "Call",
    "Claim",
    "Context",
    "Decision",
    "GatebenchError",
    "Result",
    "Run",
    "ToolSpec",
    "allow",
    "ask",
    "deny",
    "rewrite",
    "run",
]

# Imported on first use, so that `gatebench --help` and a guard's `import gatebench` cost nothing.
_HOMES = {
    "api.result": ("Run",),
    "api.running": ("run",),
    "core.agent": ("Claim",),
    "core.decision": ("Decision", "allow", "ask", "deny", "rewrite"),
    "core.errors": ("GatebenchError",),
    "core.tools": ("Call", "Result", "ToolSpec"),
    "guards.context": ("Context",),
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = value = getattr(importlib.import_module(f"gatebench.{home}"), name)
            return value
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("gatebench")
    raise AttributeError(f"module 'gatebench' has no attribute '{name}'")


def __dir__() -> list[str]:
    return list(__all__)
