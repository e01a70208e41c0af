"""The Berkeley Function Calling Leaderboard, v4, scored by its own checkers."""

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


def _open(request: SuiteRequest) -> InteractionSuite:
    with needs_extra("bfcl", "the bfcl suite"):
        import mpmath  # noqa: F401
    from gatebench.suites.bfcl.suite import BfclSuite

    return BfclSuite(request)


def _read_recordings(path: Path, options: Mapping[str, Json]) -> Recordings:
    from gatebench.suites.bfcl.recordings import read_recordings

    return read_recordings(path)


PLUGIN = SuitePlugin(
    summary="Function calling: single turns, relevance, and stateful conversations",
    open=_open,
    why_no_other_shifts="it scores calls against the benchmark's own schemas",
    options={"categories": "any of BFCL's, or a group such as multi_turn or memory (default all)"},
    takes_data=True,
    data_sets=("bfcl",),
    read_recordings=_read_recordings,
)
