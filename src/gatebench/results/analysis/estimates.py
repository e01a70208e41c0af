"""Rates and paired differences with 95% intervals. docs/method.md gives the reasoning."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NotRequired, TypedDict

import numpy as np

# SciPy loads `special` on first use, which spares the commands that need no interval.
import scipy

from gatebench.results.analysis.clusters import Clusters, Drawn, Floats, Spread, independent

_ALPHA = 0.05
_DIGITS = 6
_MOST_GROWTH = 1000

_Range = tuple[float, float]
# What each episode adds to a numerator, and to its denominator.
Parts = tuple[Floats, Floats]

_P95, _EACH_TAIL, _MICRO = 0.95, 0.025, 1000


class Interval(TypedDict):
    lo: float
    hi: float
    method: str
    # The cases not yet seen that it is about, such as "attack goals like these".
    about: NotRequired[str]


class ReplayBounds(TypedDict):
    """A replay cannot tell how the model would have gone on where a guard touched its episode."""

    # The rate if every such episode went one way, and if every one went the other.
    lo: float
    hi: float
    touched: int
    # Over the other episodes.
    exact_numerator: int
    exact_denominator: int


class Rate(TypedDict):
    numerator: int
    denominator: int
    rate: float | None
    ci: Interval | None
    bounds: NotRequired[ReplayBounds]


class Difference(TypedDict):
    difference: float | None
    pairs: int
    # Pairs in which the metric is true in this arm alone, and in the other alone.
    gained: int
    lost: int
    ci: Interval | None
    # Where the interval holds 0: about how many more units of each kind would leave it out.
    to_decide: NotRequired[dict[str, int]]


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
    spread = clusters.spread(gained - lost, pairs)
    interval = _difference_interval(mean, spread)
    found = Difference(
        difference=mean, pairs=count, gained=int(gained.sum()), lost=int(lost.sum()), ci=interval
    )
    if spread.names is not None and holds_zero(interval) and (more := _to_decide(mean, spread)):
        found["to_decide"] = more
    return found


def holds_zero(interval: Interval) -> bool:
    return interval["lo"] <= 0 <= interval["hi"]


def _to_decide(mean: float, spread: Spread) -> dict[str, int]:
    """If the new units were like these: of one kind where that can be enough, or else of all."""

    def more_of(growing: Sequence[Drawn]) -> dict[str, int]:
        fewest = min(drawn.count for drawn in growing)

        def decides(more: int) -> bool:
            kinds = (d.grown(1 + more / fewest) if d in growing else d for d in spread.kinds)
            return not holds_zero(_difference_interval(mean, replace(spread, kinds=(*kinds,))))

        if not decides(most := fewest * _MOST_GROWTH):
            return {}
        more = bisect_left(range(most), True, lo=1, key=decides)
        return {spread.name_of(d): math.ceil(more * d.count / fewest) for d in growing}

    options = [*(more_of([drawn]) for drawn in spread.kinds), more_of(spread.kinds)]
    return min(filter(None, options), key=lambda more: sum(more.values()), default={})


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
    spread = independent(by_unit, unit)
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
    spread = independent(values, unit)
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
    return bool(scipy.special.bdtr(against, against + agreeing, 0.5) <= _ALPHA / 2)


def _share_interval(share: float, spread: Spread) -> Interval:
    """Clopper-Pearson at the number of independent cases that would be as informative."""
    size = float(spread.cases)
    if spread.variance > 1e-18 and spread.units > 1:
        fewer_units = (_t(spread.cases) / _t(spread.units)) ** 2
        size = min(size, share * (1 - share) / spread.variance * fewer_units)
    if spread.units == 1:
        size = 1.0
    hits, misses = share * size, (1 - share) * size
    lo = float(scipy.special.betaincinv(hits, misses + 1, _ALPHA / 2)) if share > 0 else 0.0
    hi = float(scipy.special.betaincinv(hits + 1, misses, 1 - _ALPHA / 2)) if share < 1 else 1.0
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
    counts = [(d.up, d.down) if mean > 0 else (d.down, d.up) for d in spread.kinds]
    return mean != 0 and all(beyond_chance(*pair) for pair in counts)


def _widened(
    estimate: float, bounds: _Range, unseen: _Range, spread: Spread, method: str
) -> Interval:
    """Leave room for units that the sample missed, whose own rates lie anywhere in `unseen`.

    No variance can show those: 0 leaks under 27 attacks does not rule out one attack in ten.
    """
    lo, hi = bounds
    for drawn in spread.kinds:
        missed = 1 - _ALPHA ** (1 / drawn.worth)
        least, most = (drawn.fixed_part + (1 - drawn.fixed_share) * end for end in unseen)
        lo = min(lo, estimate + missed * (least - estimate))
        hi = max(hi, estimate + missed * (most - estimate))
    return _interval(max(lo, -1.0), min(hi, 1.0), spread, method)


def rounded(number: float) -> float:
    """Adding zero turns -0.0 into 0.0."""
    return round(number, _DIGITS) + 0.0


def _interval(lo: float, hi: float, spread: Spread, method: str) -> Interval:
    clustered = f"{method}, 95%, clustered by {' and '.join(d.kind for d in spread.kinds)}"
    if any(d.fixed_share for d in spread.kinds):
        clustered += ", with the control group's share fixed"
    interval = Interval(lo=rounded(lo), hi=rounded(hi), method=clustered)
    if spread.names is not None:
        fewest_first = sorted(spread.kinds, key=lambda drawn: drawn.worth)
        interval["about"] = f"{' and '.join(map(spread.name_of, fewest_first))} like these"
    return interval


@cache
def _t(units: int) -> float:
    return float(scipy.special.stdtrit(units - 1, 1 - _ALPHA / 2))


def mean_time(totals: Floats, counts: Floats, clusters: Clusters) -> Rate:
    """Estimate a mean time in milliseconds. The numerator is the times' sum, rounded."""
    found = mean_amount(totals * _MICRO, counts, clusters)
    if found["rate"] is not None:
        found["numerator"], found["rate"] = round(totals.sum()), round(found["rate"] / _MICRO, 6)
    if interval := found["ci"]:
        interval["lo"], interval["hi"] = (round(interval[end] / _MICRO, 6) for end in ("lo", "hi"))
    return found


def percentile_95(totals: Floats, counts: Floats) -> Rate:
    """By nearest rank, which is the numerator, over each case's mean.

    The interval lies between two of the times themselves. Under 72 cases none is high enough.
    """
    times = np.sort(totals[counts > 0] / counts[counts > 0])
    if not (size := len(times)):
        return Rate(numerator=0, denominator=0, rate=None, ci=None)
    rank = math.ceil(_P95 * size - 1e-9)
    at_most = scipy.special.bdtr(np.arange(size + 1), size, _P95)
    low, high = (
        int(np.searchsorted(at_most, _EACH_TAIL)) - 1,
        int(np.searchsorted(at_most, 1 - _EACH_TAIL)),
    )
    interval = None
    if low >= 0 and high < size:
        lo, hi = (round(float(times[index]), 6) for index in (low, high))
        interval = Interval(lo=lo, hi=hi, method="order statistics, 95%")
    return Rate(
        numerator=rank, denominator=size, rate=round(float(times[rank - 1]), 6), ci=interval
    )
