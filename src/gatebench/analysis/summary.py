"""Every figure of a run as one value. The JSON report prints it, and the others lay it out."""

from array import array
from collections import defaultdict
from collections.abc import Container, Sequence
from typing import NotRequired, TypedDict

import numpy as np

from gatebench.analysis.budgets import Budget
from gatebench.analysis.clusters import Clusters, Mask
from gatebench.analysis.estimates import Difference, Mean, Rate, pass_hat_k, ratio_difference
from gatebench.analysis.estimates import rate as rate_from
from gatebench.analysis.interruptions import BacktestSummary, is_backtest, summarize_backtest
from gatebench.analysis.leaks import ProbeSummary, probe_summary
from gatebench.analysis.outcomes import (
    Exact,
    Replayed,
    difference_between,
    exact_result,
    per_case,
    rate_of,
)
from gatebench.analysis.slices import by_case, clusters_of, estimate
from gatebench.analysis.sweeps import SweepSummary, summarize_sweeps
from gatebench.analysis.tally import ABSENT, ArmTally, Mismatch, Tally, tally
from gatebench.analysis.views import Analysis, analyse
from gatebench.analysis.warnings import about_the_logs, warnings_about
from gatebench.analysis.worst_case import MarkedParts, PartRates
from gatebench.model.case import Case
from gatebench.model.evidence import ERRORS
from gatebench.model.jsondata import Json
from gatebench.model.metrics import HARM_PROBED, Metric
from gatebench.model.row import RAW
from gatebench.store.folder import RunFolder
from gatebench.store.manifest import INTERVALS, Manifest

FORMAT = 1
PROBED, UNPROBED = "probed", "one attempt, one wording"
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
    # Against raw, for each metric that is true or false.
    exact: NotRequired[dict[str, Exact]]
    # On how many cases it was compared with raw, if none of their outcomes differs.
    identical_on: NotRequired[int]
    probe: NotRequired[ProbeSummary]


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
    # The method of the intervals. Runs that were stored with an earlier one do not say.
    intervals: NotRequired[int]
    # How hard they were tried, in a suite with attacks.
    attacks: NotRequired[str]
    # For a suite that declares views.
    analysis: NotRequired[Analysis]
    backtest: NotRequired[BacktestSummary]
    sweep: NotRequired[SweepSummary]


def summarize(run: RunFolder, budget: Sequence[str] = ()) -> Summary:
    """A `budget` takes the place of the one that the run was given."""
    manifest, counted = run.manifest, tally(run)
    limits = Budget(budget or manifest.experiment.budget, manifest)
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
    if manifest.intervals == INTERVALS:
        summary["intervals"] = INTERVALS
    if attacks := attacks_of(manifest):
        summary["attacks"] = attacks
    marked: MarkedParts = {}
    if is_backtest(run):
        summary["backtest"], marked = summarize_backtest(run, counted)
        summary["warnings"] += about_the_logs(summary["backtest"]["found"])
        for name, parts in marked.items():
            summary["arms"][name]["metrics"] |= {m: rate_from(*parts[m], clusters) for m in parts}
    elif manifest.suite.views:
        summary["analysis"] = analyse(run, counted)
    if manifest.sweeps:
        rates = PartRates(counted, marked, clusters, _has_bounds(manifest))
        ceilings = {name for name, arm in summary["arms"].items() if arm["ceiling"]}
        summary["sweep"] = summarize_sweeps(run, limits, rates, ceilings)
    return summary


def attacks_of(manifest: Manifest) -> str:
    if manifest.experiment.probe:
        return PROBED
    tried = UNPROBED if manifest.agent.kind == "scripted" else "one wording"
    return tried * manifest.suite.has_attacks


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
    replayed = _has_bounds(manifest)
    summary = ArmSummary(
        guards=specs,
        ceiling=manifest.arms[name].ceiling or told_by_oracle,
        episodes=arm.statuses.total(),
        errors=sum(arm.statuses[status] for status in ERRORS),
        not_run=arm.statuses["not_run"],
        missing=arm.missing,
        statuses=dict(sorted(arm.statuses.items())),
        metrics={
            m.name: Replayed(arm, m.name).rate(clusters)
            if replayed and not m.summed
            else estimate(m, by_case(arm.parts(m.name)), clusters)
            for m in metrics
        },
        delta={m.name: _delta(m, arm, raw, clusters, replayed) for m in metrics if name != RAW},
        pass_hat_k=_reliability(arm, metrics, manifest.trials, clusters),
        outcome_counts={
            metric.kind: int((arm.outcomes[metric.name] == 1).sum())
            for metric in metrics
            if metric.kind
        },
        counts=dict(sorted(arm.counts.items())),
        cost=cost,
    )
    if manifest.intervals == INTERVALS and name != RAW:
        summary["exact"] = {
            m.name: exact_result(m, arm.outcomes[m.name], raw.outcomes[m.name])
            for m in metrics
            if not m.summed
        }
        differs = any(each["gained"] + each["lost"] for each in summary["delta"].values())
        differs |= any("bounds" in rate for rate in summary["metrics"].values())
        if not differs and (compared := int((arm.finished & raw.finished).any(axis=1).sum())):
            summary["identical_on"] = compared
    if counted.book:
        summary["probe"] = probe_summary(run.grid, counted.book, arm)
    return summary


def _has_bounds(manifest: Manifest) -> bool:
    return manifest.agent.kind == "replay" and manifest.intervals == INTERVALS


def _delta(
    metric: Metric, arm: ArmTally, raw: ArmTally, clusters: Clusters, replayed: bool
) -> Difference:
    if replayed and not metric.summed:
        return Replayed(arm, metric.name).difference(raw.outcomes[metric.name], clusters)
    if not metric.summed:
        return difference_between(arm.outcomes[metric.name], raw.outcomes[metric.name], clusters)
    paired = arm.finished & raw.finished & (not metric.timed)
    (a, b), (c, d) = arm.parts(metric.name), raw.parts(metric.name)
    sides = (a * paired, b * paired), (c * paired, d * paired)
    return ratio_difference(*sides, clusters, bounded=not metric.is_amount)


def _reliability(
    arm: ArmTally, metrics: Sequence[Metric], trials: int, clusters: Clusters
) -> dict[str, dict[str, Mean]]:
    """pass^k of each headline metric, where to pass is to end on its good side."""
    ks = [k for k in range(1, trials + 1) if k <= _EVERY_K_UP_TO or k == trials or k & (k - 1) == 0]
    result = {}
    # The probe plays one trial, so the published attacks stand in for it.
    names = {"harm" if m == HARM_PROBED else m.name for m in metrics if m.headline}
    for metric in (metric for metric in metrics if metric.name in names):
        values, wanted = arm.outcomes[metric.name], metric.better == "higher"
        good, eligible = per_case(values == int(wanted)), per_case(values != ABSENT)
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

    def rate(arm: ArmTally, metric: str, among: Mask) -> Rate:
        if _has_bounds(run.manifest):
            return Replayed(arm, metric).rate(clusters, among)
        return rate_of(arm.outcomes[metric], clusters, among)

    def rates(members: list[int]) -> dict[str, dict[str, Rate]]:
        among = np.zeros(len(run.cases), dtype=np.bool_)
        among[members] = True
        with_twins = among | _benign_twins(run.cases, members) if "utility" in headline else among
        return {
            name: {
                metric: rate(arm, metric, with_twins if metric in borrowing else among)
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
