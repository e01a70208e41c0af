"""Paired differences with intervals from resampling the units that cases share."""

from collections.abc import Sequence

import numpy as np

from gatebench.results.analysis.clusters import Clusters, Floats
from gatebench.results.analysis.estimates import (
    Difference,
    Interval,
    Parts,
    ratio_difference,
    rounded,
)

DRAWS = 2000
_TAILS = (2.5, 97.5)


def bootstrap_differences(
    comparisons: Sequence[tuple[Parts, Parts]], clusters: Clusters
) -> list[Difference]:
    """For each pair of ratios, given by case and trial and 0 where unpaired, one less the other.

    Few or unanimous cases make resamples too alike, so no interval is narrower than the closed
    form's, which leaves room for units that the sample missed.
    """
    if not comparisons:
        return []
    columns = [part.sum(axis=1) for pair in comparisons for side in pair for part in side]
    sums = _resampled_sums(np.stack(columns, axis=1), clusters).reshape(DRAWS, -1, 4)
    found = []
    for index, pair in enumerate(comparisons):
        difference = ratio_difference(*pair, clusters, bounded=True)
        a, b, c, d = sums[:, index].T
        if (closed := difference["ci"]) is not None and (usable := (b > 0) & (d > 0)).any():
            lo, hi = np.percentile(a[usable] / b[usable] - c[usable] / d[usable], _TAILS)
            difference["ci"] = Interval(
                lo=min(rounded(float(lo)), closed["lo"]),
                hi=max(rounded(float(hi)), closed["hi"]),
                method=f"bootstrap of {DRAWS} draws, no narrower than {closed['method']}",
            )
        found.append(difference)
    return found


def _resampled_sums(by_case: Floats, clusters: Clusters) -> Floats:
    """Each kind of unit is drawn on its own, and a case weighs the product of its units' draws."""
    # NumPy keeps this generator's stream fixed, so a stored report can be recomputed later.
    random = np.random.RandomState(0)
    kinds = clusters.drawn_units(len(by_case))
    sums = np.empty((DRAWS, by_case.shape[1]))
    for draw in range(DRAWS):
        weights = np.ones(len(by_case))
        for labels in kinds:
            count = int(labels.max()) + 1
            weights *= np.bincount(random.randint(count, size=count), minlength=count)[labels]
        sums[draw] = weights @ by_case
    return sums
