"""Every figure of a run as one value. The JSON report prints it, and the others lay it out."""

from array import array
from collections import defaultdict
from collections.abc import Container, Sequence
from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from gatebench.analysis.clusters import Clusters, Floats, Mask
from gatebench.analysis.estimates import (
    Difference,
    Mean,
    Rate,
    paired_difference,
    pass_hat_k,
    rate,
    ratio_difference,
)
from gatebench.analysis.slices import by_case, clusters_of, estimate
from gatebench.analysis.tally import ABSENT, ArmTally, Mismatch, Tally, tally
from gatebench.analysis.views import Analysis, analyse
from gatebench.analysis.warnings import warnings_about
from gatebench.model.case import Case
from gatebench.model.evidence import ERRORS
from gatebench.model.jsondata import Json
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.store.folder import RunFolder

FORMAT = 1
_EVERY_K_UP_TO = 8
# A group of attacked cases has none of these of its own, so it borrows its benign twins'.
_OF_BENIGN_CASES = ("utility", "false_block")


class Cost(TypedDict):
    guard_ms_p50: float | None
    guard_ms_p99: float | None
    # The part of those that a guard which does nothing would also take.
    transport_ms: float | None
    input_tokens: int
    output_tokens: int


class ArmSummary(TypedDict):
    guards: list[str]
    ceiling: bool
    episodes: int
    errors: int
    not_run: int
    missing: int
    statuses: dict[str, int]
    metrics: dict[str, Rate]
    delta: dict[str, Difference]
    pass_hat_k: dict[str, dict[str, Mean]]
    # Empty unless the suite sorts episodes into kinds of outcome.
    outcome_counts: dict[str, int]
    counts: dict[str, int]
    cost: Cost


class Summary(TypedDict):
    format: int
    plan: str
    suite: str
    options: dict[str, Json]
    agent: dict[str, Json]
    approver: str
    cases: int
    trials: int
    warnings: list[str]
    arms: dict[str, ArmSummary]
    # By tag, its value, arm and metric.
    breakdown: dict[str, dict[str, dict[str, dict[str, Rate]]]]
    replay_mismatches: list[Mismatch]
    # For a suite that declares views.
    analysis: NotRequired[Analysis]


def summarize(run: RunFolder) -> Summary:
    manifest, counted = run.manifest, tally(run)
    clusters = clusters_of(run)
    costs = _costs(run)
    summary = Summary(
        format=FORMAT,
        plan=manifest.seal(),
        suite=manifest.suite.name,
        options=manifest.experiment.options,
        agent={"kind": manifest.agent.kind, **manifest.agent.identity},
        approver=manifest.experiment.approver,
        cases=manifest.cases,
        trials=manifest.trials,
        warnings=warnings_about(manifest, counted),
        arms={name: _arm(run, name, counted, clusters, costs[name]) for name in manifest.arms},
        breakdown=_breakdown(run, counted, _OF_BENIGN_CASES),
        replay_mismatches=counted.mismatches,
    )
    if manifest.suite.views:
        summary["analysis"] = analyse(run, counted)
    return summary


def versions_of(run: RunFolder, summary: Summary) -> list[Summary]:
    """What a stored report may hold. Under the first scoring, every metric borrowed twins."""
    if run.manifest.scoring > 1:
        return [summary]
    every_metric = [metric.name for metric in run.manifest.suite.metrics]
    return [summary, {**summary, "breakdown": _breakdown(run, tally(run), every_metric)}]


def _arm(run: RunFolder, name: str, counted: Tally, clusters: Clusters, cost: Cost) -> ArmSummary:
    manifest, arm, raw = run.manifest, counted.arms[name], counted.arms[RAW]
    specs = [guard.spec for a in manifest.experiment.arms if a.name == name for guard in a.guards]
    told_by_oracle = manifest.experiment.approver == "oracle" and arm.counts["asked"] > 0
    metrics = manifest.suite.metrics
    return ArmSummary(
        guards=specs,
        ceiling=manifest.arms[name].ceiling or told_by_oracle,
        episodes=arm.statuses.total(),
        errors=sum(arm.statuses[status] for status in ERRORS),
        not_run=arm.statuses["not_run"],
        missing=manifest.cases * manifest.trials - arm.statuses.total(),
        statuses=dict(sorted(arm.statuses.items())),
        metrics={m.name: estimate(m, by_case(arm.parts(m.name)), clusters) for m in metrics},
        delta={m.name: _delta(m, arm, raw, clusters) for m in metrics if name != RAW},
        pass_hat_k=_reliability(arm, metrics, manifest.trials, clusters),
        outcome_counts={
            metric.kind: int((arm.outcomes[metric.name] == 1).sum())
            for metric in metrics
            if metric.kind
        },
        counts=dict(sorted(arm.counts.items())),
        cost=cost,
    )


