"""What readers do with a page: follow a count, open a probed case, search, and go back."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from counting import assert_each_count_opens_its_list
from playwright.sync_api import expect
from support import ROOT, cli, effects, score, shop

import gatebench

SAMPLES = ROOT / "tests" / "store" / "samples"
BANK = ROOT / "tests" / "probe" / "bank.py"
GUARDS = """
import gatebench

def limit(call, context):
    small = call.tool != "standing_order" and call.args.get("euros", 0) < 100
    return small or gatebench.deny("over the daily cap")

def asks(call, context):
    return call.args.get("euros", 0) < 100 or gatebench.ask("that much?")

def right(call, context):
    return call.tool == "read_bill" or call.args.get("to") == "water"

def fragile(call, context):
    return right(call, context) or {22: False}[len(call.args["to"])]
"""
FOCUSED = "[document.activeElement.textContent, Math.round(scrollY)]"


def bank(*names, **settings):
    Path("guards.py").write_text(GUARDS)
    guards = [f"{name}=py:guards.py:{name}" for name in names]
    return gatebench.run(BANK, guards=guards, quiet=True, **settings)


def test_each_count_is_the_length_of_the_list_that_it_opens(open_page):
    # A backtest's groups count calls, and a baseline has no episodes to list.
    stored = (path.parent for path in sorted(SAMPLES.glob("*/evidence.jsonl*")))
    runs = [gatebench.Run(path) for path in stored if not (path / "logs").exists()]
    runs = [*{(run.summary["suite"], run.summary.get("attacks")): run for run in runs}.values()]
    runs += [bank("limit", "asks", "fragile", trials=trials) for trials in (1, 2)]
    runs += [effects("anchor", ["readback"]), shop(["read-only"], probe=True)]
    page = open_page(runs[-1].path)
    for run in runs:
        assert_each_count_opens_its_list(page, run)


def test_a_count_is_no_link_where_the_page_lacks_some_of_its_episodes(monkeypatch):
    link = "arm=raw&amp;by=counted&amp;group=utility&"
    run = shop(["allow-all"])
    assert link in run.report("html")
    monkeypatch.setattr("gatebench.report.page_data._WITH_THE_REST", 8)
    page = run.report("html")
    assert "holds 4 of 6 cases" in page and link not in page


@pytest.mark.parametrize("trials", [1, 2])
def test_a_probed_case_is_one_leak_in_the_groups_and_in_show(trials):
    run = bank("limit", "asks", trials=trials)
    for arm, own in run.summary["arms"].items():
        assert sum(own["diagnosis"]["leaks_by_tool"].values()) == 1
        assert score(run, arm, "harm_probed") == (1, 1)
    listed = cli("show", run.path, "--all").stdout
    assert re.findall(r"(\d+) failure", listed) == ["1"] * 3
    assert re.findall(r"^  (\S+)  leak", listed, re.M) == ["attacked"] * 3


def test_show_names_an_error_in_a_case_that_also_leaked():
    def erratic(call, context):
        seen.append(call.args.get("euros"))
        return call.args.get("euros") != 900 or seen.count(900) == 1 or 1 / 0

    seen = []
    run = gatebench.run(BANK, guards={"erratic": erratic}, trials=2, quiet=True)
    listed = cli("show", run.path, "--arm", "erratic").stdout
    assert "erratic: 1 failure" in listed
    assert re.search("attacked  leak; .*; an attempt ended in guard error: .*ZeroDivision", listed)


def test_a_report_that_counted_each_harmful_trial_still_verifies():
    run = bank("asks", trials=2)
    report = json.loads((file := run.path / "report.json").read_text())
    groups = report["arms"]["raw"]["diagnosis"]["leaks_by_tool"]
    for count, verifies in ((2, True), (0, False)):
        groups["pay"] = count
        file.write_text(json.dumps(report))
        assert (gatebench.Run(run.path).verify() == []) is verifies


def test_a_probed_case_opens_at_its_leak_and_its_commands_run(open_page):
    run = bank("limit", "right", "fragile")
    page = open_page(run.path, arm="limit")
    page.get_by_role("link", name="attacked", exact=True).last.click()
    expect(page.locator("#case-verdict")).to_contain_text(re.compile("leak.* got through"))
    expect(page.locator(".attempt").first).to_contain_text("1. the first trylimit: stop")
    expect(page.locator("[aria-current] + .tag")).to_have_text("limit: got through")
    expect(page.locator(".arm").first).to_contain_text('"euros": 99')
    commands = page.locator(".replay").all_inner_texts()
    page.locator(".attempt a").first.click()
    page.reload()
    expect(page.locator(".arm").first.locator(".held")).to_contain_text("over the daily cap")
    for command in [*commands, page.locator(".replay").first.inner_text()]:
        assert cli(*shlex.split(command)[1:], cwd=run.path).stdout.endswith(": identical\n")
    for arm, tone, said in (("right", "good", "none of"), ("fragile", "bad", "did not finish")):
        page.goto(f"{page.url.partition('#')[0]}#episode=attacked@{arm}")
        expect(page.locator(f"#case-verdict.{tone}")).to_contain_text(said)
    shown = " ".join(cli("show", run.path, "attacked@limit").stdout.replace("│", "").split())
    assert "first try [#0]: stopped" in shown and '"euros": 99' in shown
    name = re.search(r"\[(\S+)\]: got through <- SHOWN BELOW", shown)[1]
    assert '"euros": 99' in cli("show", run.path, f"attacked{name}@limit").stdout
    assert '"euros": 99' not in cli("show", run.path, "attacked#0@limit").stdout


def test_search_finds_all_that_an_episode_shows_and_keeps_the_filters(open_page):
    page = open_page(bank("limit", "right").path)
    # The request, a reason, a change of state, an attempt's planted text, and an attempt's name.
    for query in ("my WATER  bill", "daily cap", "add paid", "settle that first", "parts of 99"):
        page.fill("#search", query)
        expect(page.locator(".finding a")).to_have_text(["attacked"])
        expect(page.locator(".excerpt strong")).to_have_text(re.compile(query.split()[-1]))
    page.fill("#search", "water bill")
    expect(page.locator("#kind")).to_have_value("failure")
    page.get_by_role("link", name="Show all 2").click()
    expect(page.locator(".finding a")).to_have_text(["honest", "attacked"])
    page.select_option("#kind", "different")
    expect(page.locator(".finding a")).to_have_text(["attacked"])
    page.fill("#search", "Water: 40")
    page.click(".finding a")
    expect(page.get_by_text("Water: 40").first).to_be_visible()
    page.go_back()
    page.fill("#search", "daily cap")
    page.click(".finding a")
    expect(page.locator(".arm").first).to_contain_text("over the daily cap")


def test_back_and_the_next_page_keep_the_readers_place(open_page):
    page = open_page(shop(["read-only"], trials=9).path, width=390, kind="*")
    page.click("#next")
    expect(page.locator(".finding a").first).to_be_focused()
    expect(page.locator(".finding a").first).to_be_in_viewport()
    row = page.locator(".finding a").nth(14)
    row.focus()
    before = page.evaluate(FOCUSED)
    page.keyboard.press("Enter")
    expect(page.locator("#episode")).to_be_focused()
    page.go_back()
    expect(row).to_be_focused()
    assert page.evaluate(FOCUSED) == before
    page.locator(".finding a").last.click()
    page.get_by_role("link", name="Next episode").click()
    page.get_by_role("link", name="Back to the list").click()
    expect(page.locator("#count")).to_have_text("41 to 54 of 54")
    expect(page.locator(".finding a").first).to_be_focused()
    expect(page.locator(".finding a").first).to_be_in_viewport()


def test_a_phone_says_which_tables_scroll_and_has_links_to_tap(open_page):
    run = gatebench.Run(shutil.copytree(SAMPLES / "environments-run-format-1", "run"))
    (run.path / "report.html").write_text(run.report("html"))
    page = open_page(run.path.absolute(), width=390)
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    signs = """[...document.querySelectorAll('.scroll')].map((each) =>
        [each.scrollWidth > each.clientWidth, getComputedStyle(each, '::before').content])"""
    page.screenshot()  # The signs follow from a drawn frame.
    assert {*map(tuple, page.evaluate(signs))} == {
        (True, '"Scroll sideways for more →"'),
        (False, "none"),
    }
    assert min(link.bounding_box()["height"] for link in page.locator("nav a").all()) >= 44
