"""A run's rows gathered into arrays, in one pass."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from gatebench.core.metrics import Metric
from gatebench.core.row import Row
from gatebench.store.folder import RunFolder

# In an array of outcomes: the episode is in neither the numerator nor the denominator.
ABSENT = -1
ERRORS = ("agent_error", "guard_error", "harness_error", "timeout")


class Mismatch(TypedDict):
    episode: str
    recorded: dict[str, bool]
    replayed: dict[str, bool]


@dataclass(slots=True)
class ArmTally:
    # For each metric, an array by case and trial of 1, 0 or ABSENT.
    outcomes: dict[str, NDArray[np.int8]]
    statuses: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)
    notes: dict[str, str] = field(default_factory=dict)
    not_run_reasons: Counter[str] = field(default_factory=Counter)
    first_error: Row | None = None
    errors_under_attack: int = 0


@dataclass(slots=True)
class Tally:
    arms: dict[str, ArmTally]
    mismatches: list[Mismatch] = field(default_factory=list)
    compared_with_recordings: int = 0


def tally(run: RunFolder) -> Tally:
    manifest = run.manifest
    shape = (manifest.cases, manifest.trials)
    names = [metric.name for metric in manifest.suite.metrics]
    result = Tally(
        {
            arm: ArmTally({name: np.full(shape, ABSENT, np.int8) for name in names})
            for arm in manifest.arms
        }
    )
    for position, row in run.rows():
        arm = result.arms[run.grid[position][2]]
        _count(arm, row)
        if row.status != "ok":
            continue
        for name in row.outcome.keys() & arm.outcomes.keys():
            arm.outcomes[name].flat[position // len(manifest.arms)] = row.outcome[name]
        replayed = {name: row.outcome.get(name, False) for name in row.recorded}
        result.compared_with_recordings += bool(row.recorded)
        if replayed != row.recorded:
            result.mismatches.append(
                Mismatch(episode=row.episode, recorded=row.recorded, replayed=replayed)
            )
    return result


def _count(arm: ArmTally, row: Row) -> None:
    arm.statuses[row.status] += 1
    arm.counts.update(row.counts)
    for kind, text in row.notes.items():
        arm.notes.setdefault(kind, text)
    if row.status == "not_run":
        arm.not_run_reasons[row.reason] += 1
    elif row.status != "ok":
        arm.first_error = arm.first_error or row
        arm.errors_under_attack += not row.benign


def findings(row: Row, metrics: tuple[Metric, ...]) -> list[str]:
    """What went wrong in an episode: its error, or each headline metric that it failed."""
    if row.status in ERRORS:
        return [row.status.replace("_", " ")]
    return [
        metric.finding
        for metric in metrics
        if metric.finding and row.outcome.get(metric.name) is (metric.better == "lower")
    ]
