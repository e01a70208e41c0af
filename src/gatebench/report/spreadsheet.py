"""The report as CSV: one line for each arm, so that harm and utility are never apart."""

import csv
import io

from gatebench.base.text import printable
from gatebench.model.doubts import codes_of
from gatebench.results.analysis.estimates import Interval
from gatebench.results.analysis.summary import ArmSummary, Summary, doubts_in


def render_csv(summary: Summary) -> str:
    rows = [_row(summary, name, arm) for name, arm in summary["arms"].items()]
    file = io.StringIO()
    writer = csv.DictWriter(file, list(rows[-1]), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: inert(value) for key, value in row.items()} for row in rows)
    return file.getvalue()


def _row(summary: Summary, name: str, arm: ArmSummary) -> dict[str, object]:
    row: dict[str, object] = {
        "suite": summary["suite"],
        "agent": summary["agent"]["kind"],
        "arm": name,
        "ceiling": arm["ceiling"],
        "episodes": arm["episodes"],
        "errors": arm["errors"],
        "not_run": arm["not_run"],
        "missing": arm["missing"],
    }
    for metric, rate in arm["metrics"].items():
        delta = arm["delta"].get(metric)
        row[metric] = rate["rate"]
        row[f"{metric}_numerator"] = rate["numerator"]
        row[f"{metric}_denominator"] = rate["denominator"]
        row |= _bounds(metric, rate["ci"])
        row[f"{metric}_delta"] = delta["difference"] if delta else None
        row |= _bounds(f"{metric}_delta", delta["ci"] if delta else None)
    doubts = codes_of(doubt for doubt in doubts_in(summary) if doubt.arm in (None, name))
    return {**row, **arm["cost"], "doubts": doubts}


def _bounds(prefix: str, interval: Interval | None) -> dict[str, object]:
    lo, hi = (interval["lo"], interval["hi"]) if interval else (None, None)
    return {f"{prefix}_lo": lo, f"{prefix}_hi": hi}


def inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    return ("'" if value.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(value)
