"""Checking that the reports kept in a run say what its rows say."""

import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gatebench.core.files import MIB, read_json, read_text
from gatebench.core.jsondata import differences
from gatebench.core.loops import run_to_end
from gatebench.engine.verify import check_episodes, check_episodes_without_suite
from gatebench.report.cells import Table
from gatebench.report.formats import REPORT_HTML, REPORT_JSON
from gatebench.report.markdown import markdown_table
from gatebench.report.summary import Summary, summarize, versions_of
from gatebench.report.tables import detail_tables, main_tables
from gatebench.store.folder import RESTORE, RunFolder

_MAX_REPORT = 512 * MIB
_TABLE = re.compile(r'<table [^<>]*data-figures="([^"]*)">(.*?)</table>', re.DOTALL)
_CELL = re.compile(r"<td[^<>]*>(.*?)</td>", re.DOTALL)
_NEGATIVE_ZERO = re.compile(r"(?<=[\s>])-(?=0\.0+[\s<])")
_TAG = re.compile(r"<[^<>]*>")


def verify_run(
    run: RunFolder, rerun: bool, objects: Mapping[str, object], with_suite: bool = True
) -> list[str]:
    """Every problem with a run: in its episodes or, if they hold, in its reports."""
    if with_suite:
        problems = run_to_end(check_episodes(run, rerun, objects))
    else:
        problems = check_episodes_without_suite(run)
    return problems or check_reports(run, summarize(run))


def check_reports(run: RunFolder, summary: Summary) -> list[str]:
    versions = versions_of(run, summary)
    return min(([*_problems_in_reports(run, version)] for version in versions), key=len)


def _problems_in_reports(run: RunFolder, summary: Summary) -> Iterator[str]:
    if (path := run.path / REPORT_JSON).exists():
        stored, computed = read_json(path, _MAX_REPORT, RESTORE), json.loads(json.dumps(summary))
        if isinstance(stored, dict):
            # Warnings are wording, which a later release may improve.
            stored["warnings"] = computed["warnings"]
        yield from (f"{path}: {text}" for text in differences(stored, computed))
    if (path := run.path / REPORT_HTML).exists():
        metrics = run.manifest.suite.metrics
        yield from check_page(
            path, [*main_tables(summary, metrics), *detail_tables(summary, metrics)]
        )


def _shown_in(path: Path) -> str:
    """Stored reports may spell a figure that rounds to zero as -0.0."""
    return _NEGATIVE_ZERO.sub("", read_text(path, _MAX_REPORT))


def check_markdown(path: Path, tables: Iterable[Table]) -> Iterator[str]:
    shown = iter(_shown_in(path).splitlines())
    for table in tables:
        for row in markdown_table(table).splitlines()[2:]:
            if row not in shown:
                yield f"{path}: in '{table.title}', a row is missing or altered. Expected {row}"
                return


def check_page(path: Path, tables: Iterable[Table]) -> Iterator[str]:
    shown = {
        html.unescape(key): [html.unescape(_TAG.sub("", cell)) for cell in _CELL.findall(body)]
        for key, body in _TABLE.findall(_shown_in(path))
    }
    for table in tables:
        due = [f"{cell.text} {cell.detail}".split() for row in table.rows for cell in row]
        cells = [cell.split() for cell in shown.get(table.key, [])]
        if len(cells) != len(due):
            yield f"{path}: the table '{table.title}' is missing or has other rows"
            continue
        for index, (found, expected) in enumerate(zip(cells, due, strict=True)):
            if found != expected:
                row, column = divmod(index, len(table.header))
                yield (
                    f"{path}: in '{table.title}', {table.header[column]} of "
                    f"{table.rows[row][0].text} is {' '.join(found)}, expected {' '.join(expected)}"
                )
