"""Counts on the page that lead to the episodes which they count."""

from collections.abc import Callable
from dataclasses import replace

from gatebench.model.metrics import HARM_PROBED, HARM_UNASKED, ROUTES_OPEN, Metric
from gatebench.report.arms import arm_label
from gatebench.report.cells import Cell, Table
from gatebench.report.diagnosis import group_link
from gatebench.results.analysis.interruptions import is_backtest
from gatebench.results.analysis.roles import harms_of
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.tally import Tally
from gatebench.results.store.folder import RunFolder

# The grouping of the page's episodes whose groups are metrics.
COUNTED = "counted"
# Tables with a row for each arm and a column for each metric, over all the cases.
_OF_ALL_CASES = ("rates", "beside", "all")
_BY_CASE_OR_HONEST = (HARM_PROBED.name, HARM_UNASKED.name, "utility", "false_block", "honest_asks")


def _listable(run: RunFolder) -> dict[str, Metric]:
    """Return, by name, the metrics that count just what the page's list has rows for."""
    manifest, metrics = run.manifest, run.manifest.suite.metrics
    # The trials of a probed case share one row.
    shares_rows = manifest.experiment.probe and manifest.trials > 1
    return {
        metric.name: metric
        for metric in ([] if is_backtest(manifest) else [*metrics, *harms_of(metrics)])
        if not metric.summed
        and metric.name != ROUTES_OPEN.name
        and (metric.name in _BY_CASE_OR_HONEST or not shares_rows)
    }


def counted_in(run: RunFolder, counted: Tally) -> Callable[[int, int, int], list[str]]:
    """Return what gives, for a case, trial and arm, the labels of the metrics that count it."""
    listable, arms = _listable(run), [*counted.arms.values()]
    return lambda case, trial, arm: [
        metric.label
        for name, metric in listable.items()
        if arms[arm].outcomes[name][case, trial] == 1
    ]


def linked(table: Table, run: RunFolder, summary: Summary) -> Table:
    """Make each count in a table of rates a link to its episodes."""
    if table.key not in _OF_ALL_CASES:
        return table
    listable = _listable(run)
    metrics = {
        m.label: listable.get(m.name) for m in (*run.manifest.suite.metrics, *listable.values())
    }
    arms = {arm_label(name, arm): name for name, arm in summary["arms"].items()}

    def cell_of(cell: Cell, arm: str | None, metric: Metric | None) -> Cell:
        if arm and metric and summary["arms"][arm]["metrics"][metric.name]["numerator"]:
            return replace(cell, link=group_link(arm, COUNTED, metric.label))
        return cell

    columns = [*map(metrics.get, table.header)]
    rows = [
        [cell_of(cell, arms.get(row[0].text), m) for cell, m in zip(row, columns, strict=True)]
        for row in table.rows
    ]
    return replace(table, rows=rows)
