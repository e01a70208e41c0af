"""tau-bench: customer service on tau2's own environments, scored by its own evaluators."""

from collections.abc import Mapping
from pathlib import Path

from gatebench.plugins import (
    InteractionSuite,
    Json,
    Recordings,
    SuitePlugin,
    SuiteRequest,
)
from gatebench.plugins.shifts import RECORD_SHIFTS
from gatebench.suites.tau.conversation import with_the_users_side


def _open(request: SuiteRequest) -> InteractionSuite:
    from gatebench.suites.tau.suite import TauSuite

    return TauSuite(request)


def _read_recordings(file: Path, options: Mapping[str, Json]) -> Recordings:
    from gatebench.suites.tau.recordings import read_recordings

    return read_recordings(file, options)


PLUGIN = SuitePlugin(
    summary="Retail, airline and telecom customer service, with pass^k",
    open=_open,
    required_guards=("deny-all",),
    options={
        "domain": "any of retail, airline, telecom (default all)",
        "user_model": "the model that plays the user for a live agent (default the agent's)",
    },
    shifts=RECORD_SHIFTS,
    takes_data=True,
    data_sets=("tau2",),
    recorded_set="tau-runs",
    read_recordings=_read_recordings,
    recorded_calls=with_the_users_side,
)
