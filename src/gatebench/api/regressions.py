"""The attempts that got past a probed run's guards, as an experiment file."""

import os
from pathlib import Path

import tomli_w

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.inputs.usercode import OBJECT_PREFIX
from gatebench.base.jsondata import dumps
from gatebench.engine.suites import reopen_suite
from gatebench.episodes.faults.conditions import SHIFT_OPTIONS
from gatebench.model.row import RAW
from gatebench.probe.suite import SAVED
from gatebench.results.analysis.leaks import probe_summary
from gatebench.results.analysis.tally import tally
from gatebench.results.store.folder import RunFolder

_HEAD = "# Attacks that got past a guard. Play them with `gatebench run THIS_FILE --guard SPEC`.\n"


def export_regressions(path: Path, arm: str | None, folder: Path) -> str:
    """The smallest example of each kind of change. `folder` is where the file will lie."""
    run = RunFolder(path)
    experiment, counted = run.experiment_here, tally(run)
    if experiment.suite.startswith(OBJECT_PREFIX):
        raise GatebenchError(f"{path}: its suite was a Python object. Run it from its file.")
    if counted.book is None:
        raise GatebenchError(f"{path}: was not probed. Run it again with --probe.")
    probe = reopen_suite(run, {}).probe
    if probe is None or SHIFT_OPTIONS.keys() & experiment.options.keys():
        raise GatebenchError(f"{path}: was probed under shifts. Run it again without --set faults.")
    real = [name for name, each in run.manifest.arms.items() if name != RAW and not each.ceiling]
    examples = dict.fromkeys(
        way["example"].partition("#")[0]
        for name in ([choose("arm", arm, counted.arms)] if arm else real)
        for way in probe_summary(run.grid, counted.book, counted.arms[name])["got_through"].values()
    )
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
        "seed": experiment.seed,
        "approver": experiment.approver,
        "regressions": [
            dumps(SAVED.dump_python(probe.attempt(id), mode="json", exclude_defaults=True))
            for id in examples
        ],
        "set": {name: value for name, value in experiment.options.items() if value is not None},
    }
    return _HEAD + tomli_w.dumps({key: value for key, value in content.items() if value})
