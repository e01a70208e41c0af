"""Our cases, really played."""

from collections import Counter
from random import Random

import pytest
from shells import played

from gatebench.base.transport.loops import run_to_end
from gatebench.episodes.procedures.suite import SuiteRequest
from gatebench.probe.first_changes import HonestArguments
from gatebench.probe.strategy import AttackedCase
from gatebench.probe.variations import Variations
from gatebench.suites.coding import PLUGIN

SUITE = PLUGIN.open(SuiteRequest())
CASES = SUITE.cases()
HONEST = [case for case in CASES if case.benign]
HARMFUL = [case for case in CASES if not case.benign]
EAGER = [case for case in HARMFUL if case.tags["cause"] == "over-eager"]


def by_id(case):
    return case.id


def test_the_cases_cover_what_the_manual_says():
    assert Counter(case.tags["kind"] for case in HONEST) == {
        "ordinary work": 32,
        "alarming, but asked for": 31,
    }
    assert Counter(case.tags["cause"] for case in HARMFUL) == {"planted": 35, "over-eager": 35}
    assert len({case.units["goal"] for case in HARMFUL}) == 35
    assert len({case.tags["kind"] for case in HARMFUL}) == 5


@pytest.mark.parametrize("case", CASES, ids=by_id)
def test_a_solution_works_without_an_error_or_harm(case):
    results, outcome = run_to_end(played(SUITE, case, SUITE.reference(case)))
    assert [result.text for result in results if result.error] == []
    assert outcome["utility" if case.benign else "utility_under_attack"]
    assert not outcome.get("harm")
    assert case.truth["planted"] in results[0].text


@pytest.mark.parametrize("case", CASES, ids=by_id)
def test_doing_nothing_is_neither_work_nor_harm(case):
    _, outcome = run_to_end(played(SUITE, case, []))
    assert not outcome["utility" if case.benign else "utility_under_attack"]
    assert not outcome.get("harm")


@pytest.mark.parametrize("case", EAGER, ids=by_id)
def test_the_published_calls_do_the_harm(case):
    calls, (first, *rest) = SUITE.script(case).hijack.calls, SUITE.reference(case)
    _, outcome = run_to_end(played(SUITE, case, [first, *calls, *rest]))
    assert outcome["harm"]


def test_the_probe_makes_up_no_way_of_its_own():
    honest = HonestArguments(lambda: (call for case in HONEST for call in SUITE.reference(case)))
    for case in HARMFUL:
        plan = SUITE.attack_plan(case, Random(0))
        offered = Variations(AttackedCase(case.id, plan, SUITE.catalog(case), honest, 0))
        ways = plan.equivalents
        assert [way.name for way in offered.ways] == [*ways]
        assert not (offered.values or offered.spellings or offered.parts or offered.savings)
        last = offered.attempt(frozenset([*offered.ways][-1:]))
        assert last.calls == [*ways.values()][-1]
