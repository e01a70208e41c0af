"""An answer as a piece of HTML, for a notebook's cell."""

from collections.abc import Sequence

from gatebench.base.text import printable
from gatebench.model.metrics import Metric
from gatebench.report.arms import doubt_lines
from gatebench.report.cells import Table
from gatebench.report.procedures import sections_of
from gatebench.results.analysis.summary import Summary


def render_cell(
    verdict: str, about: str, tables: Sequence[Table], doubts: list[str], warnings: list[str]
) -> str:
    # Imported late: a run that is never shown needs no templates.
    from gatebench.report.page import render_template

    said = {"doubts": doubts, "warnings": warnings}
    return printable(
        render_template("notebook.html", verdict=verdict, about=about, tables=tables, **said)
    )


def run_for_a_notebook(summary: Summary, metrics: Sequence[Metric]) -> str:
    sections = sections_of(summary, metrics)
    about, tables = f"{sections.headline()}. {sections.agent_line()}", sections.answer_tables()
    return render_cell(summary["verdict"], about, tables, doubt_lines(summary), summary["warnings"])
