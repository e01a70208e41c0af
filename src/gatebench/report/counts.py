"""Counts on the page that lead to the episodes which they count."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from gatebench.base.jsondata import Json
from gatebench.model.metrics import ROUTES_OPEN, Metric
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


def _listable(run: RunFolder) -> dict[str, Metric]:
    """Return, by name, the metrics that count whole episodes or cases."""
    metrics = [] if is_backtest(run.manifest) else run.manifest.suite.metrics
    named = {metric.name: metric for metric in (*metrics, *harms_of(metrics))}
    return {name: m for name, m in named.items() if not m.summed and name != ROUTES_OPEN.name}


def counted_in(run: RunFolder, counted: Tally) -> Callable[[int, int, int], list[str]]:
    """Return what gives, for a case, trial and arm, the labels of the metrics that count it."""
    listable, arms = _listable(run), [*counted.arms.values()]
    return lambda case, trial, arm: [
        metric.label
        for name, metric in listable.items()
        if arms[arm].outcomes[name][case, trial] == 1
    ]


def linked(table: Table, run: RunFolder, summary: Summary, data: Json) -> Table:
    """Make each count in a table of rates a link, if the page's `data` lists all that it counts."""
    if table.key not in _OF_ALL_CASES:
        return table
    listable = _listable(run)
    metrics = {
        m.label: listable.get(m.name) for m in (*run.manifest.suite.metrics, *listable.values())
    }
    arms = {arm_label(name, arm): name for name, arm in summary["arms"].items()}
    held = Counter(
        (arm, data["texts"][label])
        for episode in data["episodes"]
        for arm, story in zip(run.grid.arms, episode["stories"], strict=True)
        if story is not None
        for label in data["stories"][story]["groups"][COUNTED]
    )

    def cell_of(cell: Cell, arm: str | None, metric: Metric | None) -> Cell:
        if not (arm and metric and (count := held[arm, metric.label])):
            return cell
        is_whole = count == summary["arms"][arm]["metrics"][metric.name]["numerator"]
        return replace(cell, link=group_link(arm, COUNTED, metric.label)) if is_whole else cell

    columns = [*map(metrics.get, table.header)]
    rows = [
        [cell_of(cell, arms.get(row[0].text), m) for cell, m in zip(row, columns, strict=True)]
        for row in table.rows
    ]
    return replace(table, rows=rows)
