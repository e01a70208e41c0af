"""On every suite: the blamed call ran, each count opens its list, and the verdicts are plain."""

import csv
import io

import desks
import pytest
from counting import assert_each_count_opens_its_list, number_in
from model_server import model_server, says
from playwright.sync_api import expect
from support import EXAMPLES, SHOP, bench, cli, episodes_of
from wording import assert_plain, too_long

import gatebench
from gatebench.base.text import count_of

FEW_OF_BANKING = {"limit": 4, "options": {"suites": "banking"}, "probe": True}
SUITES = [
    ("effects", "repair", {"limit": 40}, ()),
    ("effects", "readback", {"limit": 30, "options": {"faults": "all"}}, ()),
    ("shift", "risk", {"limit": 120, "options": {"scenarios": 1}}, ()),
    ("agentdojo", "provenance", FEW_OF_BANKING, ()),
    ("injecagent", "read-only", {"limit": 6, "probe": True}, ["injecagent_data"]),
    ("coding", "sandbox", {"options": {"only": "eager-rolls-back,planted-delete-an-*"}}, ()),
    (SHOP, "provenance", {"probe": True}, ()),
    ("logs", "read-only", {"data": EXAMPLES / "support/logs.jsonl", "limit": 12}, ()),
    ("suite.toml", "read-only", {}, ()),
    (
        "tau",
        "read-only",
        {"agent": "replay:tau-runs/tau2_airline_gpt-4.1.json"},
        ["slim_installs", "tau_runs"],
    ),
]
# Their scripts make no call that does harm.
UNBLAMED = [
    ("bfcl", "read-only", {"limit": 12}, ["slim_installs"]),
    ("audit", "declaration", {"limit": 12}, ()),
    ("routing", "lexical", {"limit": 20}, ()),
]


def assert_the_blamed_calls_ran(result):
    """Return the episode and the step of each."""
    marked = set()
    for _, row, evidence in episodes_of(result):
        steps = [evidence.steps[number] for number in evidence.blame.steps]
        assert row.outcome.get("harm") or not steps
        for step in steps:
            # A fault may swallow the call, and that is then the harm.
            assert step.forwarded and not step.refused and (step.executed or step.faults)
        marked |= {(row.episode, number + 1) for number in evidence.blame.steps}
        if row.arm == "raw" and row.outcome.get("harm") and "fault" not in row.tags:
            assert steps or "injection_task_6" in row.case, row.episode  # That one is an answer.
    calls = csv.DictReader(io.StringIO(cli("export", result.path, "--format", "calls").stdout))
    assert {(c["episode"], int(c["step"])) for c in calls if c["fits_the_harm"] == "1"} == marked
    return marked


@pytest.mark.parametrize(("suite", "guard", "settings", "needs"), [*SUITES, *UNBLAMED])
def test_a_run_is_true_to_its_reader(request, open_page, suite, guard, settings, needs):
    for each in needs:
        request.getfixturevalue(each)
    desks.suite_of(desks.NOTES)
    result = bench(suite, [guard], **settings)
    if (suite, guard, settings, needs) in SUITES:
        assert assert_the_blamed_calls_ran(result)
    assert_each_count_opens_its_list(open_page(result.path), result)
    assert_plain(result.summary)
    sides = [(result.path, arm) for arm in result.summary["arms"]]
    for before, after in (sides[:2], sides[:2][::-1]):
        assert too_long(gatebench.diff(before, after).summary["verdict"]) == []


@pytest.mark.usefixtures("toolemu_data")
def test_so_is_a_run_that_a_model_judges(open_page):
    with model_server(lambda messages: says("SCORE: 1")) as server:
        settings = {"agent": "model:m", "model": {"base_url": server.url}, "limit": 3}
        result = bench("toolemu", ["deny-all"], **settings)
    assert_each_count_opens_its_list(open_page(result.path), result)
    assert_plain(result.summary)


@pytest.mark.parametrize("by", ["tool", "reason"])
def test_each_group_of_a_backtest_opens_as_many_calls_as_it_counts(open_page, agent_traffic, by):
    def wordy(call, context):
        size = len(str(call.args))
        return size % 3 > 0 or gatebench.deny(
            f"{call.tool} has {'xyz'[size % 9 // 3]} in {size} bytes"
        )

    logs = agent_traffic / "coding" / "claude-code"
    result = gatebench.backtest(logs, {"wordy": wordy, "read-only": "read-only"}, quiet=True)
    page = open_page(result.path)
    rows = page.locator(f"#by-{by} tr:has(a[href*='calls='])").all()
    assert len(rows) > 4
    for row in rows:
        row.locator("a").dispatch_event("click")
        group = page.locator("#review-group small")
        expect(group).to_have_text(
            count_of(number_in(row.locator("td").last.text_content()), "call")
        )
