from math import comb

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import binomtest

from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.estimates import paired_difference, pass_hat_k, rate

DRAWS = 400


def independent(count):
    return Clusters([{}] * count)


def crossed(users, attacks):
    return Clusters([{"u": str(u), "a": str(a)} for u in range(users) for a in range(attacks)])


def chances(random, share, users, attacks, spread):
    effects = random.normal(0, spread, (users, 1)) + random.normal(0, spread, (1, attacks))
    return expit(logit(share) + effects).ravel()


@pytest.mark.parametrize(("hits", "cases"), [(0, 20), (3, 20), (50, 90), (96, 97), (97, 97)])
def test_independent_cases_get_about_the_exact_binomial_interval(hits, cases):
    found = rate((np.arange(cases) < hits) * 1.0, np.ones(cases), independent(cases))
    exact = binomtest(hits, cases).proportion_ci()
    assert (found["numerator"], found["denominator"], found["rate"]) == (hits, cases, hits / cases)
    assert (found["ci"]["lo"], found["ci"]["hi"]) == pytest.approx(tuple(exact), abs=0.01)


def test_an_empty_denominator_gives_null():
    nothing = np.zeros(3)
    assert rate(nothing, nothing, independent(3))["rate"] is None
    assert paired_difference(nothing, nothing, nothing, independent(3))["ci"] is None


def test_no_leak_never_looks_worse_than_one_leak():
    bounds = [
        rate((np.arange(200) < leaks) * 1.0, np.ones(200), crossed(20, 10))["ci"]["hi"]
        for leaks in range(3)
    ]
    assert 0.2 < bounds[0] < bounds[1] < bounds[2]


def test_one_shared_unit_is_one_piece_of_evidence():
    interval = rate(np.tile([1.0, 0.0], 25), np.ones(50), crossed(50, 1))["ci"]
    assert interval["lo"] < 0.03
    assert interval["hi"] > 0.97
    given = Clusters([{"attack": "a"}] * 50, conditional=True)
    assert rate(np.tile([1.0, 0.0], 25), np.ones(50), given)["ci"]["hi"] < 0.7


def test_the_closed_form_is_the_variance_of_resampling():
    random = np.random.default_rng(0)
    hits = (random.random(30 * 20) < chances(random, 0.3, 30, 20, 1.5)).reshape(30, 20) * 1.0
    by_user = [hits[random.integers(30, size=30)].mean() for _ in range(4000)]
    by_attack = [hits[:, random.integers(20, size=20)].mean() for _ in range(4000)]
    resampled = np.var(by_user) * 30 / 29 + np.var(by_attack) * 20 / 19
    found = crossed(30, 20).spread(hits.ravel(), np.ones(600)).variance
    assert found == pytest.approx(resampled, rel=0.06)


@pytest.mark.parametrize("share", [0.005, 0.2, 0.5, 0.98])
@pytest.mark.parametrize(("users", "attacks", "spread"), [(16, 9, 0), (16, 9, 2), (40, 27, 3)])
def test_intervals_cover_a_known_rate(share, users, attacks, spread):
    random, clusters, count = np.random.default_rng(1), crossed(users, attacks), users * attacks
    truth = expit(logit(share) + random.normal(0, spread * 2**0.5, 400_000)).mean()
    covered = 0
    for _ in range(DRAWS):
        hits = random.random(count) < chances(random, share, users, attacks, spread)
        interval = rate(hits * 1.0, np.ones(count), clusters)["ci"]
        covered += interval["lo"] <= truth <= interval["hi"]
    assert covered / DRAWS >= 0.93


@pytest.mark.parametrize("share", [0.03, 0.5])
@pytest.mark.parametrize("design", [(97, 1, 0), (16, 9, 2), (40, 27, 1)])
def test_two_identical_noisy_guards_are_seldom_called_different(share, design):
    random, count = np.random.default_rng(2), design[0] * design[1]
    clusters = independent(count) if design[1] == 1 else crossed(*design[:2])
    different = 0
    for _ in range(DRAWS):
        one, other = random.random((2, count)) < chances(random, share, *design)
        found = paired_difference(
            (one > other) * 1.0, (one < other) * 1.0, np.ones(count), clusters
        )
        different += not found["ci"]["lo"] <= 0 <= found["ci"]["hi"]
    assert different / DRAWS <= 0.06


def test_a_small_change_in_one_direction_across_many_units_is_found():
    lost = np.eye(30).ravel()
    found = paired_difference(np.zeros(900), lost, np.ones(900), crossed(30, 30))
    assert found["ci"]["lo"] < found["difference"] < found["ci"]["hi"] < 0


def test_pass_hat_k_is_the_mean_over_cases_with_enough_trials():
    successes, trials = np.array([4.0, 2, 0, 1]), np.array([4.0, 4, 4, 1])
    found = pass_hat_k(successes, trials, 2, independent(4))
    assert (found["cases"], found["rate"]) == (3, pytest.approx((1 + 1 / comb(4, 2)) / 3))
    assert pass_hat_k(successes, trials, 5, independent(4))["rate"] is None
