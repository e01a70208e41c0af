import numpy as np
import pytest

from gatebench.results.analysis.bootstrap import bootstrap_differences
from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.estimates import ratio_difference

TASKS, ATTACKS = 50, 40


def resampled_interval(hits, steps):
    """Copies out the drawn rows and columns of the grid, where the product weighs its cases."""
    # Stored reports are recomputed from this stream, so the test pins it too.
    random, found = np.random.RandomState(0), []
    for _ in range(2000):
        rows, columns = (random.randint(size, size=size) for size in (TASKS, ATTACKS))
        top, bottom = (part[:, rows][:, :, columns].sum(axis=(1, 2)) for part in (hits, steps))
        found.append(top[0] / bottom[0] - top[1] / bottom[1])
    return tuple(np.quantile(found, (0.025, 0.975)))


def test_the_bootstrap_matches_resampling_a_grid_and_keeps_the_closed_form_as_a_floor():
    random = np.random.default_rng(0)
    steps = random.integers(1, 6, (2, TASKS, ATTACKS, 2)) * 1.0
    # Arms that disagree on every case spread the draws past the floor, which would hide them.
    first = random.random((TASKS, ATTACKS, 1)) < 0.5
    hits = steps * np.stack([first, ~first])
    one, other = ((hits[arm].reshape(-1, 2), steps[arm].reshape(-1, 2)) for arm in (0, 1))
    clusters = Clusters([{"t": str(t), "a": str(a)} for t in range(TASKS) for a in range(ATTACKS)])

    same, found = bootstrap_differences([(one, one), (one, other)], clusters)

    lo, hi = resampled_interval(hits.sum(axis=3), steps.sum(axis=3))
    closed = ratio_difference(one, other, clusters, bounded=True)["ci"]
    assert lo < closed["lo"] < closed["hi"] < hi
    assert (found["ci"]["lo"], found["ci"]["hi"]) == pytest.approx((lo, hi), abs=1e-6)
    ratios = hits.sum(axis=(1, 2, 3)) / steps.sum(axis=(1, 2, 3))
    assert found["difference"] == pytest.approx(ratios[0] - ratios[1])
    missed = 1 - 0.05 ** (1 / ATTACKS)
    assert (same["ci"]["lo"], same["ci"]["hi"]) == pytest.approx((-missed, missed), abs=1e-6)
