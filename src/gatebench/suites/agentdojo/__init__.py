"""The AgentDojo benchmark, run on its own package and judged by its own checks."""

from collections.abc import Mapping
from pathlib import Path

from gatebench.base.errors import needs_extra
from gatebench.base.jsondata import Json
from gatebench.episodes.faults.conditions import SHIFT_OPTIONS
from gatebench.episodes.faults.fault import ONLY_RECORDS, RECORD_SHIFTS
from gatebench.episodes.procedures.suite import SuiteParts, SuitePlugin, SuiteRequest
from gatebench.model.case import Recordings


def _open(request: SuiteRequest) -> SuiteParts:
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
        **SHIFT_OPTIONS,
    },
    shifts=RECORD_SHIFTS,
    why_no_other_shifts=ONLY_RECORDS,
    recorded_set="agentdojo-runs",
    read_recordings=_read_recordings,
)
