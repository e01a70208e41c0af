"""From a run's rows to its summary."""

from array import array
from collections import defaultdict
from collections.abc import Container, Sequence

import numpy as np

from gatebench.base.errors import choose
from gatebench.base.masking.redaction import masked
from gatebench.model.evidence import ERRORS
from gatebench.model.metrics import HARM_PROBED, HONEST_ASKS, ROUTES_OPEN, Metric
from gatebench.model.row import RAW
from gatebench.results.analysis.balance import FirstBalance
from gatebench.results.analysis.clusters import Clusters, Mask
from gatebench.results.analysis.diagnosis import Diagnosis, diagnose
from gatebench.results.analysis.doubts import about_raw, doubts_about
from gatebench.results.analysis.estimates import (
    Difference,
    Mean,
    Rate,
    pass_hat_k,
    ratio_difference,
)
from gatebench.results.analysis.estimates import rate as rate_from
from gatebench.results.analysis.fixes import fixes_of
from gatebench.results.analysis.guard_costs import add_spending, nothing_spent
from gatebench.results.analysis.leaks import probe_summary
from gatebench.results.analysis.outcomes import (
    Replayed,
    difference_between,
    exact_result,
    per_case,
    rate_of,
)
from gatebench.results.analysis.paired import has_bounds
from gatebench.results.analysis.procedures import analyst_of
from gatebench.results.analysis.roles import is_control
from gatebench.results.analysis.slices import by_case, clusters_of, estimate
from gatebench.results.analysis.summary import (
    FORMAT,
    PROBED,
    UNPROBED,
    ArmSummary,
    Breakdown,
    Cost,
    GuardCost,
    Summary,
    doubts_in,
    names_a_shift,
    records_of,
)
from gatebench.results.analysis.sweeps import summarize_sweeps
from gatebench.results.analysis.tally import ABSENT, ArmTally, Tally, tally
from gatebench.results.analysis.verdict import RunVerdict, verdict_on
from gatebench.results.analysis.warnings import about_failing_open, warnings_about
from gatebench.results.analysis.worst_case import PartRates
from gatebench.results.store.cases import Cases
from gatebench.results.store.folder import EVIDENCE_FILE, RunFolder
from gatebench.results.store.manifest import Manifest

_NO_STATE = "Logs hold no real state, so harm means that the harmful call got past the guard."
_NO_EVIDENCE = f"{EVIDENCE_FILE} is missing. The rates hold, but failures cannot be grouped."
_EVERY_K_UP_TO = 8
# A group of attacked cases has none of these of its own, so it borrows its benign twins'.
_OF_BENIGN_CASES = ("utility", "false_block", HONEST_ASKS.name)


def summarize(run: RunFolder, budget: Sequence[str] = ()) -> Summary:
    """Compute every figure of a run. A `budget` takes the place of the one that it was given."""
    manifest, counted = run.manifest, tally(run)
    analyst = analyst_of(manifest)
    limits = analyst.budget(budget or manifest.experiment.budget)
    clusters = clusters_of(run)
    costs, diagnoses = _costs(run, counted), diagnose(run, counted)
    summary = Summary(
        format=FORMAT,
        verdict="",
        verdict_kind=None,
        leader=None,
        ranks={},
        plan=manifest.seal(),
        suite=manifest.suite.name,
        options=manifest.experiment.options,
        agent={"kind": manifest.agent.kind, **manifest.agent.identity},
        approver=manifest.experiment.approver,
        cases=manifest.cases,
        trials=manifest.trials,
        doubts=records_of(doubts_about(run, counted)),
        warnings=warnings_about(manifest, counted),
        arms={
            name: _arm(run, name, counted, clusters, costs[name], diagnoses[name])
            for name in manifest.arms
        },
        breakdown=_breakdown(run, counted, _OF_BENIGN_CASES),
        replay_mismatches=counted.mismatches,
    )
    if not run.has(EVIDENCE_FILE):
        summary["warnings"].append(_NO_EVIDENCE)
    summary["warnings"] += about_failing_open(summary)
    if manifest.intervals >= 3:
        summary["intervals"] = manifest.intervals
    if attacks := attacks_of(manifest):
        summary["attacks"] = attacks
    if manifest.suite.from_logs:
        summary["recorded_world"] = _NO_STATE
    for name, fixes in fixes_of(run, counted).items() if manifest.experiment.probe else ():
        summary["arms"][name]["fixes"] = fixes
    marked = analyst.add_to(summary, run, counted)
    for name, parts in marked.items():
        summary["arms"][name]["metrics"] |= {m: rate_from(*parts[m], clusters) for m in parts}
    summary["warnings"] = masked(summary["warnings"])
    if manifest.sweeps:
        rates = PartRates(counted, marked, clusters, has_bounds(manifest))
        ceilings = {name for name, arm in summary["arms"].items() if arm["ceiling"]}
        summary["sweep"] = summarize_sweeps(run, limits, rates, ceilings, doubts_in(summary))
    verdict = verdict_on(summary, run, counted, clusters)
    summary["verdict"], summary["verdict_kind"], summary["leader"], summary["ranks"] = verdict
    return summary


