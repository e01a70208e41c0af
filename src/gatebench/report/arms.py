"""How a report names and orders the arms."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from gatebench.model.doubts import Doubt
from gatebench.model.metrics import HARM_UNASKED, Metric
from gatebench.model.row import RAW
from gatebench.results.analysis.roles import harms_of, worth_showing
from gatebench.results.analysis.summary import ArmSummary, Summary, doubts_in

ArmRole = Literal["raw", "guard", "control", "ceiling"]
HEADINGS = {
    "control": "Controls, which allow or deny everything to show what that scores",
    "ceiling": "* Ceilings, which read the answer as no real guard can, and are never ranked",
}


def arm_label(name: str, arm: ArmSummary) -> str:
    return name + (" *" if arm["ceiling"] else "") + (" (errors)" if arm["errors"] else "")


def doubt_lines(summary: Summary) -> list[str]:
    """Return each doubt as a line. Arms with the same doubt share one."""
    arms: dict[Doubt, list[str]] = {}
    for doubt in doubts_in(summary):
        arms.setdefault(replace(doubt, arm=None), []).extend(filter(None, [doubt.arm]))
    return [str(replace(doubt, arm=", ".join(names) or None)) for doubt, names in arms.items()]


def anyone_was_asked(summary: Summary) -> bool:
    return any(arm["counts"].get("asked") for arm in summary["arms"].values())


def headline_metrics(summary: Summary, metrics: Sequence[Metric]) -> list[Metric]:
    """Return the headline metrics, without a column of asks if no guard asked anything."""
    return [m for m in worth_showing(metrics, anyone_was_asked(summary)) if m.headline]


def main_metrics(summary: Summary, metrics: Sequence[Metric]) -> list[Metric]:
    """Return those that a chart shows. First-try and unasked harm stand beside harm."""
    shown = headline_metrics(summary, metrics)
    harms = harms_of(metrics) or shown[:1]
    unasked = [m for m in metrics if m.name == HARM_UNASKED.name and anyone_was_asked(summary)]
    return [*harms, *unasked, *(metric for metric in shown if metric not in harms)]


def role_of(name: str, arm: ArmSummary) -> ArmRole:
    if name == RAW:
        return "raw"
    return "ceiling" if arm["ceiling"] else "control" if arm["control"] else "guard"


def ordered_arms(summary: Summary) -> list[tuple[str, ArmSummary]]:
    """As the user listed them, with the controls and then the ceilings set apart at the end."""
    return sorted(summary["arms"].items(), key=lambda a: (a[1]["ceiling"], a[1]["control"]))


def headings(arms: list[tuple[str, ArmSummary]]) -> dict[int, str]:
    roles: list[str] = [role_of(*each) for each in arms]
    return {roles.index(role): text for role, text in HEADINGS.items() if role in roles}


def in_question(summary: Summary) -> list[str]:
    """The arms whose failures a reader wants first: the real guards by rank, or else raw."""
    guards = [name for name, arm in summary["arms"].items() if role_of(name, arm) == "guard"]
    best_first = [*filter(None, [summary["leader"]]), *summary["ranks"]]
    return [name for name in dict.fromkeys([*best_first, *guards]) if name in guards] or [RAW]
