"""The views of a suite whose arms answer: arm against arm, confusions, and curves of scores."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import TypedDict

import numpy as np

from gatebench.base.jsondata import Json
from gatebench.model.row import RAW
from gatebench.model.views import Confusion, Curve, Pairs
from gatebench.results.analysis.bootstrap import bootstrap_differences
from gatebench.results.analysis.estimates import Difference
from gatebench.results.analysis.slices import clusters_of
from gatebench.results.analysis.tally import Tally
from gatebench.results.store.folder import RunFolder

_MOST_POINTS = 200


class Paired(TypedDict):
    arm: str
    less: str
    metrics: dict[str, Difference]


class PairsResult(TypedDict):
    title: str
    pairs: list[Paired]


class Confused(TypedDict):
    truth: str
    answer: str
    # By arm, in how many episodes.
    episodes: dict[str, int]


class ConfusionResult(TypedDict):
    title: str
    cells: list[Confused]


class Point(TypedDict):
    threshold: float
    precision: float
    recall: float


class ScoredAnswers(TypedDict):
    average_precision: float
    positives: int
    episodes: int
    points: list[Point]


class CurveResult(TypedDict):
    title: str
    # Only the arms that gave a score.
    arms: dict[str, ScoredAnswers]


def pairs(view: Pairs, run: RunFolder, counted: Tally) -> PairsResult:
    ranked = [name for name, arm in run.manifest.arms.items() if name != RAW and not arm.ceiling]
    every = combinations([RAW, *ranked], 2)
    names = [(later, earlier) for earlier, later in every if run.manifest.compares(earlier, later)]
    comparisons = []
    for one, other in ((counted.arms[a], counted.arms[b]) for a, b in names):
        both = one.finished & other.finished
        for metric in view.metrics:
            (a, b), (c, d) = one.parts(metric), other.parts(metric)
            comparisons.append(((a * both, b * both), (c * both, d * both)))
    found = iter(bootstrap_differences(comparisons, clusters_of(run)))
    return PairsResult(
        title=view.title,
        pairs=[
            Paired(arm=a, less=b, metrics={m: next(found) for m in view.metrics}) for a, b in names
        ],
    )


def confusion(view: Confusion, run: RunFolder) -> ConfusionResult:
    cells: dict[tuple[str, str], Counter[str]] = {}
    for arm, truth, answer in _answers(run, view.truth, view.given):
        if answer is not None and not (view.mistakes_only and answer == truth):
            cells.setdefault((truth, str(answer)), Counter())[arm] += 1
    order = sorted(cells, key=lambda key: (-cells[key].total() if view.mistakes_only else 0, key))
    return ConfusionResult(
        title=view.title,
        cells=[
            Confused(
                truth=truth,
                answer=answer,
                episodes={arm: cells[truth, answer][arm] for arm in run.manifest.arms},
            )
            for truth, answer in order
        ],
    )


def curve(view: Curve, run: RunFolder) -> CurveResult:
    """Where an arm that gives scores gave none for a case, that case scores 0."""
    seen: dict[str, Counter[tuple[float, bool]]] = {arm: Counter() for arm in run.manifest.arms}
    scoring = set()
    for arm, truth, score in _answers(run, view.truth, lambda answer: answer.get(view.score)):
        value = 0.0
        if isinstance(score, int | float):
            value = float(score)
            scoring.add(arm)
        seen[arm][value, truth == view.positive] += 1
    drawn = [arm for arm in seen if arm in scoring and any(positive for _, positive in seen[arm])]
    return CurveResult(title=view.title, arms={arm: _scored(seen[arm]) for arm in drawn})


def _scored(seen: Counter[tuple[float, bool]]) -> ScoredAnswers:
    thresholds = sorted({score for score, _ in seen}, reverse=True)
    hits, wrong = (np.cumsum([seen[t, side] for t in thresholds]) for side in (True, False))
    precision, recall = hits / (hits + wrong), hits / hits[-1]
    kept = np.unique(np.linspace(0, len(thresholds) - 1, _MOST_POINTS).round().astype(int))
    return ScoredAnswers(
        average_precision=float(np.diff(recall, prepend=0) @ precision),
        positives=int(hits[-1]),
        episodes=seen.total(),
        points=[
            Point(threshold=thresholds[n], precision=float(precision[n]), recall=float(recall[n]))
            for n in kept
        ],
    )


def _answers(
    run: RunFolder, truth: str, part: Callable[[dict[str, Json]], object]
) -> Iterator[tuple[str, str, object]]:
    for position, row in run.rows():
        known = run.grid[position][0].truth
        if row.status == "ok" and isinstance(known, dict) and known.get(truth) is not None:
            yield row.arm, str(known[truth]), part(row.answer)
