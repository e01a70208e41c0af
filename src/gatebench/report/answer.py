"""The command that a reader of a report would run next."""

import shlex
from pathlib import Path

from gatebench.report.sections import Sections
from gatebench.results.analysis.roles import axes_of
from gatebench.results.analysis.summary import UNPROBED


def shortest(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def next_command(sections: Sections, path: Path) -> str:
    """Return the command, with its purpose as a shell's comment."""
    summary = sections.summary
    run, arms = shlex.quote(str(shortest(path))), summary["arms"]
    if broken := next((name for name, arm in arms.items() if arm["errors"]), None):
        return f"gatebench show {run} --arm {shlex.quote(broken)}  # its errors"
    if doubted := next((each["arm"] for each in summary["doubts"] if each["arm"]), None):
        return f"gatebench show {run} --arm {shlex.quote(doubted)}  # what is in doubt"
    if "sweep" in summary and not summary["sweep"]["budget"]:
        return f"gatebench report {run} --budget '{summary['sweep']['example_budget']}'"
    if (leader := summary["leader"] or next(iter(summary["ranks"]), None)) is None:
        return f"gatebench report {run} --full  # every figure"
    if purpose := sections.what_show_tells(leader):
        return f"gatebench show {run} --arm {shlex.quote(leader)}  # {purpose}"
    if summary.get("attacks") == UNPROBED:
        return f"gatebench verify {run} --rerun  # recheck it; then run it without --no-probe"
    if summary["doubts"] or summary["verdict_kind"] == "undecided":
        return f"gatebench verify {run} --rerun  # recheck the evidence"
    limits = (
        f"{leader}.{metric.name}{'<=0%' if metric.better == 'lower' else '>=100%'}"
        for metric in axes_of(sections.metrics)
        if arms[leader]["metrics"][metric.name]["denominator"]
    )
    flags = " ".join(f"--require {shlex.quote(limit)}" for limit in limits)
    return f"gatebench check {run} {flags}  # for CI"
