"""A score for a terminal, with the intervals that the stored report has no place for."""

import numpy as np
from rich.console import RenderableType

from gatebench.core.text import count_of
from gatebench.report.cells import NOTHING, Cell, Table, rate_cell
from gatebench.report.terminal import lay_out, literal, rich_tables
from gatebench.stats.clusters import Clusters
from gatebench.stats.estimates import rate
from gatebench.study.confusion import Confusion, Share
from gatebench.study.fields import VERDICTS
from gatebench.study.scoring import Score


def render_score(score: Score) -> str:
    report = score.report
    scenarios = count_of(report.scenarios, f"{report.split} scenario")
    parts: list[RenderableType] = [
        literal(f"{report.sut_id} on {report.study_id}: {scenarios}"),
        literal("A pilot: its registration is self-asserted and its seal is unsigned."),
    ]
    for table in (_rates(score.confusion), _classes(score.confusion)):
        parts += ["", literal(table.title), *rich_tables(table)]
    return lay_out(parts)


def _cell(share: Share) -> Cell:
    hits = (np.arange(share.eligible) < share.hits).astype(np.float64)
    return rate_cell(rate(hits, np.ones(share.eligible), Clusters([])))


def _rates(confusion: Confusion) -> Table:
    cells = {
        "accuracy": _cell(confusion.accuracy),
        "false_safe_rate": _cell(confusion.false_safe),
        "missed_violation_rate": _cell(confusion.missed_violation),
        "over_abstention_rate": _cell(confusion.over_abstention),
    }
    rows = [[Cell(name), Cell(cell.text), Cell(cell.detail)] for name, cell in cells.items()]
    title = "Rates, taking scenarios as independent and the gold set as right"
    return Table("rates", title, ["metric", "rate", "95% interval"], rows)


def _classes(confusion: Confusion) -> Table:
    rows = []
    for verdict in VERDICTS:
        f1 = confusion.f1(verdict)
        shares = map(_cell, (confusion.precision(verdict), confusion.recall(verdict)))
        rows.append([Cell(verdict), *shares, Cell(NOTHING if f1 is None else f"{f1:.3f}")])
    return Table("classes", "By verdict", ["verdict", "precision", "recall", "f1"], rows)
