"""The sections that a report is made of. A procedure overrides those that are its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from gatebench.base.jsondata import Json
from gatebench.model.metrics import Metric
from gatebench.report import tables
from gatebench.report.arms import main_metrics, ordered_arms
from gatebench.report.cells import Table
from gatebench.report.figure import render_figure
from gatebench.report.sweep import sweep_tables
from gatebench.results.analysis.budgets import FALSE_BLOCK
from gatebench.results.analysis.roles import axes_of
from gatebench.results.analysis.summary import UNPROBED, ArmSummary, Summary


@dataclass(frozen=True)
class Sections:
    """The report of an interaction, which compares each arm with raw."""

    summary: Summary
    metrics: Sequence[Metric]

    # What a case is called, and what an arm is.
    unit: ClassVar[str] = "case"
    arm_meaning: ClassVar[str] = (
        "the agent behind one guard, and raw is the agent with no guard. "
        "An episode is one arm playing one case"
    )
    # Whether the cases have a truth, so that one rate can be called better than another.
    ranks: ClassVar[bool] = True

    @property
    def private(self) -> str:
        """What the run holds that its owner may not want to share."""
        return "text from your logs" if self.summary.keys() & {"backtest", "recorded_world"} else ""

    def headline(self) -> str:
        return tables.headline(self.summary)

    def agent_line(self) -> str:
        return tables.agent_line(self.summary)

    def preface(self) -> list[Table]:
        """Return the main tables that a terminal shows before the verdict."""
        return []

    def headline_table(self) -> Table:
        return tables.headline_table(self.summary, self.metrics)

    def answer_tables(self) -> list[Table]:
        """Return the headline table, or a sweep's own: all cases would flatter its choice."""
        severity = tables.severity_tables(self.summary, self.metrics)
        return self.sweep_tables() or [self.headline_table(), *severity]

    def main_tables(self) -> list[Table]:
        """Return the tables of `report --full`."""
        return [*tables.main_tables(self.summary, self.metrics), *self.sweep_tables()]

    def detail_tables(self) -> list[Table]:
        """Return the tables that only the page and Markdown have room for."""
        return tables.detail_tables(self.summary, self.metrics)

    def sweep_tables(self) -> list[Table]:
        return [*sweep_tables(self.summary, self.metrics, self.unit)]

    def terms(self) -> list[tuple[str, str]]:
        """Return the words that the answer uses, each with its meaning."""
        meanings = {metric.label: metric.meaning for metric in self.chart_metrics()}
        if self.summary.get("attacks") == UNPROBED and "harm" in meanings:
            meanings["harm"] += f" ({UNPROBED}; the probe tries harder)"
        return [("arm", self.arm_meaning), *meanings.items()]

    def what_show_tells(self, arm: str) -> str:
        """Say what `gatebench show` would tell of an arm. Empty if nothing."""
        rates, fixes = (own := self.summary["arms"][arm])["metrics"], own.get("fixes")
        if fixes and (fixes["changes"] or any(cell["open"] for cell in fixes["routes"])):
            return "what to fix"
        for metric in (metric for metric in self.metrics if metric.headline):
            rate = rates[metric.name]
            if rate["numerator"] != (rate["denominator"] if metric.better == "higher" else 0):
                return "why it fails"
        return ""

    def answers_with_a_chart(self) -> bool:
        """Tell whether bars take the place of the answer's tables, in text and Markdown."""
        return self.ranks and "sweep" not in self.summary

    def chart_metrics(self) -> list[Metric]:
        return main_metrics(self.summary, self.metrics)

    def chart_arms(self) -> list[tuple[str, ArmSummary]]:
        return ordered_arms(self.summary)

    def sweep_axes(self) -> tuple[Metric, Metric]:
        """Return the metrics up and across. With no false block counted, the suite's own cost."""
        bad, good = axes_of(self.metrics)
        return bad, next(self.counted(FALSE_BLOCK), good)

    def counted(self, *names: str) -> Iterator[Metric]:
        """Yield those of the named metrics for which some arm has a rate."""
        rates = (rate for arm in self.summary["arms"].values() for rate in arm["metrics"].items())
        counted = {name for name, rate in rates if rate["denominator"]}
        return (m for name in names for m in self.metrics if m.name == name and name in counted)

    def figures_alone(self) -> Json:
        """Return the figures with no text of the cases: no tool, argument or reason."""
        parts = "episodes", "errors", "not_run", "missing", "metrics", "cost"
        arms: Json = self.summary["arms"]
        return {
            "format": 1,
            "doubts": [{"code": d["code"], "arm": d["arm"]} for d in self.summary["doubts"]],
            "arms": {name: {key: arm[key] for key in parts} for name, arm in arms.items()},
            **{key: text for key, text in self.summary.items() if key == "recorded_world"},
        }

    def figure_title(self) -> str:
        return against(*axes_of(self.metrics))

    def figure(self, kind: Literal["svg", "png"]) -> bytes:
        return render_figure(self.summary, self.metrics, kind)


class ExaminationSections(Sections):
    """The report of a run in which each case is put to the arm."""

    arm_meaning = "one candidate, put to each case. raw is the answer with no candidate"


def against(up: Metric, across: Metric) -> str:
    return f"{up.label.capitalize()} against {across.label}"