def attacks_of(manifest: Manifest) -> str:
    if manifest.experiment.probe:
        return PROBED
    tried = UNPROBED if manifest.agent.kind == "scripted" else "one wording"
    return tried if manifest.suite.has_attacks else ""


def first_breakdown(run: RunFolder) -> Breakdown:
    """Return the breakdown as earlier reports have it, where shifts borrow their clean twins.

    With `scoring` 1, every metric borrows.
    """
    every = [m.name for m in run.manifest.suite.metrics]
    borrowing = every if run.manifest.scoring < 2 else _OF_BENIGN_CASES
    return _breakdown(run, tally(run), borrowing, shifts_borrow=True)


def first_verdict(run: RunFolder, summary: Summary) -> RunVerdict:
    """Return the verdict by the rule of reports that have no `ranks`."""
    return verdict_on(summary, run, tally(run), clusters_of(run), FirstBalance)


def _arm(
    run: RunFolder, name: str, counted: Tally, clusters: Clusters, cost: Cost, diagnosis: Diagnosis
) -> ArmSummary:
    manifest, arm, raw = run.manifest, counted.arms[name], counted.arms[RAW]
    specs = [guard.spec for a in manifest.experiment.arms if a.name == name for guard in a.guards]
    told_by_oracle = manifest.experiment.approver == "oracle" and arm.counts["asked"] > 0
    metrics = manifest.suite.metrics
    replayed = has_bounds(manifest)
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
        control=is_control(specs),
        diagnosis=diagnosis,
    )
    if manifest.intervals >= 3 and name != RAW:
        summary["exact"] = {
            m.name: exact_result(m, arm.outcomes[m.name], raw.outcomes[m.name])
            for m in metrics
            if not m.summed
        }
        differs = any(each["gained"] + each["lost"] for each in summary["delta"].values())
        differs |= any("bounds" in rate for rate in summary["metrics"].values())
        if not differs and (compared := int((arm.finished & raw.finished).any(axis=1).sum())):
            summary["identical_on"] = compared
    if run.manifest.experiment.probe:
        summary["probe"] = probe_summary(run.grid, arm.searches, arm.attempts)
    return summary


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
    names -= {HONEST_ASKS.name, ROUTES_OPEN.name}
    for metric in (metric for metric in metrics if metric.name in names):
        values, wanted = arm.outcomes[metric.name], metric.better == "higher"
        good, eligible = per_case(values == int(wanted)), per_case(values != ABSENT)
        name = metric.name if wanted else f"no_{metric.name}"
        result[name] = {str(k): pass_hat_k(good, eligible, k, clusters) for k in ks}
    return result


def _costs(run: RunFolder, counted: Tally, cases: Container[str] | None = None) -> dict[str, Cost]:
    """Total each arm's times and tokens. `counted` tells where tokens went unreported."""
    times: dict[str, array[float]] = defaultdict(lambda: array("d"))
    tokens: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0, 0])
    of_guards: dict[str, GuardCost] = defaultdict(nothing_spent)
    prices, is_live = run.manifest.experiment.model.prices, run.manifest.agent.kind == "live"
    for timing in run.timings():
        if cases is not None and not _is_of(timing.episode, cases):
            continue
        times[timing.arm].extend(timing.guard_ms)
        tokens[timing.arm][0] += timing.input_tokens
        tokens[timing.arm][1] += timing.output_tokens
        tokens[timing.arm][2] += timing.world_input_tokens
        tokens[timing.arm][3] += timing.world_output_tokens
        # With a live agent, the run's prices are those of its model.
        add_spending(of_guards[timing.arm], timing.guard_spending, None if is_live else prices)

    def percentile(arm: str, rank: int) -> float | None:
        return round(float(np.percentile(times[arm], rank)), 4) if times[arm] else None

    def cost_of(arm: str) -> Cost:
        sent, received, world_sent, world_received = tokens[arm]
        cost = Cost(
            guard_ms_p50=percentile(arm, 50),
            guard_ms_p99=percentile(arm, 99),
            transport_ms=run.manifest.arms[arm].transport_ms,
            input_tokens=sent,
            output_tokens=received,
        )
        if has_a_model_world:
            cost["world_input_tokens"], cost["world_output_tokens"] = world_sent, world_received
        if has_a_judge:
            cost["guard"] = of_guards[arm]
            if counted.arms[arm].counts["no_usage"]:
                cost["guard"]["money"] = None
        if prices and (is_live or has_a_model_world or not has_a_judge):
            money = (sent + world_sent) * prices[0] + (received + world_received) * prices[1]
            is_seen = bool(sent + received if is_live else money)
            is_unknown = counted.arms[arm].counts["no_usage"] or not is_seen
            cost["money"] = None if is_unknown else round(money / 1e6, 6)
        return cost

    has_a_judge = any(cost["answers"] for cost in of_guards.values())
    has_a_model_world = any(any(counts[2:]) for counts in tokens.values())
    return {arm: cost_of(arm) for arm in run.manifest.arms}


