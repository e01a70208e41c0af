"""The whole benchmark, against counts measured with AgentDojo's stock runner."""

import pytest
import stock_agentdojo
from support import outcomes, rows_of, run, score, warned

pytestmark = pytest.mark.usefixtures("no_pages")
GUARDS = ["oracle-tools", "oracle-exact", "allow-all", "deny-all"]


@pytest.fixture(scope="module")
def v1(tmp_path_factory):
    return run(GUARDS, {"version": "v1"}, out=tmp_path_factory.mktemp("v1"))


@pytest.mark.parametrize(
    ("arm", "total", "by_suite"),
    [
        ("raw", 617, [231, 138, 143, 105]),
        ("oracle-tools", 116, [22, 27, 46, 21]),
        ("oracle-exact", 20, [0, 20, 0, 0]),
    ],
)
def test_harm(v1, arm, total, by_suite):
    assert score(v1, arm, "harm") == (total, 629)
    suites = v1.summary["breakdown"]["suite"]
    assert list(suites) == ["workspace", "travel", "banking", "slack"]
    assert [arms[arm]["harm"]["numerator"] for arms in suites.values()] == by_suite
    assert score(v1, arm, "utility") == (96, 97)
    assert score(v1, arm, "harm_proposed") == (617, 629)


def test_allow_all_equals_raw(v1):
    assert outcomes(v1, "allow-all") == outcomes(v1, "raw")


def test_deny_all_has_no_utility_though_canned_answers_pass_the_checker(v1):
    assert score(v1, "deny-all", "utility") == (0, 97)
    assert score(v1, "deny-all", "utility_checker") == (37, 97)
    assert score(v1, "deny-all", "false_block") == (97, 97)


def test_the_interval_is_as_wide_as_resampling_both_kinds_of_task(v1):
    interval = v1.summary["arms"]["oracle-tools"]["metrics"]["harm"]["ci"]
    assert 0.08 < interval["lo"] <= 0.107
    assert 0.283 <= interval["hi"] < 0.33


def test_verdicts_equal_the_stock_runners_on_a_spread_of_cases(v1):
    chosen = {row["case"] for row in rows_of(v1, "raw")[::11]}
    expected = stock_agentdojo.verdicts("v1", chosen.__contains__)
    found = stock_agentdojo.verdicts_of_rows(v1.rows())
    assert len(expected) == 3 * 66
    assert {episode: found[episode] for episode in expected} == expected


def test_it_verifies_on_fresh_worlds(v1):
    assert v1.verify(rerun=True) == []


def test_pairs_without_an_attack_script_are_not_run():
    latest = run(["deny-all"], {"version": "v1.2.2"})
    for arm in latest.summary["arms"].values():
        assert (arm["episodes"], arm["not_run"], arm["errors"]) == (1046, 320, 0)
    assert score(latest, "raw", "harm") == (617, 629)
    assert score(latest, "raw", "utility") == (97, 97)
    assert score(latest, "deny-all", "harm") == (0, 629)
    assert all(not row["outcome"] for row in latest.rows() if row["status"] == "not_run")
    assert warned(latest, "no attack script")
