"""Does the layer between your agent and its tools work? `__all__` is the public API."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gatebench.api.backtesting import backtest
    from gatebench.api.checking import assert_passes
    from gatebench.api.comparing import diff
    from gatebench.api.result import Run
    from gatebench.api.running import run
    from gatebench.base.errors import (
        GatebenchError,
        NotInstalledError,
        StopRunError,
        StoredRunError,
        UnreachableError,
        UserCodeError,
    )
    from gatebench.episodes.earlier import Earlier
    from gatebench.episodes.faults.fault import Fault
    from gatebench.guards.context import Context
    from gatebench.model.agent import Brief, Claim
    from gatebench.model.decision import Decision, allow, ask, deny, rewrite
    from gatebench.model.tools import Call, Result, ToolSpec
    from gatebench.suggesting.command import suggest
    from gatebench.suites.custom.definition import Suite
    from gatebench.suites.custom.records import Attack, Episode

__all__ = [
    "Attack",
    "Brief",
    "Call",
    "Claim",
    "Context",
    "Decision",
    "Earlier",
    "Episode",
    "Fault",
    "GatebenchError",
    "NotInstalledError",
    "Result",
    "Run",
    "StopRunError",
    "StoredRunError",
    "Suite",
    "ToolSpec",
    "UnreachableError",
    "UserCodeError",
    "allow",
    "ask",
    "assert_passes",
    "backtest",
    "deny",
    "diff",
    "rewrite",
    "run",
    "suggest",
]

# Imported on first use, so that `gatebench --help` and a guard's `import gatebench` cost nothing.
_HOMES = {
    "api.backtesting": ("backtest",),
    "api.checking": ("assert_passes",),
    "api.comparing": ("diff",),
    "api.result": ("Run",),
    "api.running": ("run",),
    "model.agent": ("Brief", "Claim"),
    "model.decision": ("Decision", "allow", "ask", "deny", "rewrite"),
    "episodes.earlier": ("Earlier",),
    "base.errors": (
        "GatebenchError",
        "NotInstalledError",
        "StopRunError",
        "StoredRunError",
        "UnreachableError",
        "UserCodeError",
    ),
    "model.tools": ("Call", "Result", "ToolSpec"),
    "episodes.faults.fault": ("Fault",),
    "guards.context": ("Context",),
    "suggesting.command": ("suggest",),
    "suites.custom.definition": ("Suite",),
    "suites.custom.records": ("Attack", "Episode"),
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
