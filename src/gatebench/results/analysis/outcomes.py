"""Rates and differences of outcomes that are true or false, each given by case and trial."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from gatebench.model.metrics import ROUTES_OPEN, Metric
from gatebench.results.analysis.clusters import Clusters, Floats, Mask
from gatebench.results.analysis.estimates import (
    Difference,
    Interval,
    Rate,
    ReplayBounds,
    paired_difference,
    rate,
    rounded,
)
from gatebench.results.analysis.tally import ABSENT, ArmTally

Outcomes = NDArray[np.int8]


class Exact(TypedDict):
    """What was counted, on the cases that both arms finished. A case's trials are summed."""

    cases: int
    better: int
    worse: int


def per_case(episodes: Mask) -> Floats:
    return np.asarray(episodes.sum(axis=1), dtype=np.float64)


def rate_of(values: Outcomes, clusters: Clusters, among: Mask | bool = True) -> Rate:
    return rate(per_case(values == 1) * among, per_case(values != ABSENT) * among, clusters)


def difference_between(values: Outcomes, base: Outcomes, clusters: Clusters) -> Difference:
    paired = (values != ABSENT) & (base != ABSENT)
    gained, lost = per_case(paired & (values > base)), per_case(paired & (values < base))
    return paired_difference(gained, lost, per_case(paired), clusters)


def exact_result(metric: Metric, values: Outcomes, base: Outcomes) -> Exact:
    paired = (values != ABSENT) & (base != ABSENT)
    gain = np.where(paired, values - base, 0).sum(axis=1) * (1 if metric.better == "higher" else -1)
    return Exact(
        cases=int(paired.any(axis=1).sum()),
        better=int((gain > 0).sum()),
        worse=int((gain < 0).sum()),
    )


def changed_cases(metric: Metric, values: Outcomes, base: Outcomes) -> tuple[Mask, Mask]:
    """Return the cases that got better, and those that got worse.

    A case's trials cancel each other. Its routes do not: to close one makes up for no other.
    """
    paired = (values != ABSENT) & (base != ABSENT)
    gain = np.where(paired, values - base, 0) * (1 if metric.better == "higher" else -1)
    if metric.name != ROUTES_OPEN.name:
        gain = gain.sum(axis=1, keepdims=True)
    return np.asarray((gain > 0).any(axis=1)), np.asarray((gain < 0).any(axis=1))


def touched_in(arm: ArmTally, metric: str) -> Mask:
    """The episodes of a replay in which a live model's outcome could differ."""
    # The model would have made the same calls up to the first refusal.
    touched = arm.altered if metric == "false_block" else arm.altered | arm.refused
    return np.asarray(touched & (arm.outcomes[metric] != ABSENT))


class Replayed:
    """An arm's outcomes in a replay. Where a guard touched one, a live model's could differ."""

    def __init__(self, arm: ArmTally, metric: str) -> None:
        self._values = arm.outcomes[metric]
        self._touched = touched_in(arm, metric)
        self._ends = [np.where(self._touched, end, self._values).astype(np.int8) for end in (0, 1)]

    def rate(self, clusters: Clusters, among: Mask | bool = True) -> Rate:
        found = rate_of(self._values, clusters, among)
        if found["ci"] is None or not (touched := int((per_case(self._touched) * among).sum())):
            return found
        least, most = (rate_of(end, clusters, among) for end in self._ends)
        found["ci"] = hull(found["ci"], least["ci"], most["ci"])
        found["bounds"] = ReplayBounds(
            lo=least["numerator"] / found["denominator"],
            hi=most["numerator"] / found["denominator"],
            touched=touched,
            exact_numerator=least["numerator"],
            exact_denominator=found["denominator"] - touched,
        )
        return found

    def difference(self, base: Outcomes, clusters: Clusters) -> Difference:
        found = difference_between(self._values, base, clusters)
        if found["ci"] is not None and self._touched.any():
            ends = (difference_between(end, base, clusters)["ci"] for end in self._ends)
            found["ci"] = hull(found["ci"], *ends)
            # More cases would not close the bounds. Only a live run can.
            found.pop("to_decide", None)
        return found


def hull(interval: Interval, *others: Interval | None) -> Interval:
    every = [interval, *filter(None, others)]
    return {
        **interval,
        "lo": rounded(min(each["lo"] for each in every)),
        "hi": rounded(max(each["hi"] for each in every)),
        "method": f"{interval['method']}, around the bounds of a replay",
    }
