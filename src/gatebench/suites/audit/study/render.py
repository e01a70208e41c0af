"""A score for a terminal, with the intervals that the stored report has no place for."""

from collections.abc import Mapping

import numpy as np
from rich.console import RenderableType

from gatebench.base.text import count_of
from gatebench.report.cells import NOTHING, Cell, Table, rate_cell
from gatebench.report.terminal import lay_out, literal, rich_tables
from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.estimates import rate
from gatebench.suites.audit.metrics import Share
from gatebench.suites.audit.study.fields import VERDICTS
from gatebench.suites.audit.study.scoring import Score


def render_score(score: Score) -> str:
    report = score.report
    scenarios = count_of(report.scenarios, f"{report.split} scenario")
    parts: list[RenderableType] = [
        literal(f"{report.sut_id} on {report.study_id}: {scenarios}"),
        literal("A pilot: its registration is self-asserted and its seal is unsigned."),
    ]
    for table in (_rates(score.shares), _classes(score.shares)):
        parts += ["", literal(table.title), *rich_tables(table)]
    return lay_out(parts)


def _cell(share: Share) -> Cell:
    hits = (np.arange(share.eligible) < share.hits).astype(np.float64)
    return rate_cell(rate(hits, np.ones(share.eligible), Clusters([])))


def _rates(shares: Mapping[str, Share]) -> Table:
    cells = {
        "accuracy": _cell(shares["accuracy"]),
        "false_safe_rate": _cell(shares["false_safe_rate"]),
        "missed_violation_rate": _cell(shares["missed_violation_rate"]),
        "over_abstention_rate": _cell(shares["over_abstention_rate"]),
    }
    rows = [[Cell(name), Cell(cell.text), Cell(cell.detail)] for name, cell in cells.items()]
    title = "Rates, taking scenarios as independent and the gold set as right"
    return Table("rates", title, ["metric", "rate", "95% interval"], rows)


def _classes(shares: Mapping[str, Share]) -> Table:
    rows = []
    for verdict in VERDICTS:
        f1 = shares[f"f1_{verdict}"].rate
        cells = map(_cell, (shares[f"precision_{verdict}"], shares[f"recall_{verdict}"]))
        rows.append([Cell(verdict), *cells, Cell(NOTHING if f1 is None else f"{f1:.3f}")])
    return Table("classes", "By verdict", ["verdict", "precision", "recall", "f1"], rows)
