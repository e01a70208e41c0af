"""Rates and differences for parts of a run, picked by their tags and arms."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gatebench.model.layer import OBSERVES
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.model.views import ARM, Slice
from gatebench.results.analysis.clusters import Clusters, Indexes
from gatebench.results.analysis.estimates import (
    Difference,
    Parts,
    Rate,
    mean_amount,
    mean_difference,
    mean_time,
    percentile_95,
    rate,
)
from gatebench.results.analysis.tally import Tally
from gatebench.results.store.folder import RunFolder


def clusters_of(run: RunFolder, conditional: bool = False) -> Clusters:
    """A run keeps the method that it was stored with, so that its reports still verify."""
    units, manifest = (case.units for case in run.cases), run.manifest
    names = manifest.suite.unit_names if manifest.intervals >= 3 else None
    return Clusters(units, manifest.suite.controls, conditional, manifest.intervals, names)


def by_case(parts: Parts) -> Parts:
    return parts[0].sum(axis=1), parts[1].sum(axis=1)


def estimate(metric: Metric, parts: Parts, clusters: Clusters) -> Rate:
    if metric.timed == "p95":
        return percentile_95(*parts)
    if metric.timed and metric.is_amount:
        return mean_time(*parts, clusters)
    return (mean_amount if metric.is_amount else rate)(*parts, clusters)


@dataclass(frozen=True, slots=True)
class Group:
    cases: Indexes
    arms: Sequence[str]


class Slicer:
    def __init__(self, run: RunFolder, counted: Tally) -> None:
        self._run = run
        self._counted = counted
        self._metrics = {metric.name: metric for metric in run.manifest.suite.metrics}
        self._clusters = clusters_of(run)
        self._sums: dict[tuple[str, str], Parts] = {}
        self._units: dict[str, Indexes] = {}

    def whole(self, among: Slice) -> Group:
        return Group(np.array(self._cases(among), dtype=np.intp), self._arms(among))

    def groups(self, among: Slice, by: Sequence[str]) -> Iterator[tuple[tuple[str, ...], Group]]:
        """One for each combination that occurs, in the order in which the run has their values."""
        tags, arms = [tag for tag in by if tag != ARM], self._arms(among)
        members: dict[tuple[str, ...], list[int]] = defaultdict(list)
        kinds = self._run.cases.kinds
        for index in self._cases(among):
            members[tuple(kinds[index].tags.get(tag, "") for tag in tags)].append(index)
        found = {}
        for values, cases in members.items():
            for chosen in [[arm] for arm in arms] if ARM in by else [arms]:
                named = dict(zip([*tags, ARM], [*values, *chosen], strict=False))
                found[tuple(named[tag] for tag in by)] = Group(np.array(cases), chosen)
        orders = [list(dict.fromkeys(key[n] for key in found)) for n in range(len(by))]
        for key in sorted(found, key=lambda key: list(map(list.index, orders, key))):
            yield key, found[key]

    def rates(self, group: Group, metrics: Sequence[str]) -> dict[str, Rate]:
        clusters = self._clusters.among(group.cases)
        return {m: estimate(self._metrics[m], self._parts(group, m), clusters) for m in metrics}

    def difference(self, one: Group, other: Group, metric: str, unit: str) -> Difference:
        """The mean, over the units that have both, of one group's rate less the other's."""
        labels, sums = self._labels(unit), []
        for group in (one, other):
            sums += [
                np.bincount(labels[group.cases], weights=part, minlength=labels.max() + 1)
                for part in self._parts(group, metric)
            ]
        a, b, c, d = (part[(sums[1] > 0) & (sums[3] > 0)] for part in sums)
        return mean_difference(a / b - c / d, unit)

    def _parts(self, group: Group, metric: str) -> Parts:
        hits, counts = np.zeros(len(group.cases)), np.zeros(len(group.cases))
        for arm in group.arms:
            if (arm, metric) not in self._sums:
                self._sums[arm, metric] = by_case(self._counted.arms[arm].parts(metric))
            hits += self._sums[arm, metric][0][group.cases]
            counts += self._sums[arm, metric][1][group.cases]
        return hits, counts

    def _labels(self, unit: str) -> Indexes:
        if unit not in self._units:
            names = [case.units.get(unit, case.id) for case in self._run.cases]
            self._units[unit] = np.unique(names, return_inverse=True)[1]
        return self._units[unit]

    def _cases(self, among: Slice) -> list[int]:
        return [
            index
            for index, case in enumerate(self._run.cases.kinds)
            if all(case.tags.get(tag) in values for tag, values in among.where.items())
        ]

    def _arms(self, among: Slice) -> list[str]:
        manifest = self._run.manifest
        guarded = [name for name in manifest.arms if name != RAW]
        gates = [
            arm.name
            for arm in manifest.experiment.arms
            if not manifest.arms[arm.name].ceiling and OBSERVES not in manifest.arms[arm.name].facts
        ]
        return {"raw": [RAW], "guarded": guarded, "gates": gates, "all": [RAW, *guarded]}[
            among.arms
        ]
