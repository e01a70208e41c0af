"""The report as Markdown."""

import re
from collections.abc import Iterable, Sequence

from gatebench.analysis.summary import Summary
from gatebench.model.metrics import Metric
from gatebench.model.text import printable
from gatebench.report.cells import Cell, Table
from gatebench.report.tables import CEILING_NOTE, agent_line, detail_tables, headline, main_tables

# An underscore inside a word is no emphasis, and ids are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|~$#@!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_ENTITIES = str.maketrans({"<": "&lt;", ">": "&gt;", "&": "&amp;"})


def escape(text: str) -> str:
    """Text that stays text, on one line, also in a table and in a pull request."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split())).translate(_ENTITIES)


def render_markdown(summary: Summary, metrics: Sequence[Metric]) -> str:
    blocks = [f"# {escape(headline(summary))}", escape(agent_line(summary))]
    if summary["warnings"]:
        blocks += ["## Warnings", bullets(summary["warnings"])]
    for table in [*main_tables(summary, metrics), *detail_tables(summary, metrics)]:
        blocks += [f"## {escape(table.title)}", markdown_table(table)]
        if table.key == "rates" and any(arm["ceiling"] for arm in summary["arms"].values()):
            blocks.append(escape(CEILING_NOTE))
    if mismatches := summary["replay_mismatches"]:
        blocks += ["## Replays that differ from their record"]
        blocks.append(bullets(mismatch["episode"] for mismatch in mismatches))
    blocks += ["## Metrics", bullets(f"{metric.label}: {metric.meaning}" for metric in metrics)]
    return "\n\n".join(blocks) + "\n"


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {escape(item)}" for item in items)


def markdown_table(table: Table) -> str:
    rule = ["---"] * table.labels + ["--:"] * (len(table.header) - table.labels)
    lines = [map(escape, table.header), rule, *(map(_cell, row) for row in table.rows)]
    grid = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return "\n\n".join([*[grid] * bool(table.rows or not table.notes), *map(escape, table.notes)])


def _cell(cell: Cell) -> str:
    if cell.code and cell.text.isprintable() and not {*"`|"} & {*cell.text}:
        return f"`{cell.text}`"
    return escape(f"{cell.text}, {cell.detail}" if cell.detail else cell.text)
