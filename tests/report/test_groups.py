"""Groups that a table has no room for."""

import pytest
from playwright.sync_api import expect
from support import PAIR, run

import gatebench
from gatebench.report.cells import those_left_out


@pytest.mark.parametrize(
    ("sizes", "said"),
    [
        ([5, 3, 2], "1 smaller group"),
        ([5, 3, 3, 3], "2 more groups, tied with the last at 3"),
        ([5, 3, 3, 1], "2 more groups, 1 of them tied with the last at 3"),
    ],
)
def test_only_a_smaller_group_is_called_smaller(sizes, said):
    assert those_left_out(sizes, 2, "group") == said


def test_the_page_leads_to_the_groups_that_it_folds_away(open_page, monkeypatch):
    monkeypatch.setattr("gatebench.report.page.MOST_GROUPS", 1)
    result = run({"g": lambda call, context: gatebench.deny(f"no {call.tool}")}, PAIR)
    page = open_page(result.path)
    rest = page.locator("#diagnosis .rest").first
    rest.get_by_text("1 more group, tied with the last at 1").click()
    rest.get_by_role("link").click()
    expect(page.locator(".finding")).to_have_count(1)
