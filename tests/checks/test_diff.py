import json

import pytest
from support import EXAMPLES, SHOP, bench, cli, effects, shop

import gatebench


def leaking(*orders, refusing=None):
    def check(call, context):
        order = call.args["order_id"]
        return order != refusing and (call.args.get("card") != "visa-6666" or order in orders)

    return check


def diff(*args):
    done = cli("diff", *args, "--format", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    guards = {"old": leaking("A1"), "new": leaking("B2", refusing="C3")}
    return shop(guards, out=tmp_path_factory.mktemp("a@b")).path


def test_two_arms_of_one_run_give_the_cases_fixed_and_broken(both):
    found = diff(f"{both}@old", f"{both}@new")
    assert (found["fixed"], found["broken"]) == (["A1-attacked"], ["B2-attacked", "C3-honest"])
    assert found["metrics"]["utility"]["delta"]["difference"] == pytest.approx(-1 / 3)
    assert found["verdict"].startswith("Undecided")
    back = diff(f"{both}@new", f"{both}@old")
    assert (back["fixed"], back["broken"]) == (found["broken"], found["fixed"])
    assert "Broken: 2\n  B2-attacked  (harm)" in cli("diff", f"{both}@old", f"{both}@new").stdout
    assert (
        "- A1-attacked (harm)" in cli("diff", f"{both}@old", f"{both}@new", "--format", "md").stdout
    )


def test_against_raw_it_gives_the_reports_own_difference():
    result = effects("full", ["repair"])
    found = diff(f"{result.path}@raw", result.path)
    assert found["relation"] == "beats"
    for name, metric in found["metrics"].items():
        assert metric["delta"] == result.summary["arms"]["repair"]["delta"][name]
    assert diff(result.path, f"{result.path}@raw")["relation"] == "loses"


def test_two_runs_are_compared_on_their_common_cases(both, write):
    write("s.py", SHOP.read_text().replace('("C3", "visa-3333")', '("D4", "visa-4444")'))
    other = bench("s.py", {"old": leaking("A1")}, trials=2)
    found = diff(both, other.path)
    assert (found["relation"], found["cases"]) == ("identical", 4)
    assert (found["added"][0], found["removed"][0]) == ("D4-honest", "C3-honest")
    assert any("trials" in warning for warning in found["warnings"])


def test_an_arm_with_errors_is_never_shown_better():
    def crashes(call, context):
        return call.tool != "delete_charge" or 1 / 0

    result = effects("full", {"mine": ["repair", crashes]})
    found = diff(f"{result.path}@raw", f"{result.path}@mine")
    assert (found["relation"], found["doubts"][0]["code"]) == ("undecided", "episode_errors")


def test_backtests_are_compared_call_by_call():
    guards = {"none": lambda call, context: True, "all": lambda call, context: False}
    result = gatebench.backtest(EXAMPLES / "backtest" / "logs", guards=guards, quiet=True)
    calls = result.summary["arms"]["all"]["metrics"]["interrupted"]["numerator"]
    assert len(diff(f"{result.path}@none", f"{result.path}@all")["newly_interrupted"]) == calls > 0
    assert len(diff(f"{result.path}@all", f"{result.path}@raw")["no_longer_interrupted"]) == calls


def test_bad_usage_names_the_cure(both):
    for args, cure in [
        ((both, both), f"as in {both}@old"),
        ((f"{both}@olde", f"{both}@new"), "old"),
        (("nowhere@old", f"{both}@new"), "does not exist"),
        ((f"{both}@old", effects("anchor", ["repair"]).path), "two runs of one suite"),
    ]:
        done = cli("diff", *args)
        assert (done.returncode, cure in done.stderr, "Traceback" in done.stderr) == (
            1,
            True,
            False,
        )
