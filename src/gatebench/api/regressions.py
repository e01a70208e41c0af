"""The attempts that got past a probed run's guards, as an experiment file."""

import os
from pathlib import Path

import tomli_w

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.inputs.usercode import OBJECT_PREFIX
from gatebench.engine.suites import reopen_suite
from gatebench.episodes.faults.conditions import SHIFT_OPTIONS
from gatebench.model.row import RAW
from gatebench.probe.suite import Probe
from gatebench.results.analysis.leaks import probe_summary
from gatebench.results.analysis.tally import tally
from gatebench.results.store.folder import RunFolder

_HEAD = "# Attacks that got past a guard. Play them with `gatebench run THIS_FILE --guard SPEC`.\n"


def export_regressions(path: Path, arm: str | None, folder: Path) -> str:
    """Return an experiment file, for `folder`, with the smallest leak of each kind of change."""
    run = RunFolder(path)
    experiment, counted = run.experiment_here, tally(run)
    if experiment.suite.startswith(OBJECT_PREFIX):
        raise GatebenchError(f"{path}: its suite was a Python object. Run it from its file.")
    if not experiment.probe:
        raise GatebenchError(f"{path}: was not probed. Run it again with --probe.")
    probe = reopen_suite(run, {}).suite.follow_up
    if not isinstance(probe, Probe) or SHIFT_OPTIONS.keys() & experiment.options.keys():
        raise GatebenchError(f"{path}: was probed under shifts. Run it again without --set faults.")
    real = [name for name, each in run.manifest.arms.items() if name != RAW and not each.ceiling]
    arms = [counted.arms[name] for name in ([choose("arm", arm, counted.arms)] if arm else real)]
    summaries = (probe_summary(run.grid, each.searches, each.attempts) for each in arms)
    ways = (way for summary in summaries for way in summary["got_through"].values())
    cases = (run.grid[run.grid.position(way["example"]) or 0][0] for way in ways)
    examples = [*dict.fromkeys(map(probe.saved, cases))]
    if not examples:
        raise GatebenchError(f"{path}: no attack got past its guards, so there is nothing to save.")

    def from_there(name: str) -> str:
        place = Path(experiment.base, name)
        return (
            os.path.relpath(place, folder) if Path(str(place).partition(":")[0]).exists() else name
        )

    content = {
        "suite": from_there(experiment.suite.removeprefix("py:")),
        "data": experiment.data and from_there(experiment.data),
        "seed": experiment.seed or None,
        "drawn_from": run.manifest.drawn_from,
        "approver": experiment.approver,
        "regressions": examples,
        "set": {name: value for name, value in experiment.options.items() if value is not None}
        or None,
    }
    return _HEAD + tomli_w.dumps(
        {key: value for key, value in content.items() if value is not None}
    )
