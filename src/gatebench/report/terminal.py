"""The report for a terminal, 80 columns wide. Names and reasons are shown, never obeyed."""

import io
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from gatebench.core.metrics import Metric
from gatebench.core.text import printable
from gatebench.report.summary import Summary
from gatebench.report.tables import CEILING_NOTE, Cell, Table, agent_line, headline, main_tables

WIDTH = 80


def literal(text: str) -> Text:
    return Text(printable(text), overflow="fold")


def lay_out(parts: Iterable[RenderableType], width: int = WIDTH) -> str:
    file = io.StringIO()
    console = Console(file=file, width=width, color_system=None, force_jupyter=False)
    for part in parts:
        console.print(part)
    return "".join(line.rstrip() + "\n" for line in file.getvalue().splitlines())


def render_text(summary: Summary, metrics: Sequence[Metric]) -> str:
    parts: list[RenderableType] = [literal(headline(summary)), literal(agent_line(summary))]
    for table in main_tables(summary, metrics):
        parts += ["", literal(table.title), rich_table(table)]
    if any(arm["ceiling"] for arm in summary["arms"].values()):
        parts += ["", literal(CEILING_NOTE)]
    return lay_out(parts)


def render_warnings(summary: Summary) -> str:
    return lay_out(literal(f"warning: {text}") for text in summary["warnings"])


def rich_table(table: Table) -> RichTable:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, title in enumerate(table.header):
        if index < table.labels:
            shown.add_column(literal(title), overflow="fold")
        else:
            width = max(
                len(text) for row in table.rows for text in (row[index].text, row[index].detail)
            )
            shown.add_column(literal(title), justify="right", no_wrap=True, min_width=width)
    for row in table.rows:
        shown.add_row(*map(_cell, row))
    return shown


def _cell(cell: Cell) -> Text:
    return literal(f"{cell.text}\n{cell.detail}" if cell.detail else cell.text)