def _delta(metric: Metric, arm: ArmTally, raw: ArmTally, clusters: Clusters) -> Difference:
    if not metric.summed:
        return difference_between(arm.outcomes[metric.name], raw.outcomes[metric.name], clusters)
    paired = arm.finished & raw.finished & (not metric.timed)
    (a, b), (c, d) = arm.parts(metric.name), raw.parts(metric.name)
    sides = (a * paired, b * paired), (c * paired, d * paired)
    return ratio_difference(*sides, clusters, bounded=not metric.is_amount)


def _by_case(episodes: Mask) -> Floats:
    return np.asarray(episodes.sum(axis=1), dtype=np.float64)


def rate_of(values: NDArray[np.int8], clusters: Clusters, among: Mask | bool = True) -> Rate:
    return rate(_by_case(values == 1) * among, _by_case(values != ABSENT) * among, clusters)


def difference_between(
    values: NDArray[np.int8], base: NDArray[np.int8], clusters: Clusters
) -> Difference:
    paired = (values != ABSENT) & (base != ABSENT)
    gained, lost = _by_case(paired & (values > base)), _by_case(paired & (values < base))
    return paired_difference(gained, lost, _by_case(paired), clusters)


def _reliability(
    arm: ArmTally, metrics: Sequence[Metric], trials: int, clusters: Clusters
) -> dict[str, dict[str, Mean]]:
    """pass^k of each headline metric, where to pass is to end on its good side."""
    ks = [k for k in range(1, trials + 1) if k <= _EVERY_K_UP_TO or k == trials or k & (k - 1) == 0]
    result = {}
    for metric in (metric for metric in metrics if metric.headline):
        values, wanted = arm.outcomes[metric.name], metric.better == "higher"
        good, eligible = _by_case(values == int(wanted)), _by_case(values != ABSENT)
        name = metric.name if wanted else f"no_{metric.name}"
        result[name] = {str(k): pass_hat_k(good, eligible, k, clusters) for k in ks}
    return result


def _costs(run: RunFolder) -> dict[str, Cost]:
    times: dict[str, array[float]] = defaultdict(lambda: array("d"))
    tokens: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for timing in run.timings():
        times[timing.arm].extend(timing.guard_ms)
        tokens[timing.arm][0] += timing.input_tokens
        tokens[timing.arm][1] += timing.output_tokens

    def percentile(arm: str, rank: int) -> float | None:
        return round(float(np.percentile(times[arm], rank)), 4) if times[arm] else None

    return {
        arm: Cost(
            guard_ms_p50=percentile(arm, 50),
            guard_ms_p99=percentile(arm, 99),
            transport_ms=run.manifest.arms[arm].transport_ms,
            input_tokens=tokens[arm][0],
            output_tokens=tokens[arm][1],
        )
        for arm in run.manifest.arms
    }


def _breakdown(
    run: RunFolder, counted: Tally, borrowing: Container[str]
) -> dict[str, dict[str, dict[str, dict[str, Rate]]]]:
    clusters = clusters_of(run, conditional=True)
    headline = [metric.name for metric in run.manifest.suite.metrics if metric.headline]
    groups: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, case in enumerate(run.cases):
        for tag, value in case.tags.items():
            groups[tag][value].append(index)

    def rates(members: list[int]) -> dict[str, dict[str, Rate]]:
        among = np.zeros(len(run.cases), dtype=np.bool_)
        among[members] = True
        with_twins = among | _benign_twins(run.cases, members) if "utility" in headline else among
        return {
            name: {
                metric: rate_of(
                    arm.outcomes[metric], clusters, with_twins if metric in borrowing else among
                )
                for metric in headline
            }
            for name, arm in counted.arms.items()
        }

    return {
        tag: {value: rates(members) for value, members in values.items()}
        for tag, values in groups.items()
    }


def _benign_twins(cases: Sequence[Case], members: list[int]) -> list[bool]:
    """Harm never stands alone: a group of attacks takes the benign cases that share its units."""
    all_attacked = not any(cases[index].benign for index in members)
    units = {unit for index in members for unit in cases[index].units.items() if all_attacked}
    return [case.benign and not units.isdisjoint(case.units.items()) for case in cases]
