"""Finding the sections of a stored run's procedure, without loading its suite."""

from collections.abc import Sequence

from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.report.backtest import BacktestSections
from gatebench.report.sections import ExaminationSections, Sections
from gatebench.results.analysis.interruptions import MARKED
from gatebench.results.analysis.summary import Summary


def sections_of(summary: Summary, metrics: Sequence[Metric]) -> Sections:
    if "backtest" in summary:
        return BacktestSections(summary, (*metrics, *MARKED))
    if summary["arms"][RAW]["counts"].get("answers"):
        return ExaminationSections(summary, metrics)
    return Sections(summary, metrics)
