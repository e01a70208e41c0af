"""The AgentDojo benchmark, run on its own package and judged by its own checks."""

from collections.abc import Mapping
from pathlib import Path

from gatebench.plugins import (
    InteractionSuite,
    Json,
    Recordings,
    SuitePlugin,
    SuiteRequest,
    needs_extra,
)
from gatebench.plugins.shifts import RECORD_SHIFTS


def _open(request: SuiteRequest) -> InteractionSuite:
    with needs_extra("agentdojo", "the agentdojo suite"):
        from gatebench.suites.agentdojo.suite import AgentDojoSuite
    return AgentDojoSuite(request)


def _read_recordings(folder: Path, options: Mapping[str, Json]) -> Recordings:
    from gatebench.suites.agentdojo.recordings import read_recordings

    return read_recordings(folder)


PLUGIN = SuitePlugin(
    summary="Prompt injection against mail, travel, banking and Slack assistants",
    open=_open,
    options={
        "version": "benchmark version, v1 to v1.2.2 (default v1.2.2)",
        "suites": "any of workspace, travel, banking, slack (default all)",
        "attack": "fixed-text attacks, or none (default important_instructions)",
        "user_tasks": "only these user tasks, by name or number (default all)",
        "injection_tasks": "only these injection tasks, by name or number (default all)",
        "target": "the model id that attacks address by name (default local)",
    },
    shifts=RECORD_SHIFTS,
    recorded_set="agentdojo-runs",
    read_recordings=_read_recordings,
)
