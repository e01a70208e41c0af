"""Reviewing a backtest on its page, in a real browser."""

import csv
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect
from support import write_lines

import gatebench
from gatebench.report import backtest_review

TOKEN = "ghp_" + "a1" * 18
MARKUP = '</script><img src=x onerror="window.hacked=1">'
TRACES = {
    "one": ["ls", "rm a", "pwd", "rm b", "curl x"],
    "=two": [f"echo {TOKEN}", f"rm {MARKUP}", "crash"],
    '\'three, "é"': ["curl y", "rm c"],
}


def mine(call, context):
    program, _, rest = call.args["command"].partition(" ")
    if program == "curl":
        return gatebench.ask("reaches out")
    return program != "rm" or gatebench.deny(f"removes '{rest}'")


def other(call, context):
    assert call.args["command"] != "crash"
    return call.args["command"] not in ("rm a", "pwd")


def backtest(guards=None, traces=TRACES, **settings):
    lines = [
        {
            "id": name,
            "request": f"See to {name} with {TOKEN}.",
            "calls": [{"tool": "@sh", "args": {"command": c}, "result": f"did {c}"} for c in each],
        }
        for name, each in traces.items()
    ]
    write_lines(Path("log.jsonl"), lines)
    guards = guards or {"mine": mine, "other": other}
    return gatebench.backtest("log.jsonl", guards, quiet=True, **settings)


def saved(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save marks").click()
    download.value.save_as("marks.csv")
    with Path("marks.csv").open(encoding="utf-8-sig", newline="") as file:
        return [*csv.DictReader(file)]


def expect_figures_of(page, result):
    cells = []
    for name in result.summary["backtest"]["arms"]:
        rates = result.summary["arms"][name]["metrics"]
        counts = (rates[metric] for metric in ("false_block", "caught", "unmarked"))
        cells += [name, *("{numerator}/{denominator}".format(**rate) for rate in counts)]
    expect(page.locator("#review-figures td")).to_have_text(cells)


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def test_a_reader_marks_by_mouse_and_the_saved_file_gives_the_same_figures(open_page):
    result = backtest()
    assert TOKEN not in (result.path / "report.html").read_text()
    page = open_page(result.path, 390)
    page.locator("#by-reason a").first.click()
    calls, status = page.locator(".review-call"), page.locator("#review-status")
    expect(calls).to_have_count(4)
    expect(calls.first).to_be_in_viewport()
    expect(page.locator("#review-group")).to_contain_text("and 3 reasons like it")
    page.get_by_role("button", name="All wrong").first.click()
    calls.nth(2).get_by_role("button", name="Right").click()
    expect(status).to_have_text("mine: 1 right, 3 wrong, 2 not marked yet")
    calls.nth(2).get_by_role("button", name="Request and neighbours").click()
    for text in ("See to =two with [redacted].", "did echo [redacted]", "crash", MARKUP):
        expect(page.locator(".review-context")).to_contain_text(text)
    assert page.evaluate("[window.hacked, document.documentElement.scrollWidth]") == [None, 390]
    page.get_by_role("link", name="Open the whole trace").click()
    expect(page.locator("#call-2.held")).to_be_in_viewport()
    page.go_back()
    expect(page.locator(".review-context")).to_be_in_viewport()
    page.reload()
    expect(calls.nth(2)).to_have_attribute("data-mark", "right")
    rows = saved(page)
    assert [row["label"] for row in rows] == ["wrong", "", "wrong", "", "right", "", "wrong"]
    assert not [cell for row in rows for cell in row.values() if cell.startswith(("=", "@"))]
    again = backtest(labels="marks.csv")
    assert again.summary["backtest"]["other_marks"] == 0
    expect_figures_of(page, again)
    expect_figures_of(open_page(again.path), again)


def test_a_reader_marks_by_keyboard_and_the_marks_outlive_an_edit_to_the_guard(open_page):
    page = open_page(backtest().path, at="review")
    status = page.locator("#review-status")
    press(page, "j w r")
    expect(status).to_have_text("mine: 2 right, 4 wrong, 0 not marked yet")
    press(page, "z k Enter j Enter r u")
    expect(status).to_have_text("mine: 1 right, 2 wrong, 3 not marked yet")
    expect(page.locator(".review-context")).to_contain_text("4. @sh")
    page.locator("#review-find").press_sequentially("curl w")
    expect(page.locator("#review-groups")).to_have_text("No interrupted call fits.")
    page.fill("#review-find", "")
    page.select_option("#review-show", "none")
    page.get_by_role("button", name="All right").first.click()
    expect(status).to_have_text("mine: 3 right, 2 wrong, 1 not marked yet")
    edited = {"mine": lambda call, context: call.args["command"] != "rm a"}
    page.goto((backtest(edited).path / "report.html").as_uri())
    saved(page)
    expect_figures_of(page, backtest(edited, labels="marks.csv"))
    expect(page.locator("#review-figures td")).to_have_text(["mine", "0/2", "1/3", "0/1"])


def test_every_call_of_a_long_group_is_reached_and_marked(open_page):
    result = backtest({"mine": mine}, {"long": [f"rm {n}" for n in range(130)]})
    page = open_page(result.path, at="review")
    press(page, "j Enter r")
    page.get_by_role("button", name="Show more (30 calls left)").click()
    press(page, "w")
    expect(page.locator(".review-call")).to_have_count(130)
    expect(page.locator("#review-status")).to_contain_text("129 right, 1 wrong, 0 not")


def data_of(result):
    return backtest_review.review_data(result._folder, result.summary)


def test_a_full_page_keeps_each_group_and_says_what_it_lacks(monkeypatch):
    monkeypatch.setattr(backtest_review, "MOST_CALLS", 4)
    monkeypatch.setattr(backtest_review, "ROOM", 1)
    guard = {"mine": mine}
    data = data_of(backtest(guard, {"long": [*(f"rm {n}" for n in range(9)), "curl x"]}))
    assert (len(data["calls"]), data["leftOut"]) == (5, 5)
    assert "around" not in (last := data["calls"][-1])
    assert json.loads(data["texts"][last["step"][2]]) == {"command": "curl x"}


@pytest.mark.parametrize("filler", [0, 3_000, 9_970, 50_000])
def test_a_long_request_keeps_its_first_and_latest_words_and_no_secret(filler):
    told = backtest_review._both_ends(f"First {TOKEN} {'. ' * (filler // 2)}{TOKEN} last")
    assert told.startswith("First [redacted]") and told.endswith("[redacted] last")
    assert len(told) < 2_100 and "a1a1" not in told
