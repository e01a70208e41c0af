"""From samples to percentiles, throughput and overhead."""

import math
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from gatebench.nil.load.driver import Samples
from gatebench.results.analysis.clusters import Floats
from gatebench.results.analysis.estimates import Estimate, mean_of

PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "p99.9": 99.9}


class Measured(TypedDict):
    writes: int
    failed: int
    dropped_iterations: int
    # Writes that succeeded, for each second.
    throughput: float
    # None where the write at that rank failed or was dropped, and so never got its answer.
    latency_ms: dict[str, float | None]
    # How late the driver sent the writes. The latency includes it.
    driver_lag_ms: dict[str, float | None]


def waits(runs: Sequence[Samples]) -> Floats:
    """Sort the latencies, failed writes included, or an overloaded server would look fast."""
    parts = [np.where(run.ends == "ok", run.ms, np.inf) for run in runs]
    return np.sort(np.concatenate([*parts, np.full(sum(run.dropped for run in runs), np.inf)]))


def percentile(ordered: Floats, rank: float) -> float | None:
    """Return a percentile by nearest rank, so that it is a time that a write really took."""
    if not len(ordered):
        return None
    value = float(ordered[max(math.ceil(round(len(ordered) * rank / 100, 9)), 1) - 1])
    return round(value, 3) if math.isfinite(value) else None


def measured(runs: Sequence[Samples], seconds: float) -> Measured:
    ordered = waits(runs)
    succeeded, writes = int(np.isfinite(ordered).sum()), sum(len(run.ms) for run in runs)
    spans = [
        max(seconds, (run.started + run.ms / 1000).max() - run.started.min())
        if len(run.ms)
        else seconds
        for run in runs
    ]
    lag = np.sort(np.concatenate([run.lag_ms for run in runs]))
    return Measured(
        writes=writes,
        failed=writes - succeeded,
        dropped_iterations=sum(run.dropped for run in runs),
        throughput=round(succeeded / float(sum(spans)), 2),
        latency_ms={name: percentile(ordered, rank) for name, rank in PERCENTILES.items()},
        driver_lag_ms={name: percentile(lag, PERCENTILES[name]) for name in ("p50", "p99")},
    )


def overhead(direct: Sequence[Samples], gated: Sequence[Samples]) -> dict[str, Estimate | None]:
    """Estimate the gate's cost over pairs of runs, since a run's writes are not independent."""
    found: dict[str, Estimate | None] = {}
    for name in ("p50", "p99"):
        pairs = [
            [percentile(waits([run]), PERCENTILES[name]) for run in pair]
            for pair in zip(direct, gated, strict=True)
        ]
        times = np.array(pairs, float)
        found[name] = (
            None if np.isnan(times).any() else mean_of(times[:, 1] - times[:, 0], "repeat")
        )
    return found
