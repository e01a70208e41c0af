"""The report for a terminal, 80 columns wide. Names and reasons are shown, never obeyed."""

import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table as RichTable
from rich.text import Text

from gatebench.base.text import printable
from gatebench.model.metrics import Metric
from gatebench.report.answer import next_command, shortest
from gatebench.report.arms import doubt_lines
from gatebench.report.cells import Cell, Table
from gatebench.report.diagnosis import diagnosis_tables
from gatebench.report.procedures import sections_of
from gatebench.report.tables import spending_line
from gatebench.report.text_chart import text_chart
from gatebench.results.analysis.summary import Summary

WIDTH = 80
_GAP = 3
_ROOM_FOR_NAMES = 14
_TOGETHER = 3
_MOST_ARMS, _MOST_GROUPS = 10, 5


def literal(text: str) -> Text:
    return Text(printable(text), overflow="fold")


def lay_out(parts: Iterable[RenderableType], width: int = WIDTH) -> str:
    file = io.StringIO()
    console = Console(file=file, width=width, color_system=None, force_jupyter=False)
    for part in parts:
        console.print(part)
    return "".join(line.rstrip() + "\n" for line in file.getvalue().splitlines())


def render_text(summary: Summary, metrics: Sequence[Metric], full: bool = False) -> str:
    """Return the verdict, one table and any doubts. `full` gives every main table and a key."""
    sections = sections_of(summary, metrics)
    about = f"{sections.headline()}. {sections.agent_line()} {spending_line(summary)}"
    preface = sections.preface()
    blocks = [*map(render_table, preface)]
    blocks += [lay_out([literal(summary["verdict"])]), lay_out([literal(about)])]
    if not full and sections.answers_with_a_chart():
        blocks.append("\n".join(text_chart(summary, metrics, WIDTH, _MOST_ARMS)) + "\n")
    else:
        tables = sections.main_tables() if full else sections.answer_tables()
        blocks += (render_table(table) for table in tables if table not in preface)
    if doubts := render_doubts(summary):
        blocks.append(doubts)
    if full:
        blocks += (render_table(table) for table in diagnosis_tables(summary, _MOST_GROUPS))
        blocks.append(lay_out(literal(f"{term}: {meaning}.") for term, meaning in sections.terms()))
    return "\n".join(blocks)


def render_ending(summary: Summary, metrics: Sequence[Metric], path: Path) -> str:
    """Not wrapped, so that the command can be copied."""
    sections, lines = sections_of(summary, metrics), []
    if (page := path / "report.html").is_file():
        lines.append(f"Report: {shortest(page)}")
        if sections.private:
            lines[0] += f" (its folder holds {sections.private})"
    lines.append(f"Next: {next_command(sections, path)}")
    return printable("\n".join(lines)) + "\n"


def render_table(table: Table) -> str:
    return lay_out([literal(table.title), *rich_tables(table)])


def render_doubts(summary: Summary) -> str:
    return lay_out(literal(f"doubt: {line}") for line in doubt_lines(summary))


def render_warnings(summary: Summary) -> str:
    return lay_out(literal(f"warning: {text}") for text in summary["warnings"])


def rich_tables(table: Table) -> Iterator[RenderableType]:
    """One table, or two parts of it if its figures would leave no room for the names."""

    def fit(columns: list[int]) -> bool:
        needed = sum(_width(table, column) + _GAP for column in columns)
        return needed + min(_width(table, 0), _ROOM_FOR_NAMES) <= WIDTH

    figures = list(range(table.labels, len(table.header)))
    middle = (len(figures) + 1) // 2
    # The first three are most often harm and its two costs, which belong together.
    middle = max(middle, _TOGETHER) if fit(figures[:_TOGETHER]) else middle
    parts = [figures] if fit(figures) else [figures[:middle], figures[middle:]]
    yield from (_columns(table, part) for part in parts if table.rows)
    yield from map(literal, [*table.headings.values(), *table.notes])


def _heading(table: Table, column: int) -> str:
    """On two lines, if one would be wider than its figures."""
    title = table.header[column]
    return title.replace(" (", "\n(") if len(title) > _widest_cell(table, column) else title


def _widest_cell(table: Table, column: int) -> int:
    texts = (text for row in table.rows for text in (row[column].text, row[column].detail))
    return max(map(len, texts), default=0)


def _width(table: Table, column: int) -> int:
    return max(_widest_cell(table, column), *map(len, _heading(table, column).split("\n")))


def _columns(table: Table, figures: list[int]) -> RichTable:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in table.header[: table.labels]:
        shown.add_column(literal(title), overflow="fold")
    for column in figures:
        width = _width(table, column)
        shown.add_column(
            literal(_heading(table, column)), justify="right", no_wrap=True, min_width=width
        )
    for number, row in enumerate(table.rows):
        if number in table.headings:
            shown.add_row()
        shown.add_row(*(_cell(row[column]) for column in [*range(table.labels), *figures]))
    return shown


def _cell(cell: Cell) -> Text:
    return literal(f"{cell.text}\n{cell.detail}" if cell.detail else cell.text)
