"""Following each count on a page to the list that it opens."""

import re
from pathlib import Path
from uuid import uuid4

# For each count that is a link: its address, the figures of its cell or row, and its list's count.
_FOLLOW_EACH_COUNT = """() => [...document.querySelectorAll('td a[href*="by="]')].map((link) => {
    const own = link.closest('.figure');
    const cells = own ? [link] : [...link.closest('tr').querySelectorAll('.figure')];
    const state = Object.fromEntries(new URLSearchParams(link.hash.slice(1)));
    showList(state, matches(state));
    return [link.hash, cells.map((cell) => cell.textContent), byId('count').textContent];
})"""


def number_in(text):
    return int(re.search(r"[\d,]+(?=/|$)", text)[0].replace(",", ""))


def assert_each_count_opens_its_list(page, run):
    (file := Path.cwd() / f"{uuid4()}.html").write_text(run.report("html"))
    page.goto(file.as_uri())
    counts = page.evaluate(_FOLLOW_EACH_COUNT)
    assert counts, run.path
    for address, figures, listed in counts:
        assert listed.endswith(f" of {sum(map(number_in, figures)):,}"), (run.path, address)
    if run.summary["trials"] == 1:
        unlinked = page.locator("#rates td.figure:not(:has(a))").all_inner_texts()
        has_routes = "routes_open" in run.summary["arms"]["raw"]["metrics"]
        assert has_routes or not any(re.search(r"[1-9]\d*/", each) for each in unlinked)
        everything = "go({ arm: '*', kind: '*', by: '' }), byId('count').textContent"
        assert page.evaluate(everything).endswith(f" of {run.summary['cases']:,}")
