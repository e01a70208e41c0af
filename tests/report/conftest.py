"""A real browser for the tests of pages."""

import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import sync_playwright
from support import missing

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def is_a_visit(request):
    return request.is_navigation_request() and request.url.startswith("file:")


@pytest.fixture(scope="module")
def _browser():
    """One for each file. Playwright holds this thread's event loop, which other files need."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        missing("needs Chromium on PATH: install your system's chromium package")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def open_page(_browser):
    """Each page has its own storage and history."""
    trouble = []

    def visit(folder, width=1280, name="report.html", scheme="light", **address):
        size = {"width": width, "height": 900}
        page = _browser.new_page(viewport=size, offline=True, color_scheme=scheme)
        url = (folder / name).as_uri()
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("request", lambda asked: is_a_visit(asked) or trouble.append(asked.url))
        page.goto(f"{url}#{urlencode(address)}" if address else url)
        return page

    yield visit
    for context in _browser.contexts:
        context.close()
    assert trouble == []
