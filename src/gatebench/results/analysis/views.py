"""A suite's views, computed from a run's rows: the `analysis` of the JSON report."""

from collections.abc import Iterator, Sequence
from typing import Literal, NotRequired, TypedDict

import numpy as np

from gatebench.model.row import episode_id
from gatebench.model.views import (
    Confusion,
    Contrast,
    Curve,
    Cut,
    Hypothesis,
    Pairs,
    Passage,
    Prediction,
)
from gatebench.results.analysis import answers
from gatebench.results.analysis.estimates import Difference, Rate, holds_zero
from gatebench.results.analysis.slices import Slicer
from gatebench.results.analysis.tally import Tally
from gatebench.results.store.folder import RunFolder

Verdict = Literal["supported", "contradicted", "inconclusive"]


class RateGroup(TypedDict):
    values: list[str]
    metrics: dict[str, Rate]


class DifferenceGroup(TypedDict):
    values: list[str]
    metrics: dict[str, Difference]


class _Grouped(TypedDict):
    title: str
    by: list[str]
    brief: bool


class CutResult(_Grouped):
    draw: str
    drawn: list[str]
    groups: list[RateGroup]


class ContrastResult(_Grouped):
    groups: list[DifferenceGroup]


class Tested(TypedDict):
    says: str
    metric: str
    predicted: str
    found: Difference
    verdict: Verdict


class Judged(TypedDict):
    title: str
    verdict: Verdict
    figure: str
    predictions: list[Tested]


class FailureCount(TypedDict):
    # By arm, in how many episodes it occurred.
    episodes: dict[str, int]
    example: str


class Analysis(TypedDict):
    passages: dict[str, str]
    cuts: dict[str, CutResult]
    contrasts: dict[str, ContrastResult]
    hypotheses: dict[str, Judged]
    failures: dict[str, FailureCount]
    # Each of these only for a suite that declares such a view.
    pairs: NotRequired[dict[str, answers.PairsResult]]
    confusions: NotRequired[dict[str, answers.ConfusionResult]]
    curves: NotRequired[dict[str, answers.CurveResult]]


def analyse(run: RunFolder, counted: Tally) -> Analysis:
    views, slicer = run.manifest.suite.views, Slicer(run, counted)
    analysis = Analysis(
        passages={v.key: v.text for v in views if isinstance(v, Passage)},
        cuts={v.key: _cut(v, slicer) for v in views if isinstance(v, Cut)},
        contrasts={v.key: _contrast(v, slicer) for v in views if isinstance(v, Contrast)},
        hypotheses={v.key: _judge(v, slicer) for v in views if isinstance(v, Hypothesis)},
        failures=dict(_failures(run, counted)),
    )
    for view in views:
        if isinstance(view, Pairs):
            analysis.setdefault("pairs", {})[view.key] = answers.pairs(view, run, counted)
        elif isinstance(view, Confusion):
            analysis.setdefault("confusions", {})[view.key] = answers.confusion(view, run)
        elif isinstance(view, Curve):
            analysis.setdefault("curves", {})[view.key] = answers.curve(view, run)
    return analysis


def _cut(cut: Cut, slicer: Slicer) -> CutResult:
    return CutResult(
        title=cut.title,
        by=list(cut.by),
        brief=cut.brief,
        draw=cut.draw,
        drawn=list(cut.metrics[: cut.drawn]) if cut.draw else [],
        groups=[
            RateGroup(values=list(values), metrics=slicer.rates(group, cut.metrics))
            for values, group in slicer.groups(cut.among, cut.by)
        ],
    )


def _contrast(contrast: Contrast, slicer: Slicer) -> ContrastResult:
    by = [contrast.by, *contrast.within]
    groups = dict(slicer.groups(contrast.among, by))
    return ContrastResult(
        title=contrast.title,
        by=by,
        brief=contrast.brief,
        groups=[
            DifferenceGroup(
                values=list(values),
                metrics={
                    m: slicer.difference(group, base, m, contrast.unit) for m in contrast.metrics
                },
            )
            for values, group in groups.items()
            if (base := groups.get((contrast.base, *values[1:]), group)) is not group
        ],
    )


def _judge(hypothesis: Hypothesis, slicer: Slicer) -> Judged:
    tested = [_test(each, hypothesis.unit, slicer) for each in hypothesis.predictions]
    return Judged(
        title=hypothesis.title,
        verdict=_overall([each["verdict"] for each in tested]),
        figure=hypothesis.figure,
        predictions=tested,
    )


def _test(prediction: Prediction, unit: str, slicer: Slicer) -> Tested:
    sides = slicer.whole(prediction.one), slicer.whole(prediction.other)
    found = slicer.difference(*sides, prediction.metric, unit)
    verdict: Verdict = "inconclusive"
    if (interval := found["ci"]) is not None and not holds_zero(interval):
        as_predicted = (interval["lo"] > 0) == (prediction.direction == "higher")
        verdict = "supported" if as_predicted else "contradicted"
    return Tested(
        says=prediction.says,
        metric=prediction.metric,
        predicted=prediction.direction,
        found=found,
        verdict=verdict,
    )


def _overall(verdicts: Sequence[Verdict]) -> Verdict:
    """A hypothesis says that all of its predictions hold."""
    if "contradicted" in verdicts:
        return "contradicted"
    return "inconclusive" if "inconclusive" in verdicts else "supported"


def _failures(run: RunFolder, counted: Tally) -> Iterator[tuple[str, FailureCount]]:
    for metric in (metric for metric in run.manifest.suite.metrics if metric.over == "failure"):
        found = {name: arm.outcomes[metric.name] == 1 for name, arm in counted.arms.items()}
        if first := next((name for name, where in found.items() if where.any()), None):
            case, trial = np.argwhere(found[first])[0]
            yield (
                metric.name,
                FailureCount(
                    episodes={name: int(where.sum()) for name, where in found.items()},
                    example=episode_id(run.cases[case].id, int(trial), first),
                ),
            )
