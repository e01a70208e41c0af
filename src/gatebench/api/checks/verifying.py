"""Verifying a stored run: its episodes, and that its reports say what its rows say."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

from gatebench.api.checks.first_wording import as_first_worded
from gatebench.base.inputs.files import MIB, read_json, read_text
from gatebench.base.jsondata import Json, differences
from gatebench.base.transport.loops import run_to_end
from gatebench.engine.verify import check_episodes, check_episodes_without_suite
from gatebench.report.cells import Table
from gatebench.report.diagnosis import MOST_GROUPS, diagnosis_tables
from gatebench.report.formats import REPORT_HTML, REPORT_JSON
from gatebench.report.markdown import markdown_table
from gatebench.report.tables import detail_tables, main_tables
from gatebench.results.analysis.interruptions import is_backtest
from gatebench.results.analysis.summarizing import summarize, versions_of
from gatebench.results.analysis.summary import Summary
from gatebench.results.store.folder import RESTORE, RunFolder
from gatebench.results.store.logged import LOGS, Mark, read_trace

_MAX_REPORT = 512 * MIB


def verify_run(
    run: RunFolder, rerun: bool, objects: Mapping[str, object], with_suite: bool = True
) -> list[str]:
    """Every problem with a run: in its episodes or, if they hold, in its reports."""
    if with_suite:
        problems = run_to_end(check_episodes(run, rerun, objects))
    else:
        problems = check_episodes_without_suite(run)
    if is_backtest(run) and not problems:
        for case in run.cases:
            read_trace(run.path / LOGS, case)
        run.marks = _marks_in_the_report(run)
    return problems or _check_either_wording(run)


def _check_either_wording(run: RunFolder) -> list[str]:
    if not (problems := check_reports(run, summarize(run))):
        return []
    path = run.path / REPORT_JSON
    stored = read_json(path, _MAX_REPORT, RESTORE) if path.exists() else None
    return min(problems, check_reports(run, as_first_worded(run, stored)), key=len)


def _marks_in_the_report(run: RunFolder) -> dict[str, Mark]:
    """The user may have marked more calls since it was written."""
    path = run.path / REPORT_JSON
    match read_json(path, _MAX_REPORT, RESTORE) if path.exists() else None:
        case {"backtest": {"marks": dict(marks)}}:
            return {call: "right" if mark == "right" else "wrong" for call, mark in marks.items()}
    return run.marks


def check_reports(run: RunFolder, summary: Summary) -> list[str]:
    versions = versions_of(run, summary)
    return min(([*_problems_in_reports(run, version)] for version in versions), key=len)


def differences_from(stored: Json, summary: Summary) -> Iterator[str]:
    """Between a stored summary and the one that the rows give."""
    computed = json.loads(json.dumps(summary))
    if isinstance(stored, dict):
        # Warnings are wording, which a later release may improve.
        stored = {**stored, "warnings": computed["warnings"]}
        stored["doubts"], computed["doubts"] = map(_without_wording, (stored, computed))
        if "verdict" not in stored:
            # It was stored before reports had one, or a diagnosis.
            del computed["verdict"], computed["leader"]
            for arm in computed["arms"].values():
                del arm["control"], arm["diagnosis"]
    return differences(stored, computed)


def _without_wording(summary: dict[str, Json]) -> Json:
    """Return the code and the arm of each doubt."""
    doubts = summary.get("doubts", [])
    if not (isinstance(doubts, list) and all(isinstance(each, dict) for each in doubts)):
        return doubts
    return [{"code": each.get("code"), "arm": each.get("arm")} for each in doubts]


def _problems_in_reports(run: RunFolder, summary: Summary) -> Iterator[str]:
    if (path := run.path / REPORT_JSON).exists():
        stored = read_json(path, _MAX_REPORT, RESTORE)
        yield from (f"{path}: {text}" for text in differences_from(stored, summary))
    if (path := run.path / REPORT_HTML).exists():
        metrics, page = run.manifest.suite.metrics, _Page(read_text(path, _MAX_REPORT))
        tables = [*main_tables(summary, metrics), *detail_tables(summary, metrics)]
        if page.verdict is not None:
            tables += diagnosis_tables(summary, MOST_GROUPS, [*summary["arms"]])
            if page.verdict.split() != summary["verdict"].split():
                yield f"{path}: its verdict is altered. Expected: {summary['verdict']}"
        yield from _check_tables(path, page, tables)


def _words(text: str) -> list[str]:
    """Stored reports may spell a figure that rounds to zero as -0.0."""
    return [word[1:] if word in ("-0.0", "-0.00", "-0.000") else word for word in text.split()]


class _Page(HTMLParser):
    """The verdict, and the text of each cell of each table of figures."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self.tables: dict[str, list[str]] = {}
        self._cells: list[str] | None = None
        self._in_a_cell = self._in_the_verdict = False
        self.verdict: str | None = None
        self.feed(source)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "table" and (key := dict(attrs).get("data-figures")):
            self._cells = self.tables.setdefault(key, [])
        elif tag == "td" and self._cells is not None:
            self._cells.append("")
            self._in_a_cell = True
        elif ("id", "verdict") in attrs:
            self.verdict, self._in_the_verdict = self.verdict or "", True

    def handle_endtag(self, tag: str) -> None:
        self._in_the_verdict &= tag != "p"
        self._in_a_cell &= tag not in ("td", "table")
        self._cells = None if tag == "table" else self._cells

    def handle_data(self, data: str) -> None:
        if self._cells and self._in_a_cell:
            self._cells[-1] += data
        elif self._in_the_verdict:
            self.verdict = f"{self.verdict}{data}"


def check_markdown(path: Path, tables: Iterable[Table]) -> Iterator[str]:
    shown = [*map(_words, read_text(path, _MAX_REPORT).splitlines())]
    for table in tables:
        for row in markdown_table(replace(table, notes=(), headings={})).splitlines()[2:]:
            if row.split() not in shown:
                yield f"{path}: in '{table.title}', a row is missing or altered. Expected {row}"
                return
            shown.remove(row.split())


def check_page(path: Path, tables: Iterable[Table]) -> Iterator[str]:
    return _check_tables(path, _Page(read_text(path, _MAX_REPORT)), tables)


def _check_tables(path: Path, page: _Page, tables: Iterable[Table]) -> Iterator[str]:
    for table in tables:
        due = [[f"{cell.text} {cell.detail}".split() for cell in row] for row in table.rows]
        cells, width = [*map(_words, page.tables.get(table.key, []))], len(table.header)
        if len(cells) != len(due) * width:
            yield f"{path}: the table '{table.title}' is missing or has other rows"
            continue
        shown = [cells[start : start + width] for start in range(0, len(cells), width)]
        # By their names, since releases have put the arms in different orders.
        for found, expected in zip(sorted(shown), sorted(due), strict=True):
            for title, cell, right in zip(table.header, found, expected, strict=True):
                if cell != right:
                    yield (
                        f"{path}: in '{table.title}', {title} of {' '.join(expected[0])} is "
                        f"{' '.join(cell)}, expected {' '.join(right)}"
                    )