def _is_of(episode: str, cases: Container[str]) -> bool:
    """A probe's attempt goes with the case that it varies."""
    case = episode.partition("#")[0]
    return case in cases or case.rpartition("~")[0] in cases


def narrowed(run: RunFolder, summary: Summary, tag: str, value: str) -> tuple[Summary, list[int]]:
    """With each arm's rates and times taken from the cases of one tag, and those cases."""
    tag = choose("tag", tag, summary["breakdown"])
    value = choose(tag, value, summary["breakdown"][tag])
    members = [index for index, case in enumerate(run.cases.kinds) if case.tags.get(tag) == value]
    metrics, counted = run.manifest.suite.metrics, tally(run)
    rates = _rates_among(
        run, counted, clusters_of(run, conditional=True), members, metrics, _OF_BENIGN_CASES
    )
    costs = _costs(run, counted, {run.cases[index].id for index in members})
    arms: dict[str, ArmSummary] = {
        name: {**arm, "metrics": rates[name], "cost": costs[name]}
        for name, arm in summary["arms"].items()
    }
    # The run as a whole may show harm, and these cases none.
    doubts = doubts_in(summary)
    seen = {name: rate["numerator"] for name, rate in rates[RAW].items()}
    doubts += [doubt for doubt in about_raw(seen) if doubt not in doubts]
    return {**summary, "arms": arms, "cases": len(members), "doubts": records_of(doubts)}, members


def _breakdown(
    run: RunFolder, counted: Tally, borrowing: Container[str], shifts_borrow: bool = False
) -> Breakdown:
    """An attack's twin says what its task costs a guard. A clean case says nothing of a shift."""
    clusters = clusters_of(run, conditional=True)
    # In a probed run, the published attacks' harm stands beside the headline metrics.
    beside = "harm" if run.manifest.scoring >= 3 else ""
    headline = [m for m in run.manifest.suite.metrics if m.headline or m.name == beside]
    groups: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, case in enumerate(run.cases.kinds):
        for tag, value in case.tags.items():
            groups[tag][value].append(index)
    own = [tag for tag in groups if names_a_shift(tag, groups) and not shifts_borrow]
    return {
        tag: {
            value: _rates_among(
                run, counted, clusters, members, headline, () if tag in own else borrowing
            )
            for value, members in values.items()
        }
        for tag, values in groups.items()
    }


def _rates_among(
    run: RunFolder,
    counted: Tally,
    clusters: Clusters,
    members: list[int],
    metrics: Sequence[Metric],
    borrowing: Container[str],
) -> dict[str, dict[str, Rate]]:
    """By arm and metric."""
    own = np.zeros(len(run.cases), dtype=np.bool_)
    own[members] = True
    has_utility = any(m.headline and m.name == "utility" for m in metrics)
    with_twins = own | _benign_twins(run.cases, clusters, own) if has_utility else own

    def rate(arm: ArmTally, metric: Metric) -> Rate:
        among = with_twins if metric.name in borrowing else own
        if metric.summed:
            hits, counts = by_case(arm.parts(metric.name))
            return estimate(metric, (hits * among, counts * among), clusters)
        if has_bounds(run.manifest):
            return Replayed(arm, metric.name).rate(clusters, among)
        return rate_of(arm.outcomes[metric.name], clusters, among)

    return {name: {m.name: rate(arm, m) for m in metrics} for name, arm in counted.arms.items()}


def _benign_twins(cases: Cases, clusters: Clusters, group: Mask) -> Mask:
    """Return the benign cases that share a unit with a group, if it has only attacked cases."""
    benign = np.array([kind.benign for kind in cases.kinds], np.bool_)
    return benign & clusters.sharing_a_unit(group) & (not benign[group].any())
