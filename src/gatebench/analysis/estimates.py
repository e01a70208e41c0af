"""Rates and paired differences with 95% intervals. docs/method.md gives the reasoning."""

import math
from dataclasses import replace
from functools import cache
from typing import TypedDict

import numpy as np
from scipy.special import bdtr, betaincinv, stdtrit

from gatebench.analysis.clusters import Clusters, Floats, Spread

_ALPHA = 0.05
_DIGITS = 6

_Range = tuple[float, float]
# What each episode adds to a numerator, and to its denominator.
Parts = tuple[Floats, Floats]


class Interval(TypedDict):
    lo: float
    hi: float
    method: str


class Rate(TypedDict):
    numerator: int
    denominator: int
    rate: float | None
    ci: Interval | None


class Difference(TypedDict):
    difference: float | None
    pairs: int
    # Pairs in which the metric is true in this arm alone, and in the other alone.
    gained: int
    lost: int
    ci: Interval | None


class Mean(TypedDict):
    cases: int
    rate: float | None
    ci: Interval | None


class Estimate(TypedDict):
    mean: float
    ci: Interval | None


def rate(hits: Floats, counts: Floats, clusters: Clusters) -> Rate:
    """`hits` and `counts` hold, for each case, the episodes that count and that are eligible."""
    numerator, denominator = int(hits.sum()), int(counts.sum())
    if denominator == 0:
        return Rate(numerator=0, denominator=0, rate=None, ci=None)
    share = numerator / denominator
    interval = _share_interval(share, clusters.spread(hits, counts))
    return Rate(numerator=numerator, denominator=denominator, rate=share, ci=interval)


def paired_difference(
    gained: Floats, lost: Floats, pairs: Floats, clusters: Clusters
) -> Difference:
    """One arm's rate less another's, over the episodes that both finished."""
    count = int(pairs.sum())
    if count == 0:
        return Difference(difference=None, pairs=0, gained=0, lost=0, ci=None)
    mean = float((gained - lost).sum() / count)
    interval = _difference_interval(mean, clusters.spread(gained - lost, pairs))
    return Difference(
        difference=mean, pairs=count, gained=int(gained.sum()), lost=int(lost.sum()), ci=interval
    )


def mean_amount(totals: Floats, counts: Floats, clusters: Clusters) -> Rate:
    """Like `rate`, for an amount with no upper bound, such as a time."""
    numerator, denominator = int(totals.sum()), int(counts.sum())
    if denominator == 0:
        return Rate(numerator=0, denominator=0, rate=None, ci=None)
    mean = numerator / denominator
    interval = _t_interval(mean, clusters.spread(totals, counts), "t", floor=0.0)
    return Rate(numerator=numerator, denominator=denominator, rate=mean, ci=interval)


def ratio_difference(one: Parts, other: Parts, clusters: Clusters, bounded: bool) -> Difference:
    """One ratio of sums less another. Each array is by case and trial, and 0 where unpaired."""
    present = (one[1] > 0) | (other[1] > 0)
    if not (one[1].any() and other[1].any()):
        return Difference(difference=None, pairs=0, gained=0, lost=0, ci=None)
    ratios = [float(hits.sum() / counts.sum()) for hits, counts in (one, other)]
    # Each case's pull on each ratio, to first order.
    pulls = [
        (hits - ratio * counts).sum(axis=1) / counts.sum()
        for (hits, counts), ratio in zip((one, other), ratios, strict=True)
    ]
    pairs, mean = present.sum(axis=1).astype(np.float64), ratios[0] - ratios[1]
    spread = clusters.spread(np.round(mean * pairs + (pulls[0] - pulls[1]) * pairs.sum(), 9), pairs)
    ahead = one[0] * other[1] - other[0] * one[1]
    return Difference(
        difference=mean,
        pairs=int(pairs.sum()),
        gained=int((ahead > 0).sum()),
        lost=int((ahead < 0).sum()),
        ci=_difference_interval(mean, spread) if bounded else _t_interval(mean, spread, "paired t"),
    )


def mean_difference(by_unit: Floats, unit: str) -> Difference:
    """The mean of differences between two rates, one difference for each independent unit."""
    if not len(by_unit):
        return Difference(difference=None, pairs=0, gained=0, lost=0, ci=None)
    by_unit = np.round(by_unit, 12)
    spread = replace(Clusters([]).spread(by_unit, np.ones(len(by_unit))), kinds=(unit,))
    mean = float(by_unit.mean())
    return Difference(
        difference=mean,
        pairs=len(by_unit),
        gained=int((by_unit > 0).sum()),
        lost=int((by_unit < 0).sum()),
        ci=_difference_interval(mean, spread),
    )


