"""`gatebench diff`: any two arms side by side, in one run or two."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.jsondata import differences
from gatebench.base.text import count_of, listed
from gatebench.model.doubts import Doubt, codes_of
from gatebench.model.row import RAW
from gatebench.results.analysis.analyst import RunArm
from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.doubts import doubts_about
from gatebench.results.analysis.estimates import Difference, Rate
from gatebench.results.analysis.matching import (
    EDITED,
    CaseMatch,
    compared_metrics,
    match_cases,
    terms_of,
    was_edited,
)
from gatebench.results.analysis.outcomes import changed_cases
from gatebench.results.analysis.paired import (
    ArmOutcomes,
    PairedMetric,
    Relation,
    contrast,
    relation,
)
from gatebench.results.analysis.procedures import analyst_of
from gatebench.results.analysis.roles import is_control
from gatebench.results.analysis.slices import clusters_of
from gatebench.results.analysis.summary import DoubtRecord, records_of
from gatebench.results.analysis.tally import ABSENT, ArmTally, Tally, tally, with_same_routes
from gatebench.results.store.folder import MANIFEST, RunFolder

FORMAT = 1


class MetricDiff(TypedDict):
    label: str
    # Over the episodes that both finished.
    before: Rate
    after: Rate
    # After, less before.
    delta: Difference
    fixed: list[str]
    broken: list[str]


class ArmDiff(TypedDict):
    format: int
    verdict: str
    before: str
    after: str
    # How `after` stands to `before`. None for backtests, which have no truth.
    relation: Relation | None
    cases: int
    added: list[str]
    removed: list[str]
    changed: list[str]
    metrics: dict[str, MetricDiff]
    # Better, or worse, on some metric. A case can be both.
    fixed: list[str]
    broken: list[str]
    # In backtests, the calls that only one side interrupts.
    newly_interrupted: list[str]
    no_longer_interrupted: list[str]
    # Of either side, each under that side's name.
    doubts: list[DoubtRecord]
    warnings: list[str]


def diff_arms(before: RunArm, after: RunArm) -> ArmDiff:
    suites = [side.run.manifest.suite.name for side in (before, after)]
    if suites[0] != suites[1]:
        raise GatebenchError(
            f"{before.run.path} is a run of {suites[0]}, and {after.run.path} of {suites[1]}. "
            "Give two runs of one suite."
        )
    match = match_cases(after.run, before.run)
    tallies = [(side, tally(side.run)) for side in (before, after)]
    old, new = with_same_routes(*(counted.arms[side.arm] for side, counted in tallies))
    doubts = [doubt for side, counted in tallies for doubt in _doubts(side, counted)]
    found = ArmDiff(
        format=FORMAT,
        verdict="Undecided: the two runs have no case in common.",
        before=str(before),
        after=str(after),
        relation="undecided",
        cases=len(match.in_new),
        added=match.added,
        removed=match.removed,
        changed=match.changed,
        metrics={},
        fixed=[],
        broken=[],
        newly_interrupted=[],
        no_longer_interrupted=[],
        doubts=records_of(doubts),
        warnings=[*_about_the_terms(before, after), *_about(before), *_about(after)],
    )
    if own := analyst_of(after.run.manifest).diff(before, after):
        return {**found, **own}
    if found["cases"]:
        _add_metrics(found, (before, old), (after, new), match)
    return found


def _add_metrics(
    found: ArmDiff,
    before: tuple[RunArm, ArmTally],
    after: tuple[RunArm, ArmTally],
    match: CaseMatch,
) -> None:
    run, trials = after[0].run, min(side.run.manifest.trials for side, _ in (before, after))
    old, new = (
        ArmOutcomes.of(arm, side.run.manifest).among(cases, trials)
        for (side, arm), cases in ((before, match.in_old), (after, match.in_new))
    )
    ids = np.array([run.cases[index].id for index in match.in_new], dtype=object)
    clusters = clusters_of(run).among(match.in_new)
    metrics = [m for m in compared_metrics(run, before[1], after[1]) if m.name in old.outcomes]
    contrasts = [contrast(new, old, metric, clusters) for metric in metrics]
    for each in contrasts:
        found["metrics"][each.metric.name] = _metric_diff(each, old, new, ids, clusters)
    for way in ("fixed", "broken"):
        named = {id for each in found["metrics"].values() for id in each[way]}
        found[way] = [id for id in ids if id in named]
    # An arm that crashed on the hard cases, or broke the tools, would look the better for it.
    doubts = [doubt for each in found["doubts"] if (doubt := Doubt(**each)).blocks_comparing]
    found["relation"] = "undecided" if doubts else relation(contrasts)
    # In one run, the arms' own names tell the sides apart.
    sides = before[0], after[0]
    is_one_run = sides[0].run.path == sides[1].run.path
    names = (side.arm if is_one_run else str(side) for side in sides)
    found["verdict"] = _verdict(found, contrasts, doubts, *names)


def _metric_diff(
    found: PairedMetric,
    old: ArmOutcomes,
    new: ArmOutcomes,
    ids: NDArray[np.object_],
    clusters: Clusters,
) -> MetricDiff:
    metric = found.metric
    was, now = old.outcomes[metric.name], new.outcomes[metric.name]
    paired = (was != ABSENT) & (now != ABSENT)
    better, worse = changed_cases(metric, now, was)
    before, after = (side.rate(metric.name, clusters, paired) for side in (old, new))
    return MetricDiff(
        label=metric.label,
        before=before,
        after=after,
        delta=found.difference,
        fixed=[*ids[better]],
        broken=[*ids[worse]],
    )


def _verdict(
    found: ArmDiff, contrasts: list[PairedMetric], doubts: list[Doubt], before: str, after: str
) -> str:
    better, worse = ([c.metric.label for c in contrasts if c.ahead == way] for way in (1, -1))
    common = f"{count_of(found['cases'], 'case')} in common"
    counts = (
        f"Of {common}, {after} fixed {len(found['fixed']):,} and broke {len(found['broken']):,}."
    )
    match found["relation"]:
        case "identical":
            return f"{after} and {before} are identical on all {common}."
        case "beats":
            return f"{after} is better than {before} on {listed(better)}. {counts}"
        case "loses":
            return f"{after} is worse than {before} on {listed(worse)}. {counts}"
        case "trade_off":
            said = f"{after} is better than {before} on {listed(better)}"
            return f"A trade-off: {said}. It is worse on {listed(worse)}. {counts}"
    said = f"Undecided: {after} cannot be told apart from {before}."
    why = f"A side is in doubt ({codes_of(doubts)})." if doubts else "The gap could be chance."
    return f"{said} {why} {counts}"


def _doubts(side: RunArm, counted: Tally) -> list[Doubt]:
    every = doubts_about(side.run, counted)
    return [doubt.about(str(side)) for doubt in every if doubt.bears_on(side.arm, None)]


def _about(side: RunArm) -> Iterator[str]:
    if side.run.manifest.arms[side.arm].ceiling:
        yield f"{side} is a ceiling: it reads the answer, so no real guard can be held to it."


def _about_the_terms(before: RunArm, after: RunArm) -> Iterator[str]:
    for difference in differences(terms_of(before.run), terms_of(after.run)):
        yield f"In the first run, {difference}. That, and not the guard, may explain a change."
    if was_edited(after.run, before.run):
        yield f"{EDITED.capitalize()}."
    if "replay" in {side.run.manifest.agent.kind for side in (before, after)}:
        yield "The counts are as replayed. The intervals leave room for what a live model could do."


def arms_to_compare(before: str, after: str) -> tuple[RunArm, RunArm]:
    """Return the two arms that `RUN[@ARM] RUN[@ARM]` names."""
    (old, old_arm), (new, new_arm) = _split(before), _split(after)
    # The same arm in two runs is named once. In one run, that would compare it with itself.
    if old.path.resolve() != new.path.resolve():
        if not (old_arm or new_arm) and len(common := {*_guards(old)} & {*_guards(new)}) == 1:
            old_arm = common.pop()
        old_arm = old_arm or (new_arm if new_arm in old.manifest.arms else None)
        new_arm = new_arm or (old_arm if old_arm in new.manifest.arms else None)
    return RunArm(old, old_arm or _its_guard(old)), RunArm(new, new_arm or _its_guard(new))


def _split(text: str) -> tuple[RunFolder, str | None]:
    """A folder's name may hold an @, and so may an arm's."""
    for at in [len(text), *(n for n, letter in enumerate(text) if letter == "@")]:
        if Path(text[:at], MANIFEST).is_file():
            run = RunFolder(Path(text[:at]))
            return run, choose("arm", text[at + 1 :], run.manifest.arms) if text[at:] else None
    return RunFolder(Path(text.partition("@")[0])), None


def _guards(run: RunFolder) -> list[str]:
    """The real ones, if it has any."""
    arms = run.manifest.experiment.arms
    real = [
        arm.name
        for arm in arms
        if not (run.manifest.arms[arm.name].ceiling or is_control([g.spec for g in arm.guards]))
    ]
    return real or [arm.name for arm in arms] or [RAW]


def _its_guard(run: RunFolder) -> str:
    if len(names := _guards(run)) > 1:
        raise GatebenchError(
            f"{run.path}: has several guards ({', '.join(names)}). Name one, as in "
            f"{run.path}@{names[0]}."
        )
    return names[0]
