"""The report as Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from gatebench.base.text import printable
from gatebench.model.metrics import Metric
from gatebench.report.arms import doubt_lines, in_question
from gatebench.report.cells import Cell, Table
from gatebench.report.diagnosis import MOST_GROUPS, diagnosis_note, diagnosis_tables
from gatebench.report.fixes import fix_tables, routes_compared
from gatebench.report.procedures import sections_of
from gatebench.report.sections import Sections
from gatebench.report.text_chart import text_chart
from gatebench.results.analysis.summary import Summary

# An underscore inside a word is no emphasis, and ids are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$#@!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_CHART_WIDTH = 100
_ENTITIES = str.maketrans({"<": "&lt;", ">": "&gt;", "&": "&amp;"})


def escape(text: str) -> str:
    """Text that stays text, on one line, also in a table and in a pull request."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split())).translate(_ENTITIES)


def opening(sections: Sections) -> Iterator[str]:
    """The title, the verdict, the doubts, the warnings and the chart."""
    summary = sections.summary
    yield from (f"# {escape(sections.headline())}", f"**{escape(summary['verdict'])}**")
    yield escape(sections.agent_line())
    if summary["doubts"]:
        yield from ("## Doubts", bullets(doubt_lines(summary)))
    if summary["warnings"]:
        yield from ("## Warnings", bullets(summary["warnings"]))
    if sections.answers_with_a_chart():
        # Indented, since a name could end a fence.
        lines = text_chart(summary, sections.metrics, _CHART_WIDTH)
        yield from ("## Results", "\n".join(f"    {line}" for line in lines))


def explained(sections: Sections) -> str:
    return bullets(f"{term}: {meaning}." for term, meaning in sections.terms())


def diagnosis(summary: Summary) -> Iterator[str]:
    """Yield what to fix in each real guard, and then its failures in groups."""
    if fixes := [table for arm in in_question(summary) for table in fix_tables(summary, arm)]:
        yield "## What to fix"
    for table in [*routes_compared(summary), *fixes]:
        yield from (f"### {escape(table.title)}", markdown_table(table))
    tables = [*diagnosis_tables(summary, MOST_GROUPS)]
    if tables:
        yield "## Why each fails"
        yield escape(diagnosis_note(tables)) + " `gatebench show RUN` leads to the episodes."
    for table in tables:
        yield from (f"### {escape(table.title)}", markdown_table(table))


def render_markdown(summary: Summary, metrics: Sequence[Metric]) -> str:
    sections = sections_of(summary, metrics)
    first, blocks = sections.answer_tables(), [*opening(sections)]
    for table in first:
        blocks += [f"## {escape(table.title)}", markdown_table(table)]
    blocks += [explained(sections), *diagnosis(summary)]
    for table in [*sections.main_tables(), *sections.detail_tables()]:
        if table not in first:
            blocks += [f"## {escape(table.title)}", markdown_table(table)]
    if mismatches := summary["replay_mismatches"]:
        blocks += ["## Replays that differ from their record"]
        blocks.append(bullets(mismatch["episode"] for mismatch in mismatches))
    blocks += ["## Metrics", bullets(f"{metric.label}: {metric.meaning}" for metric in metrics)]
    return "\n\n".join(blocks) + "\n"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {escape(item)}" for item in items)


def markdown_table(table: Table, links: bool = False) -> str:
    """With `links`, the text must hold the anchors that the cells lead to."""
    rule = ["---"] * table.labels + ["--:"] * (len(table.header) - table.labels)
    lines: list[Iterable[str]] = [map(escape, table.header), rule]
    for number, row in enumerate(table.rows):
        if heading := table.headings.get(number):
            lines.append([f"*{escape(heading)}*", *[""] * (len(row) - 1)])
        lines.append([f"[{_cell(c)}]({c.link})" if links and c.link else _cell(c) for c in row])
    grid = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return "\n\n".join(
        [*([grid] if table.rows or not table.notes else []), *map(escape, table.notes)]
    )


def _cell(cell: Cell) -> str:
    if cell.code and "\n" in cell.text:
        return ", then ".join(_cell(Cell(line, code=True)) for line in cell.text.split("\n"))
    if cell.code and cell.text.isprintable() and not {*"`|"} & {*cell.text}:
        return f"`{cell.text}`"
    return escape(f"{cell.text}, {cell.detail}" if cell.detail else cell.text)