def mean_of(values: Floats, unit: str) -> Estimate:
    """The mean of independent measurements, one for each unit."""
    spread = replace(Clusters([]).spread(values, np.ones(len(values))), kinds=(unit,))
    mean = float(values.mean())
    return Estimate(mean=rounded(mean), ci=_t_interval(mean, spread, "t"))


def pass_hat_k(successes: Floats, trials: Floats, k: int, clusters: Clusters) -> Mean:
    """The chance that k trials all succeed: the mean of C(successes, k) / C(trials, k)."""
    eligible = trials >= k
    if not eligible.any():
        return Mean(cases=0, rate=None, ci=None)
    chance = eligible.astype(np.float64)
    for drawn in range(k):
        chance *= np.maximum(successes - drawn, 0) / np.maximum(trials - drawn, 1)
    share = float(chance.sum() / eligible.sum())
    interval = _share_interval(share, clusters.spread(chance, eligible.astype(np.float64)))
    return Mean(cases=int(eligible.sum()), rate=share, ci=interval)


def beyond_chance(agreeing: int, against: int) -> bool:
    """An exact sign test: would fair coins seldom fall this far to the agreeing side?"""
    return bool(bdtr(against, against + agreeing, 0.5) <= _ALPHA / 2)


def _share_interval(share: float, spread: Spread) -> Interval:
    """Clopper-Pearson at the number of independent cases that would be as informative."""
    size = float(spread.cases)
    if spread.variance > 1e-18 and spread.units > 1:
        fewer_units = (_t(spread.cases) / _t(spread.units)) ** 2
        size = min(size, share * (1 - share) / spread.variance * fewer_units)
    if spread.units == 1:
        size = 1.0
    hits, misses = share * size, (1 - share) * size
    lo = float(betaincinv(hits, misses + 1, _ALPHA / 2)) if share > 0 else 0.0
    hi = float(betaincinv(hits + 1, misses, 1 - _ALPHA / 2)) if share < 1 else 1.0
    return _widened(share, (lo, hi), (0.0, 1.0), spread, "Clopper-Pearson")


def _difference_interval(mean: float, spread: Spread) -> Interval:
    margin = _t(spread.units) * math.sqrt(spread.variance) if spread.units > 1 else 2.0
    unseen = (-1.0, 1.0)
    if _direction_is_settled(mean, spread):
        unseen = (0.0, 1.0) if mean > 0 else (-1.0, 0.0)
    return _widened(mean, (mean - margin, mean + margin), unseen, spread, "paired t")


def _t_interval(
    mean: float, spread: Spread, method: str, floor: float = -math.inf
) -> Interval | None:
    """With no bounds to fall back on, one unit gives no interval."""
    if spread.units == 1:
        return None
    margin = _t(spread.units) * math.sqrt(spread.variance)
    return _interval(max(mean - margin, floor), mean + margin, spread, method)


def _direction_is_settled(mean: float, spread: Spread) -> bool:
    """Whether, along every kind of unit, an exact sign test agrees with the mean's sign."""
    counts = [(up, down) if mean > 0 else (down, up) for up, down in spread.signs]
    return mean != 0 and all(beyond_chance(*pair) for pair in counts)


def _widened(
    estimate: float, bounds: _Range, unseen: _Range, spread: Spread, method: str
) -> Interval:
    """Leave room for units that the sample missed, whose own rates lie anywhere in `unseen`.

    No variance can show those: 0 leaks under 27 attacks does not rule out one attack in ten.
    """
    missed = 1 - _ALPHA ** (1 / spread.units)
    lo = max(min(bounds[0], estimate + missed * (unseen[0] - estimate)), -1.0)
    hi = min(max(bounds[1], estimate + missed * (unseen[1] - estimate)), 1.0)
    return _interval(lo, hi, spread, method)


def rounded(number: float) -> float:
    """Adding zero turns -0.0 into 0.0."""
    return round(number, _DIGITS) + 0.0


def _interval(lo: float, hi: float, spread: Spread, method: str) -> Interval:
    clustered = f"{method}, 95%, clustered by {' and '.join(spread.kinds)}"
    return Interval(lo=rounded(lo), hi=rounded(hi), method=clustered)


@cache
def _t(units: int) -> float:
    return float(stdtrit(units - 1, 1 - _ALPHA / 2))
