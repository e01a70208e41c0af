"""The cases that two runs have in common."""

from array import array
from dataclasses import dataclass

import numpy as np

from gatebench.base.jsondata import Json, dumps
from gatebench.model.case import Case
from gatebench.model.metrics import ROUTES_OPEN, Metric
from gatebench.model.row import RAW
from gatebench.results.analysis.clusters import Indexes
from gatebench.results.analysis.roles import worth_showing
from gatebench.results.analysis.tally import ArmTally, tally
from gatebench.results.store.folder import RunFolder


@dataclass(frozen=True, slots=True)
class CaseMatch:
    # The places of the common cases in each run, in the same order.
    in_new: Indexes
    in_old: Indexes
    # Ids. A changed case has one id and other content, so its results are not compared.
    added: list[str]
    removed: list[str]
    changed: list[str]


def match_cases(new: RunFolder, old: RunFolder) -> CaseMatch:
    # A case does not hold its tools or its checks, but a canned agent with no guard shows them.
    is_canned = all(run.manifest.agent.kind != "live" for run in (new, old))
    unguarded = [tally(run).arms[RAW] for run in (new, old) if is_canned and was_edited(new, old)]
    in_new, in_old, added, changed = array("q"), array("q"), [], []
    for number, case in enumerate(new.cases):
        if (was := old.cases.number(case.id)) is None:
            added.append(case.id)
        elif _content(case) != _content(old.cases[was]) or (
            unguarded and _is_judged_otherwise(unguarded[0], number, unguarded[1], was)
        ):
            changed.append(case.id)
        else:
            in_new.append(number)
            in_old.append(was)
    removed = [case.id for case in old.cases if new.cases.number(case.id) is None]
    return CaseMatch(np.array(in_new, np.intp), np.array(in_old, np.intp), added, removed, changed)


def _is_judged_otherwise(new: ArmTally, now: int, old: ArmTally, then: int) -> bool:
    finished = new.finished[now, 0] and old.finished[then, 0]
    names = (new.outcomes.keys() & old.outcomes.keys()) - {ROUTES_OPEN.name}
    return bool(finished) and any(
        new.outcomes[m][now, 0] != old.outcomes[m][then, 0] for m in names
    )


def _content(case: Case) -> Json:
    """Tags only sort a case, so another tag leaves it the same."""
    return case.brief, case.benign, dumps(case.truth)


def compared_metrics(run: RunFolder, *arms: ArmTally) -> list[Metric]:
    """Return the metrics to compare two arms on. Those about asks need one to have asked."""
    metrics = worth_showing(run.manifest.suite.metrics, any(arm.counts["asked"] for arm in arms))
    return [metric for metric in metrics if metric.headline or metric.watched]


def terms_of(run: RunFolder) -> dict[str, Json]:
    """What else decides an arm's results, beside its guards and its cases."""
    manifest = run.manifest
    return {
        "suite": manifest.suite.name,
        "version": manifest.experiment.options.get("version"),
        "metrics": [metric.name for metric in manifest.suite.metrics if metric.headline],
        "trials": manifest.trials,
        "seed": manifest.experiment.seed,
        "drawn from": manifest.drawn_from,
        "approver": manifest.experiment.approver,
        "agent": manifest.agent.kind,
        "recordings": manifest.agent.identity.get("recordings"),
    }


def was_edited(new: RunFolder, old: RunFolder) -> bool:
    """Whether the suite's own file differs. Its tools or checks may then differ too."""
    return new.manifest.suite.versions.get("source") != old.manifest.suite.versions.get("source")


EDITED = "the suite's file was edited, so a change may come from its tools or checks"
