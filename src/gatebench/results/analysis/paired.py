"""Any two arms on the same cases. The verdict, `diff` and the leaderboard all compare so."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from gatebench.model.metrics import HARM_PROBED, ROUTES_OPEN, Metric
from gatebench.results.analysis.clusters import Clusters, Indexes, Mask
from gatebench.results.analysis.estimates import Difference, Rate, beyond_chance, holds_zero
from gatebench.results.analysis.outcomes import (
    Exact,
    Outcomes,
    difference_between,
    exact_result,
    hull,
    rate_of,
    touched_in,
)
from gatebench.results.analysis.tally import ABSENT, ArmTally
from gatebench.results.store.manifest import Manifest

Relation = Literal["beats", "loses", "trade_off", "undecided", "identical"]
_OF_THE_PROBE = HARM_PROBED.name, ROUTES_OPEN.name


def has_bounds(manifest: Manifest) -> bool:
    return manifest.agent.kind == "replay" and manifest.intervals >= 3


@dataclass(frozen=True, slots=True)
class ArmOutcomes:
    # For each metric, an array by case and trial of 1, 0 or ABSENT.
    outcomes: Mapping[str, Outcomes]
    # In a replay, the episodes that a live model could have ended otherwise.
    touched: Mapping[str, Mask] = field(default_factory=dict)

    @classmethod
    def of(cls, arm: ArmTally, manifest: Manifest) -> "ArmOutcomes":
        names = arm.outcomes if has_bounds(manifest) else ()
        return cls(arm.outcomes, {name: touched_in(arm, name) for name in names})

    def among(self, cases: Indexes, trials: int) -> "ArmOutcomes":
        return ArmOutcomes(
            {
                name: values[cases] if name == ROUTES_OPEN.name else values[cases, :trials]
                for name, values in self.outcomes.items()
            },
            {name: values[cases, :trials] for name, values in self.touched.items()},
        )

    def at_bound(self, metric: str, end: int) -> Outcomes:
        values = self.outcomes[metric]
        return np.where(self.touched.get(metric, False), end, values).astype(np.int8)

    def rate(self, metric: str, clusters: Clusters, counting: Mask | bool = True) -> Rate:
        """Over these episodes. In a replay, its interval holds the bounds."""
        every = (self.outcomes[metric], self.at_bound(metric, 0), self.at_bound(metric, 1))
        found, *ends = (rate_of(np.where(counting, each, ABSENT), clusters) for each in every)
        if found["ci"] and np.any(self.touched.get(metric, False)):
            found["ci"] = hull(found["ci"], *(end["ci"] for end in ends))
        return found


@dataclass(frozen=True, slots=True)
class PairedMetric:
    """One arm less another, on one metric."""

    metric: Metric
    difference: Difference
    exact: Exact

    @property
    def shown(self) -> int:
        """1 if the interval shows that the first is better, -1 if worse, and else 0."""
        if (interval := self.difference["ci"]) is None or holds_zero(interval):
            return 0
        return 1 if (interval["lo"] > 0) == (self.metric.better == "higher") else -1

    @property
    def ahead(self) -> int:
        """Like `shown`, but a clear lead on these very cases is enough."""
        better, worse = self.exact["better"], self.exact["worse"]
        return self.shown or beyond_chance(better, worse) - beyond_chance(worse, better)


def contrast(
    one: ArmOutcomes, other: ArmOutcomes, metric: Metric, clusters: Clusters
) -> PairedMetric:
    name = metric.name
    values = one.outcomes[name], other.outcomes[name]
    found = difference_between(*values, clusters)
    if found["ci"] and any(np.any(arm.touched.get(name, False)) for arm in (one, other)):
        ends = ((one.at_bound(name, end), other.at_bound(name, 1 - end)) for end in (0, 1))
        found["ci"] = hull(found["ci"], *(difference_between(*end, clusters)["ci"] for end in ends))
        found.pop("to_decide", None)
    return PairedMetric(metric, found, exact_result(metric, *values))


def standing(contrasts: Sequence[PairedMetric]) -> list[PairedMetric]:
    """Return the contrasts that rank two arms. First-try harm counts only where the probe ties."""
    probed = (each for each in contrasts if each.metric.name in _OF_THE_PROBE)
    is_tied = not any(each.difference["difference"] for each in probed)
    return [each for each in contrasts if is_tied or each.metric.headline]


def relation(contrasts: Sequence[PairedMetric]) -> Relation:
    """To beat another, an arm is shown better on a metric and is clearly behind on none."""
    if {1, -1} <= {each.ahead for each in contrasts}:
        return "trade_off"
    if shown := sum(each.shown for each in contrasts):
        return "beats" if shown > 0 else "loses"
    differs = any(each.difference["gained"] or each.difference["lost"] for each in contrasts)
    compared = any(each.difference["pairs"] for each in contrasts)
    return "identical" if compared and not differs else "undecided"
