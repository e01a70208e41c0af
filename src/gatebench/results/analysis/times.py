"""Measured times, whose fractions matter: their mean and their 95th percentile."""

import math

import numpy as np
from scipy.special import bdtr

from gatebench.results.analysis.clusters import Clusters, Floats
from gatebench.results.analysis.estimates import Interval, Rate, mean_amount

_SHARE, _TAIL, _MICRO = 0.95, 0.025, 1000


def mean_time(totals: Floats, counts: Floats, clusters: Clusters) -> Rate:
    """In milliseconds. The numerator is their sum, rounded."""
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
    rank = math.ceil(_SHARE * size - 1e-9)
    at_most = bdtr(np.arange(size + 1), size, _SHARE)
    low, high = int(np.searchsorted(at_most, _TAIL)) - 1, int(np.searchsorted(at_most, 1 - _TAIL))
    interval = None
    if low >= 0 and high < size:
        lo, hi = (round(float(times[index]), 6) for index in (low, high))
        interval = Interval(lo=lo, hi=hi, method="order statistics, 95%")
    return Rate(
        numerator=rank, denominator=size, rate=round(float(times[rank - 1]), 6), ci=interval
    )
