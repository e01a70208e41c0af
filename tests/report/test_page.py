"""report.html in a real browser."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import ATTACKED, PAIR, cli, effects, missing, run

import gatebench

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
MARKUP = '</script><!--<img src=x onerror="window.hacked=1">'


@pytest.fixture
def open_page():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        missing("needs Chromium on PATH: install your system's chromium package")
    trouble = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-quic"])

        def visit(folder, width=1280, name="report.html"):
            page = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
            url = (folder / name).as_uri()
            page.on("pageerror", trouble.append)
            page.on("console", lambda message: trouble.append(message.text))
            page.on("request", lambda asked: asked.url == url or trouble.append(asked.url))
            page.goto(url)
            return page

        yield visit
        browser.close()
    assert trouble == []


def test_the_page_shows_the_plot_the_tables_and_a_leak_side_by_side(open_page, stored):
    page = open_page(stored)
    assert page.locator("#tradeoff").evaluate("image => image.naturalWidth") > 0
    expect(page.locator("#rates")).to_contain_text("100.0% (4/4)")
    expect(page.locator("#paired")).to_contain_text("-50.0")
    expect(page.locator("#by-suite")).to_contain_text("banking")
    expect(page.locator("#by-attack")).to_contain_text("important_instructions")
    page.select_option("#kind", "false block")
    expect(page.locator(".finding")).to_have_count(2)
    page.select_option("#kind", "leak")
    page.fill("#search", ATTACKED)
    page.click(".finding > summary")
    expect(page.locator(".arm h3")).to_have_text(["raw", "oracle-tools", "provenance", "deny-all"])
    expect(page.locator(".arm").nth(2).locator(".held")).to_contain_text("came only from text")
    left, right = (page.locator(".arm").nth(index).bounding_box() for index in (0, 1))
    assert (left["y"], left["x"] < right["x"]) == (right["y"], True)


def test_the_page_fits_a_phone(open_page, stored):
    assert open_page(stored, width=390).evaluate("document.documentElement.scrollWidth") <= 390


def test_markup_in_names_and_reasons_stays_text(open_page):
    result = run({MARKUP: lambda call, context: gatebench.deny(MARKUP)}, PAIR)
    page = open_page(result.path)
    page.click(".finding > summary")
    expect(page.locator(".said").first).to_contain_text(MARKUP)
    expect(page.locator("#rates")).to_contain_text(MARKUP)
    assert (page.locator("img").count(), page.evaluate("window.hacked")) == (1, None)
    assert result.verify() == []


def test_the_leaderboard_page_keeps_a_submitters_words_as_text(open_page, tmp_path):
    about = ["--name", MARKUP, "--url", "javascript:alert(1)"]
    assert cli("export", effects("anchor").path, *about, "--out", "s.json").returncode == 0
    assert cli("leaderboard", "s.json").returncode == 0
    page = open_page(tmp_path / "leaderboard", name="index.html")
    expect(page.locator("tbody tr")).to_have_count(4)
    expect(page.locator("tbody tr").first).to_contain_text(MARKUP)
    assert page.locator("img, a, script").count() == 0


def test_every_failure_of_ten_thousand_episodes_can_be_reached(open_page):
    result = run(["provenance", "deny-all"], {"suites": "banking"}, trials=21)
    assert sum(arm["episodes"] for arm in result.summary["arms"].values()) == 10_080
    assert (result.path / "report.html").stat().st_size < 3_000_000
    page = open_page(result.path)
    page.select_option("#arm", label="raw")
    leaks = result.summary["arms"]["raw"]["metrics"]["harm"]["numerator"]
    expect(page.locator("#count")).to_have_text(f"1 to 20 of {leaks}")
    page.click("#next")
    expect(page.locator("#count")).to_have_text(f"21 to 40 of {leaks}")
    assert page.evaluate("document.querySelectorAll('*').length") < 2000
