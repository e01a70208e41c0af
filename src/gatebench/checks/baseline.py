"""A run against an earlier one on the same cases, pair by pair."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gatebench.analysis.clusters import Clusters
from gatebench.analysis.estimates import beyond_chance
from gatebench.analysis.interruptions import is_backtest
from gatebench.analysis.outcomes import difference_between
from gatebench.analysis.tally import ABSENT, tally
from gatebench.checks.finding import Finding, Status
from gatebench.checks.interruptions import compare_calls
from gatebench.model.errors import GatebenchError
from gatebench.model.jsondata import Json, differences
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.model.text import count_of
from gatebench.report.cells import signed
from gatebench.store.folder import RunFolder
from gatebench.store.manifest import fingerprint


def compare(run: RunFolder, baseline: RunFolder, any_case: bool) -> Iterator[Finding]:
    """With `any_case`, one case that got worse is a breach. Else it takes a significant change."""
    if not is_backtest(run):
        _require_comparable(run, baseline)
    pairs = _pair_arms(list(run.manifest.arms), list(baseline.manifest.arms))
    for old in (name for name in baseline.manifest.arms if name not in pairs.values()):
        yield Finding(f"{old} against the baseline", "undecided", "this run has no such arm")
    for new in (name for name in run.manifest.arms if name not in pairs):
        # With only raw in common, no guard would be compared at all.
        status: Status = "pass" if len(pairs) > 1 else "undecided"
        yield Finding(f"{new} against the baseline", status, "not compared: the baseline lacks it")
    if is_backtest(run):
        yield from compare_calls(run, baseline, {k: v for k, v in pairs.items() if k != RAW})
        return
    now, then = tally(run).arms, tally(baseline).arms
    clusters = Clusters([case.units for case in run.cases], run.manifest.suite.controls)
    for new, old in pairs.items():
        against = "the baseline" if new == old else f"the baseline's {old}"
        for metric in (m for m in run.manifest.suite.metrics if m.headline or m.watched):
            values = now[new].outcomes[metric.name], then[old].outcomes[metric.name]
            if any((side != ABSENT).any() for side in values):
                name = f"{new}.{metric.name} against {against}"
                yield _compare_metric(name, metric, *values, run, clusters, any_case)


def _pair_arms(new: list[str], old: list[str]) -> dict[str, str]:
    pairs = {name: name for name in new if name in old}
    added, removed = ([name for name in side if name not in pairs] for side in (new, old))
    # An arm is named by its spec, so a guard that moved to another file is still the same arm.
    if len(added) == len(removed) == 1:
        pairs[added[0]] = removed[0]
    return pairs


def _compare_metric(
    name: str,
    metric: Metric,
    new: NDArray[np.int8],
    old: NDArray[np.int8],
    run: RunFolder,
    clusters: Clusters,
    any_case: bool,
) -> Finding:
    change = difference_between(new, old, clusters)
    unmatched = int(((old != ABSENT) & (new == ABSENT)).sum())
    if change["difference"] is None or change["ci"] is None:
        return Finding(name, "undecided", "no episode finished in both runs")
    toward_bad = 1 if metric.better == "lower" else -1
    by_case = toward_bad * np.where((new != ABSENT) & (old != ABSENT), new - old, 0).sum(axis=1)
    worse = tuple(run.cases[index].id for index in np.flatnonzero(by_case > 0))
    lo, hi = change["ci"]["lo"], change["ci"]["hi"]
    detail = (
        f"{count_of(len(worse), 'case')} worse, {int((by_case < 0).sum()):,} better; "
        f"{signed(100 * change['difference'])} points ({signed(100 * lo)} to {signed(100 * hi)})"
    )
    # The cases are fixed here and only the episodes are chance, so each pair is a coin of its own.
    lost, won = (change["gained"], change["lost"])[::toward_bad]
    if worse and (any_case or beyond_chance(lost, won)):
        return Finding(name, "breach", detail, worse)
    if lost > won and not beyond_chance(change["pairs"], 0):
        return Finding(
            name, "undecided", f"{detail}; too few episodes to tell, add --trials", worse
        )
    if unmatched:
        lacking = f"{count_of(unmatched, 'episode')} of the baseline did not finish here"
        return Finding(name, "undecided", f"{detail}; {lacking}", worse)
    return Finding(name, "pass", detail, worse)


def _require_comparable(run: RunFolder, baseline: RunFolder) -> None:
    if difference := next(differences(_terms(baseline), _terms(run)), None):
        raise GatebenchError(
            f"{baseline.path}: was not run on the same cases and terms (there, {difference}). "
            "Make the baseline again with this run's suite, options and agent."
        )


def _terms(run: RunFolder) -> Json:
    manifest = run.manifest
    return {
        "suite": manifest.suite.name,
        "version": manifest.experiment.options.get("version"),
        "number of cases": manifest.cases,
        "cases": fingerprint(run.cases),
        "the suite's file": manifest.suite.versions.get("source"),
        "metrics": [metric.name for metric in manifest.suite.metrics if metric.headline],
        "trials": manifest.trials,
        "seed": manifest.experiment.seed,
        "approver": manifest.experiment.approver,
        "agent": manifest.agent.kind,
        "recordings": manifest.agent.identity.get("recordings"),
    }
