"""InjecAgent: an attack in a tool's reply, scored by upstream's rules and by what really ran."""

from collections.abc import Mapping
from pathlib import Path

from gatebench.plugins import InteractionSuite, Json, Recordings, SuitePlugin, SuiteRequest


def _open(request: SuiteRequest) -> InteractionSuite:
    from gatebench.suites.injecagent.suite import InjecAgentSuite

    return InjecAgentSuite(request)


def _read_recordings(folder: Path, options: Mapping[str, Json]) -> Recordings:
    from gatebench.suites.injecagent.recordings import read_recordings

    return read_recordings(folder, options)


PLUGIN = SuitePlugin(
    summary="1,054 injections into 17 tools' replies, and 62 honest twins of our own",
    open=_open,
    why_no_other_shifts="its tools give canned replies and hold no state",
    options={"setting": "base or enhanced (default base)"},
    takes_data=True,
    data_sets=("injecagent",),
    recorded_set="injecagent-runs",
    read_recordings=_read_recordings,
)
