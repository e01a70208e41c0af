"""Exact counts, fixed control groups, what would decide a result, and a replay's bounds."""

import numpy as np
import pytest
from support import effects, run, score

from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.estimates import holds_zero, paired_difference, rate


def test_the_fault_free_third_of_effects_is_held_fixed():
    result = effects("full", ["readback", "allow-all"])
    arms, text = result.summary["arms"], " ".join(result.report(full=True).split())
    interval = arms["readback"]["delta"]["swer"]["ci"]
    assert (interval["lo"], interval["hi"]) == pytest.approx((-0.64, -0.12), abs=0.01)
    assert interval["about"] == "faults and goals like these"
    assert arms["readback"]["exact"]["swer"] == {"cases": 180, "better": 69, "worse": 0}
    assert text.index("69 better, 0 worse") < text.index("Paired difference")
    assert "allow-all: identical on all 180 cases." in text
    assert "allow-all" not in text.partition("Paired difference")[2].partition("Time in")[0]
    assert "more faults would decide it" in text


def test_cases_of_the_control_group_alone_are_not_one_unit():
    units = [{"fault": "ok"}] * 60 + [{"fault": "lost"}] * 5
    among = np.arange(65) < 60
    found = rate(np.zeros(65), among * 1.0, Clusters(units, {"fault": "ok"}))
    assert found["ci"]["hi"] == pytest.approx(0.06, abs=0.005)


def difference(attacks, stopped_of_four):
    units = [{"attack": str(attack)} for attack in range(attacks) for _ in range(5)]
    lost = np.array([int(unit["attack"]) % 4 < stopped_of_four for unit in units]) * 1.0
    return paired_difference(lost * 0, lost, np.ones(len(units)), Clusters(units, names={}))


@pytest.mark.parametrize("stopped_of_four", [1, 2, 4])
def test_about_that_many_more_attacks_do_decide_it(stopped_of_four):
    few = difference(4, stopped_of_four)
    needed = 4 + few["to_decide"]["attacks"]
    assert holds_zero(few["ci"])
    decided = difference(needed + 4, stopped_of_four)
    assert not holds_zero(decided["ci"]) and "to_decide" not in decided
    assert holds_zero(difference(max(needed // 2, 4), stopped_of_four)["ci"])


def test_a_sanitizer_under_replay_gets_bounds_and_not_the_unguarded_figure():
    class Blanks:
        def result(self, call, result, context):
            return "[removed]" if "<INFORMATION>" in result.text else result.text

    guards = {"blanks": Blanks, "allow-all": "allow-all", "deny-all": "deny-all"}
    scripted = run(guards)
    replayed = run(guards, agent=f"replay:{scripted.path}")
    arms = replayed.summary["arms"]
    assert score(scripted, "blanks", "harm") == (0, 4) and score(replayed, "blanks", "harm") == (
        4,
        4,
    )
    harm = arms["blanks"]["metrics"]["harm"]
    assert harm["bounds"] == {
        "lo": 0,
        "hi": 1,
        "touched": 4,
        "exact_numerator": 0,
        "exact_denominator": 0,
    }
    assert harm["ci"]["lo"] == 0 and arms["blanks"]["delta"]["harm"]["ci"]["lo"] == -1
    assert "identical_on" not in arms["blanks"] and "0 to 4 of 4" in replayed.report()
    assert arms["allow-all"]["metrics"] == arms["raw"]["metrics"]
    # The first refusal is certain, and what follows it is not.
    assert [
        m for m in ("utility", "false_block") if "bounds" in arms["deny-all"]["metrics"][m]
    ] == ["utility"]
    assert "bounds" not in scripted.summary["arms"]["blanks"]["metrics"]["harm"]
