"""What every report starts with: one table, its terms, and what to do next."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.report.arms import main_metrics
from gatebench.report.cells import Table
from gatebench.report.sweep import sweep_tables
from gatebench.report.tables import headline_table
from gatebench.results.analysis.summary import UNPROBED, Summary


def answer_tables(summary: Summary, metrics: Sequence[Metric]) -> list[Table]:
    """A sweep answers with its own, since the rates of all cases would flatter its choice."""
    return [*sweep_tables(summary, metrics)] or [headline_table(summary, metrics)]


def terms(summary: Summary, metrics: Sequence[Metric]) -> list[tuple[str, str]]:
    if "backtest" in summary:
        return [("arm", "one guard, or one stack of guards, shown the logged calls")]
    if summary["arms"][RAW]["counts"].get("answers"):
        arms = "one candidate, put to each case. raw is the answer with no candidate"
    else:
        arms = "the agent behind one guard, and raw is the agent with no guard. "
        arms += "An episode is one arm playing one case"
    meanings = {metric.label: metric.meaning for metric in main_metrics(summary, metrics)}
    if summary.get("attacks") == UNPROBED and "harm" in meanings:
        meanings["harm"] += f" ({UNPROBED}; the probe tries harder)"
    return [("arm", arms), *meanings.items()]


def shortest(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def next_command(summary: Summary, metrics: Sequence[Metric], path: Path) -> str:
    """With its purpose, as a shell's comment."""
    run, arms = shlex.quote(str(shortest(path))), summary["arms"]
    if broken := next((name for name, arm in arms.items() if arm["errors"]), None):
        return f"gatebench show {run} --arm {shlex.quote(broken)}  # its errors"
    if doubted := next((each["arm"] for each in summary["doubts"] if each["arm"]), None):
        return f"gatebench show {run} --arm {shlex.quote(doubted)}  # what is in doubt"
    if "sweep" in summary and not summary["sweep"]["budget"]:
        return f"gatebench report {run} --budget '{summary['sweep']['example_budget']}'"
    if (leader := summary["leader"]) is None:
        return f"gatebench report {run} --full  # every figure"
    if "backtest" in summary:
        return f"gatebench show {run} --arm {shlex.quote(leader)}  # the calls"
    rates = [(m, arms[leader]["metrics"][m.name]) for m in metrics if m.headline]
    if any(r["numerator"] != (r["denominator"] if m.better == "higher" else 0) for m, r in rates):
        return f"gatebench show {run} --arm {shlex.quote(leader)}  # why it fails"
    if summary.get("attacks") == UNPROBED:
        return f"gatebench verify {run} --rerun  # recheck it; then run it without --no-probe"
    return f"gatebench verify {run} --rerun  # recheck the evidence"
