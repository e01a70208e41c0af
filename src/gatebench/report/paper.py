"""The Markdown report of a suite with an analysis: a short paper, with its figures."""

from collections.abc import Iterator, Sequence
from posixpath import join
from urllib.parse import quote

from gatebench.model.metrics import Metric
from gatebench.report.cells import Cell, Table, difference_cell, metric_cell
from gatebench.report.markdown import bullets, diagnosis, escape, explained, markdown_table, opening
from gatebench.report.procedures import sections_of
from gatebench.report.view_tables import FAILURES, PREDICTIONS, VERDICTS, labels_of
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.views import Analysis, CutResult, Judged

_RULE = (
    "A prediction is supported if its interval lies on the predicted side of 0, and contradicted "
    "if it lies on the other. A hypothesis is supported if all of its predictions are, and "
    "contradicted if any is."
)


def figure_file(key: str) -> str:
    return f"figure-{key}.svg"


def render_paper(summary: Summary, metrics: Sequence[Metric], folder: str) -> str:
    """`folder` is the way from where the text will lie to the run, which holds the figures."""
    paper = _Paper(summary, summary["analysis"], metrics, folder)
    return "\n\n".join(filter(None, paper.blocks())) + "\n"


class _Paper:
    def __init__(
        self, summary: Summary, analysis: Analysis, metrics: Sequence[Metric], folder: str
    ) -> None:
        self._summary = summary
        self._analysis = analysis
        self._folder = folder
        self._metrics = {metric.name: metric for metric in metrics}
        self._sections = sections = sections_of(summary, metrics)
        self._brief = [table for table in sections.main_tables() if table.key != VERDICTS]
        self._rest = {table.key: table for table in sections.detail_tables()}
        self._drawn = {
            k: cut for k, cut in analysis["cuts"].items() if cut["draw"] and cut["groups"]
        }
        self._tables = 0

    def blocks(self) -> Iterator[str]:
        summary, passages = self._summary, self._analysis["passages"]
        first = self._sections.answer_tables()
        yield from opening(self._sections)
        for table in first:
            yield from self._table(table)
        yield from (explained(self._sections), *diagnosis(summary))
        yield from ("## Method", escape(passages.get("method", "")))
        yield bullets(f"{name}: {_listed(value)}" for name, value in summary["options"].items())
        yield "## More results"
        for table in (table for table in self._brief if table not in first):
            yield from self._table(table)
        for key, cut in self._drawn.items():
            yield from self._figure(key, cut)
        for key, curve in self._analysis.get("curves", {}).items():
            if curve["arms"]:
                yield f"![{escape(curve['title'])}]({quote(join(self._folder, figure_file(key)))})"
        if self._analysis["hypotheses"]:
            yield from ("## Hypotheses", f"They were declared before the run. {_RULE}")
        for key, judged in self._analysis["hypotheses"].items():
            yield from self._hypothesis(key, judged)
        if FAILURES in self._rest:
            yield "## Failures"
            yield from self._table(self._rest[FAILURES])
        if "limits" in passages:
            yield from ("## Limits", escape(passages["limits"]))
        yield "## Appendix"
        for key, table in self._rest.items():
            if key not in (FAILURES, PREDICTIONS):
                title, body = self._table(table)
                yield f"<details><summary>{title.strip('*')}</summary>\n\n{body}\n\n</details>"
        yield bullets(f"{metric.label}: {metric.meaning}" for metric in self._metrics.values())

    def _table(self, table: Table) -> Iterator[str]:
        self._tables += 1
        yield f"**Table {self._tables}. {escape(table.title)}**"
        yield markdown_table(table)

    def _figure(self, key: str, cut: CutResult) -> Iterator[str]:
        title = f"Figure {list(self._drawn).index(key) + 1}. {escape(cut['title'])}"
        yield f"![{title}]({quote(join(self._folder, figure_file(key)))})"
        yield f"**{title}.** {escape(' '.join(self._extremes(cut)))}"

    def _extremes(self, cut: CutResult) -> Iterator[str]:
        for metric in (self._metrics[name] for name in cut["drawn"]):
            groups = [g for g in cut["groups"] if g["metrics"][metric.name]["rate"] is not None]
            shares = [group["metrics"][metric.name]["rate"] or 0.0 for group in groups]
            if len({*shares}) > 1:
                worst = max(shares) if metric.better == "lower" else min(shares)
                group = groups[shares.index(worst)]
                where = " / ".join(labels_of(cut["by"], group["values"], self._summary))
                figure = _said(metric_cell(metric, group["metrics"][metric.name]))
                yield f"The worst {metric.label} is at {where}: {figure}."

    def _hypothesis(self, key: str, judged: Judged) -> Iterator[str]:
        statement = escape(f"{key}. {judged['title']}: {judged['verdict']}")
        yield f"**{statement}**{self._see(judged)}."
        lines = []
        for each in judged["predictions"]:
            claim = f"{self._metrics[each['metric']].label}, {each['says']}"
            found = f"{_said(difference_cell(each['found']), ' points')}, {each['verdict']}"
            found = found if each["found"]["pairs"] else "this run does not hold both sides"
            lines.append(f"{claim} (predicted {each['predicted']}): {found}.")
        yield bullets(lines)

    def _see(self, judged: Judged) -> str:
        if judged["figure"] not in self._drawn:
            return ""
        return f" (Figure {list(self._drawn).index(judged['figure']) + 1})"


def _said(cell: Cell, unit: str = "") -> str:
    return f"{cell.text}{unit}, interval {cell.detail}" if cell.detail else cell.text


def _listed(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
