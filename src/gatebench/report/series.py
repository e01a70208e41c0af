"""One report over several runs, such as one for each public benchmark."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from rich.console import RenderableType

from gatebench.model.metrics import Metric
from gatebench.report.arms import doubt_lines, headline_metrics
from gatebench.report.cells import Table
from gatebench.report.markdown import bullets, escape, markdown_table
from gatebench.report.page import render_template
from gatebench.report.tables import CEILING_NOTE, agent_line, headline, headline_table, rates_table
from gatebench.report.terminal import lay_out, literal, rich_tables
from gatebench.results.analysis.summary import Summary

FORMAT = 1
_TITLE = "Runs"
_ABOUT = "Rates, with 95% intervals. Each run's folder has its full report."


class Series(TypedDict):
    series_format: int
    runs: dict[str, Summary]
    # Why, for each run that could not be made here.
    unavailable: dict[str, str]


Metrics = Mapping[str, Sequence[Metric]]


def series_tables(series: Series, metrics: Metrics) -> list[Table]:
    """Each run's headline, and the figures that its suite always shows together."""
    return [
        rates_table(
            summary,
            [
                m
                for m in metrics[name]
                if m.together or m in headline_metrics(summary, metrics[name])
            ],
            name,
            f"{name} ({headline(summary)}). {agent_line(summary)}",
        )
        for name, summary in series["runs"].items()
    ]


def notes(series: Series) -> list[str]:
    found = [f"{name} was not run: {why}" for name, why in series["unavailable"].items()]
    for name, run in series["runs"].items():
        found += (f"{name}: doubt: {line}" for line in doubt_lines(run))
        found += (f"{name}: {warning}" for warning in run["warnings"])
    arms = (arm for run in series["runs"].values() for arm in run["arms"].values())
    return found + ([CEILING_NOTE] if any(arm["ceiling"] for arm in arms) else [])


def render_text(series: Series, metrics: Metrics) -> str:
    parts: list[RenderableType] = []
    for name, run in series["runs"].items():
        table = headline_table(run, metrics[name])
        parts += [literal(f"{name}. {agent_line(run)}"), *rich_tables(table), ""]
    return lay_out(parts)


def render_markdown(series: Series, metrics: Metrics) -> str:
    blocks = [f"# {_TITLE}", _ABOUT]
    for table in series_tables(series, metrics):
        blocks += [f"## {escape(table.title)}", markdown_table(table)]
    return "\n\n".join([*blocks, "## Notes", bullets(notes(series))]) + "\n"


def render_page(series: Series, metrics: Metrics) -> str:
    tables = series_tables(series, metrics)
    return render_template(
        "tables.html", title=_TITLE, method=_ABOUT, tables=tables, notes=notes(series)
    )
