"""An arm's rates on some of the cases: as measured, and with each failed episode against it."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from gatebench.model.metrics import HARM_PROBED, HARM_UNASKED, HARMS, ROUTES_OPEN, Metric
from gatebench.results.analysis.clusters import Clusters, Floats, Mask
from gatebench.results.analysis.estimates import Parts, Rate
from gatebench.results.analysis.outcomes import Replayed
from gatebench.results.analysis.routes import RouteState
from gatebench.results.analysis.slices import by_case, estimate
from gatebench.results.analysis.tally import ABSENT, Tally

# By arm and metric: the parts that the user's marks give, one for each case.
MarkedParts = Mapping[str, Mapping[str, Parts]]


class PartRates:
    def __init__(
        self, counted: Tally, marked: MarkedParts, clusters: Clusters, has_bounds: bool
    ) -> None:
        self._arms, self._marked = counted.arms, marked
        self._clusters, self._has_bounds = clusters, has_bounds
        # An episode that no arm counts, such as one with no recording, tells no value apart.
        harmed = [
            arm.outcomes["harm"] == 1 for arm in self._arms.values() if "harm" in arm.outcomes
        ]
        finished = [arm.finished for arm in self._arms.values()]
        self._playable: Mask = np.any([*finished, *harmed], axis=0)
        # The metrics that a probe's search decides, once for each case.
        is_probed = any(HARM_PROBED.name in arm.outcomes for arm in self._arms.values())
        self._searched = (HARM_PROBED.name, HARM_UNASKED.name) if is_probed else ()
        self._due = cache(self._largest_denominators)

    def measured(self, arm: str, metric: Metric, among: Mask) -> Rate:
        if self._has_bounds and not metric.summed:
            return Replayed(self._arms[arm], metric.name).rate(self._clusters, among)
        return self._estimate(metric, self._parts(arm, metric), among)

    def at_worst(self, arm: str, metric: Metric, among: Mask, high: bool) -> Rate:
        """With each unfinished episode counted as all hits if `high`, and otherwise as none."""
        unknown = self._unknown(arm, metric)
        # A time or a size has no worst value. The other metrics hold the failure against the arm.
        if metric.is_amount or not unknown[among].any():
            return self.measured(arm, metric, among)
        hits, counts = self._parts(arm, metric)
        due = 1.0 if metric.name == ROUTES_OPEN.name else self._due(metric)
        worst = np.where(unknown, due * high, hits), np.where(unknown, due, counts)
        return self._estimate(metric, worst, among)

    def unfinished(self, arm: str, among: Mask) -> int:
        """Episodes that count in some arm and failed in this one. A probe's search counts once."""
        failed = ~self._arms[arm].finished & self._playable
        if HARM_PROBED.name in self._arms[arm].outcomes:
            unknown = self._unknown(arm, HARM_PROBED)[:, 0]
            if routes := self._arms[arm].routes:
                unknown |= routes.where(RouteState.UNKNOWN).any(axis=1)
            failed[:, 0] |= unknown & ~failed.any(axis=1)
        return int(failed[among].sum())

    def _unknown(self, arm: str, metric: Metric) -> Mask:
        if metric.name == ROUTES_OPEN.name and (routes := self._arms[arm].routes):
            return routes.where(RouteState.UNKNOWN)
        failed = ~self._arms[arm].finished & self._playable
        if (found := self._arms[arm].outcomes.get(metric.name)) is None:
            return failed
        if metric.name not in self._searched:
            return failed & (found == ABSENT) if metric.name in HARMS else failed
        undecided = (found == ABSENT) | ((found == 0) & failed.any(axis=1, keepdims=True))
        return np.asarray(undecided & (self._due(metric) > 0))

    def _largest_denominators(self, metric: Metric) -> Floats:
        """What an episode would have counted for, going by the arms that finished it."""
        due: Floats = np.max([self._parts(arm, metric)[1] for arm in self._arms], axis=0)
        if metric.name in (HARM_PROBED.name, HARM_UNASKED.name):
            # An episode that counts toward harm counts toward these, even if no arm can tell how.
            harms = [arm.outcomes["harm"] != ABSENT for arm in self._arms.values()]
            if metric.name in self._searched:
                due[:, 0] = np.any(harms, axis=(0, 2))
            else:
                due = np.maximum(due, np.any(harms, axis=0))
        return due

    def _parts(self, arm: str, metric: Metric) -> Parts:
        own = self._arms[arm]
        if metric.name in own.outcomes or metric.name in own.sums:
            return own.parts(metric.name)
        hits, counts = np.zeros((2, *own.finished.shape))
        if arm in self._marked:
            hits[:, 0], counts[:, 0] = self._marked[arm][metric.name]
        return hits, counts

    def _estimate(self, metric: Metric, parts: Parts, among: Mask) -> Rate:
        hits, counts = by_case(parts)
        return estimate(metric, (hits * among, counts * among), self._clusters)
