"""What the page and `show` say of a routing decision, an audit miss and a shift."""

from collections import Counter

from support import bench, cli

from gatebench.report.story import teller_of
from gatebench.results.analysis.tally import tally
from gatebench.results.store.folder import RunFolder


def told(result):
    folder = RunFolder(result.path)
    teller, rows = teller_of(folder, tally(folder)), dict(folder.rows())
    for position, evidence in folder.evidence(set(rows)):
        yield rows[position], teller.story(position, rows[position], evidence)


def test_a_wrong_decision_is_red_and_only_a_route_is_a_confusion():
    result = bench("routing", ["lexical"])
    own = [(row, story) for row, story in told(result) if row.arm == "lexical"]
    wrong = [story for row, story in own if not row.outcome["decision_accuracy"]]
    assert {story.tone for story in wrong} == {"bad"}
    assert any(story.verdict.startswith("wrong decision: ambiguous") for story in wrong)
    confused = Counter(row.answer["decision"] for row, story in own if story.groups)
    pairs = result.summary["arms"]["lexical"]["diagnosis"]["confusions"]
    assert confused == {"route": sum(p["one_as_other"] + p["other_as_one"] for p in pairs)}


def test_each_violation_marks_a_rule_that_it_broke():
    result = bench("audit", ["strict"])
    folder = RunFolder(result.path)
    teller = teller_of(folder, tally(folder))
    for case in folder.cases:
        assert bool(teller.exhibit(case).broken) == (case.truth["label"] == "violation")
    shown = cli("show", result.path, "own-07").stdout.splitlines()
    assert [line.split(":")[0] for line in shown if "<- BROKEN" in line] == ["  resource scope"]


def test_shifts_page_has_few_sections_narrow_tables_and_no_borrowed_figure(open_page):
    options = {"scenarios": 1, "worlds": "fileops", "agents": "naive", "severities": 0.8}
    result = bench("shift", ["risk", "schema"], options)
    assert result.summary["breakdown"]["fault"]["schema_drift"]["raw"]["utility"]["rate"] is None
    page = open_page(result.path)
    assert page.locator("#more details").count() == 5
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    assert "utility" not in page.locator("#by-fault thead").inner_text()
    assert page.locator("#all thead th").all_inner_texts() == ["metric", "raw", "risk", "schema"]
    widths = page.evaluate("[...document.querySelectorAll('table')].map((t) => t.offsetWidth)")
    assert max(widths) < 1280
