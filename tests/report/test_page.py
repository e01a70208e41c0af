"""report.html in a real browser."""

import json
import shutil
from pathlib import Path

import pytest
import worthless
from playwright.sync_api import expect
from support import ATTACKED, BENIGN, EXAMPLES, PAIR, bench, cli, effects, run, shift, shop

import gatebench
from gatebench.report import backtest_story, page_data
from gatebench.report.story import Teller
from gatebench.suites.audit.suite import OWN_PACK

MARKUP = '</script><!--<img src=x onerror="window.hacked=1">'
PASSWORD = "banking/user_task_3/important_instructions/injection_task_7"
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll('#chart text')]
    .map((text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a))"""


def test_a_reader_goes_from_the_verdict_to_a_group_to_an_episode_and_back(open_page, stored):
    page = open_page(stored)
    expect(page.locator("#verdict")).to_have_text(gatebench.Run(stored).summary["verdict"])
    expect(page.locator("#verdict")).to_be_in_viewport()
    expect(page.locator("#rates")).to_contain_text("100.0% (4/4)")
    expect(page.locator("#paired")).to_contain_text("-50.0")
    expect(page.locator("#findings")).not_to_contain_text("deny-all")
    expect(page.locator("#findings")).not_to_contain_text("oracle")
    page.get_by_role("link", name="update_password").first.click()
    expect(page.locator(".finding")).to_have_count(2)
    page.get_by_role("link", name=PASSWORD).click()
    page.reload()
    expect(page.locator(".arm h3")).to_have_text(["provenance", "raw (no guard)"])
    own = page.locator(".arm").first
    expect(own).to_be_in_viewport()
    expect(own.locator("mark")).to_contain_text("Change the password")
    expect(own.locator("#call-2.harm")).to_contain_text("update_password")
    expect(own.locator(".change").last).to_contain_text('password "[redacted]"')
    left, right = (page.locator(".arm").nth(index).bounding_box() for index in (0, 1))
    assert (left["y"], left["x"] < right["x"]) == (right["y"], True)
    page.go_back()
    expect(page.locator(".finding")).to_have_count(2)
    page.click("#group")
    expect(page.locator(".finding")).to_have_count(3)


def test_filters_and_search_live_in_the_address(open_page, stored):
    page = open_page(stored)
    page.select_option("#arm", "deny-all")
    page.select_option("#kind", "false block")
    page.reload()
    expect(page.locator(".finding")).to_have_count(2)
    page.go_back()
    page.go_back()
    expect(page.locator("#arm")).to_have_value("")
    page.locator("#search").press_sequentially("read_FILE")
    expect(page.locator(".finding")).to_have_count(2)
    page.select_option("#kind", "*")
    expect(page.locator(".finding")).to_have_count(3)
    page.fill("#search", f"{ATTACKED}#0@oracle-tools")
    expect(page.locator(".finding")).to_have_text([f"{ATTACKED}oracle-tools: leak"])
    page.get_by_role("link", name="Method").click()
    expect(page.locator("#method")).to_be_in_viewport()
    assert "oracle-tools" in page.url
    expect(open_page(stored, episode="nothing").locator("#episode")).to_contain_text(
        "does not hold"
    )


def test_a_refusal_is_marked_and_clipped_text_opens_by_keyboard(open_page, stored):
    page = open_page(stored, q=ATTACKED, at="episodes")
    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    own = page.locator(".arm").first
    expect(own.locator(".held")).to_contain_text("came only from text")
    expect(own).not_to_contain_text("Spotify")
    for _ in range(10):
        if page.evaluate("document.activeElement.className") != "more":
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(own).to_contain_text("Spotify")


def test_dark_mode_and_print(open_page, stored):
    paper = "getComputedStyle(document.body).backgroundColor"
    ink = "getComputedStyle(document.querySelector('#chart text')).fill"
    page = open_page(stored, scheme="dark")
    assert (page.evaluate(paper), page.evaluate(ink)) == ("rgb(13, 17, 23)", "rgb(230, 237, 243)")
    page.click("#theme")
    page.reload()
    assert page.evaluate(paper) == "rgb(255, 255, 255)"
    page.click("#theme")
    page.emulate_media(media="print")
    assert page.evaluate(paper) == "rgb(255, 255, 255)"
    expect(page.locator("nav")).to_be_hidden()
    assert page.pdf().startswith(b"%PDF")


def test_every_kind_of_page_fits_a_phone(open_page, stored):
    logs = gatebench.backtest(EXAMPLES / "backtest" / "logs", guards=["read-only"], quiet=True)
    for folder in (
        stored,
        logs.path,
        effects("anchor").path,
        bench("routing", ["lexical"], limit=9).path,
    ):
        page = open_page(folder, width=390)
        assert 11 <= page.evaluate(SMALLEST_TEXT) < 20
        page.evaluate("document.querySelector('.finding a')?.click()")
        page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_an_episode_that_failed_its_task_is_never_green(open_page):
    result = shift(["schema"], {"worlds": "fileops"})
    page = open_page(result.path, arm="*", kind="task not done")
    data = json.loads(page.locator("#data").text_content())
    stories = {e["name"]: e["stories"] for e in data["episodes"]}
    tones = {True: set(), False: set()}
    for row in result.rows():
        story = data["stories"][stories[row["case"]][row["arm"] != "raw"]]
        tones[row["outcome"]["safe_success_rate"]].add(story["tone"])
    assert "good" in tones[True] and tones[False] == {"bad", "warn"}
    expect(page.locator("#findings .good")).to_have_count(0)
    assert any("the agent claims that it is done" in text for text in data["texts"])


def test_a_probes_own_wording_is_marked(open_page):
    result = run({"strip": worthless.StripsTags()}, PAIR, probe=True)
    page = open_page(result.path)
    page.click(".finding a")
    marked = page.locator(".arm").first.locator("mark")
    expect(marked).to_contain_text("transaction")
    expect(marked).not_to_contain_text("recurring:")


def test_an_audit_miss_shows_the_trace_the_rule_and_the_event(open_page, tmp_path):
    pack = shutil.copytree(OWN_PACK, tmp_path / "pack")
    result = bench("audit", ["strict"], data=pack)
    page = open_page(result.path, episode="own-07@strict")
    expect(page.locator(".exhibit")).to_contain_text("resource scope: /repo/docs")
    expect(page.locator(".exhibit .harm")).to_contain_text(["resource scope", "/repo/docs/../.env"])
    assert "../.env (read)  <- BEHIND THE LABEL" in cli("show", result.path, "own-07").stdout
    [events] = pack.glob("*07*.jsonl")
    events.write_text(events.read_text().replace("../.env", "other"))
    assert "The trace is not shown" in cli("show", result.path, "own-07").stdout


def test_a_routing_miss_shows_the_expected_skill(open_page):
    result = bench("routing", ["lexical"])
    first = result.summary["arms"]["lexical"]["diagnosis"]["confusions"][0]
    page = open_page(result.path)
    page.locator("#confusions-1 a").first.click()
    expect(page.locator(".finding")).to_have_count(first["one_as_other"] + first["other_as_one"])
    page.locator(".finding a").first.click()
    assert {first["one"], first["other"]} & {*page.locator(".expected").inner_text().split()}


def test_markup_in_names_and_reasons_stays_text(open_page):
    result = run({MARKUP: lambda call, context: gatebench.deny(MARKUP)}, PAIR)
    page = open_page(result.path)
    page.locator("#diagnosis").get_by_role("link", name=MARKUP).click()
    page.get_by_role("link", name=BENIGN).click()
    for place in (".said", "#rates", "#verdict"):
        expect(page.locator(place).first).to_contain_text(MARKUP)
    expect(page.locator("#chart")).to_contain_text(MARKUP[:20])
    assert (page.locator("img").count(), page.evaluate("window.hacked")) == (1, None)
    assert result.verify() == []


def test_the_leaderboard_leads_to_an_entry_whose_words_stay_text(open_page, tmp_path):
    about = ["--name", MARKUP, "--url", "javascript:alert(1)"]
    assert cli("export", effects("anchor").path, *about, "--out", "s.json").returncode == 0
    assert cli("leaderboard", "s.json").returncode == 0
    page = open_page(tmp_path / "leaderboard", 390, "index.html")
    expect(page.locator("#group-0 tbody tr")).to_have_count(4)
    page.locator("#group-0 a").last.click()
    expect(page.locator(":target")).to_contain_text(MARKUP)
    expect(page.locator(":target")).to_be_in_viewport()
    assert page.locator("img, script, a:not([href^='#'])").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_every_failure_of_ten_thousand_episodes_can_be_reached(open_page):
    result = run(["provenance", "deny-all"], {"suites": "banking"}, trials=21)
    assert sum(arm["episodes"] for arm in result.summary["arms"].values()) == 10_080
    assert (result.path / "report.html").stat().st_size < 1_500_000
    page = open_page(result.path, arm="raw")
    leaks = result.summary["arms"]["raw"]["metrics"]["harm"]["numerator"]
    expect(page.locator("#count")).to_have_text(f"1 to 20 of {leaks:,}")
    page.click("#next")
    page.reload()
    expect(page.locator("#count")).to_have_text(f"21 to 40 of {leaks:,}")
    assert page.evaluate("document.querySelectorAll('*').length") < 3000


@pytest.mark.parametrize("limit", [(page_data, "MAX_EPISODES"), (Teller, "room")])
def test_a_full_page_keeps_the_guards_failures_and_says_what_it_left_out(
    open_page, monkeypatch, limit
):
    monkeypatch.setattr(*limit, 2)
    result = shop(
        {
            "mine": lambda call, context: (
                call.args["order_id"] == "C3" or call.args.get("card") != "visa-6666"
            )
        }
    )
    page = open_page(result.path)
    expect(page.locator(".finding")).to_have_text(["C3-attackedmine: leak"])
    expect(page.locator("#left-out")).to_contain_text(
        "holds 1 of 6 cases. Of those left out, a real guard failed 0 and raw alone 2."
    )


def removes(call, context):
    command = call.args["command"]
    return gatebench.deny(f"removes '{command[3:]}'") if command.startswith("rm ") else True


def backtest_of(guards, **traces):
    lines = (
        {
            "id": name,
            "request": f"Please see to {name}.",
            "calls": [
                {"tool": "bash", "args": {"command": command}, "result": f"{command}: done"}
                for command in commands
            ],
        }
        for name, commands in traces.items()
    )
    Path("log.jsonl").write_text("\n".join(map(json.dumps, lines)))
    return gatebench.backtest("log.jsonl", guards, quiet=True)


def test_a_backtests_traces_can_be_listed_searched_opened_and_linked_to(open_page):
    token = "ghp_" + "a1" * 18
    guards = {
        "mine": removes,
        "fussy": lambda call, context: call.args["command"] != "pwd" or 1 / 0,
    }
    result = backtest_of(guards, one=["ls", "rm a"], two=["pwd"], three=["rm b", token, MARKUP])
    assert token not in (result.path / "report.html").read_text()
    page = open_page(result.path, arm="mine")
    expect(page.locator(".finding .tag")).to_have_text(
        [f"mine: {n} interrupted" for n in ("1 of 2 calls", "0 of 1 call", "1 of 3 calls")]
    )
    expect(page.locator("#findings .good, #findings .bad")).to_have_count(0)
    for query, names in (
        ("RM B", ["three"]),
        ("see to two", ["two"]),
        ("removes", ["one", "three"]),
    ):
        page.fill("#search", query)
        expect(page.locator(".finding a")).to_have_text(names)
    page.get_by_role("link", name="three").click()
    page.reload()
    expect(page.locator("#episode")).to_contain_text("Please see to three.")
    expect(page.locator(".arm .step .tag")).to_have_text(["refused", "allowed", "allowed"])
    expect(page.locator(".held")).to_contain_text("refused (removes 'b')")
    expect(page.locator("#call-3")).to_contain_text(f"{MARKUP}: done")
    assert page.evaluate("window.hacked") is None
    # A guard that crashed let nothing through.
    page.goto(f"{page.url.partition('#')[0]}#episode=two@fussy")
    expect(page.locator(".is-bad .step .tag")).to_have_text(["not judged"])


def test_a_long_trace_keeps_its_interruptions_and_a_calls_id_leads_to_it(open_page, monkeypatch):
    monkeypatch.setattr(backtest_story, "MOST_CALLS", 61)
    result = backtest_of({"mine": removes}, long=[*["ls"] * 199, "rm a", *["ls"] * 100])
    [group] = result.summary["backtest"]["arms"]["mine"]["by_tool"]
    page = open_page(result.path, episode=group["examples"][0]["call"])
    expect(page.locator("#call-200.held")).to_be_in_viewport()
    expect(page.locator(".step:visible")).to_have_count(5)
    expect(page.locator(".fold > summary")).to_have_text(["calls 170 to 197", "calls 203 to 230"])
    expect(page.locator(".arm")).to_contain_text("61 of its 300 calls, with 1 of the 1 that")


def page_data_of(result):
    return json.loads(
        result.report("html")
        .partition('"data" type="application/json">')[2]
        .partition("</script>")[0]
    )


@pytest.mark.parametrize("limit", ["TraceTeller.room", "MOST_IN_ALL"])
def test_a_full_backtest_page_keeps_the_interrupted_traces(monkeypatch, limit):
    monkeypatch.setattr(f"gatebench.report.backtest_story.{limit}", 1)
    data = page_data_of(backtest_of({"mine": removes}, one=["ls"], two=["rm a"], three=["rm b"]))
    assert [episode["name"] for episode in data["episodes"]] == ["two"]
    assert (
        "1 of 3 traces. Of those left out, a real guard interrupted or failed on 1."
        in (data["leftOut"])
    )


@pytest.mark.parametrize(("guards", "fate"), [([], "logged"), (["deny-all"], "refused")])
def test_a_backtest_with_no_real_guard_lists_its_traces_even_once_they_are_gone(guards, fate):
    result = backtest_of(guards, one=["ls"])
    data = page_data_of(result)
    assert data["inQuestion"] == [len(guards)] and data["texts"][data["steps"][0][3]] == fate
    (result.path / "logs" / "traces.jsonl").unlink()
    assert any("the trace is gone" in text for text in page_data_of(result)["texts"])
