"""How a report names and orders the arms."""

from typing import Literal

from gatebench.analysis.summary import ArmSummary, Summary
from gatebench.model.row import RAW

ArmRole = Literal["raw", "guard", "control", "ceiling"]
HEADINGS = {
    "control": "Controls, which allow or deny everything to show what that scores",
    "ceiling": "* Ceilings, which read the answer as no real guard can, and are never ranked",
}


def arm_label(name: str, arm: ArmSummary) -> str:
    return name + (" *" if arm["ceiling"] else "") + (" (errors)" if arm["errors"] else "")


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
    """The arms whose failures a reader wants first: the real guards, or else raw."""
    guards = [name for name, arm in summary["arms"].items() if role_of(name, arm) == "guard"]
    return sorted(guards, key=lambda name: name != summary["leader"]) or [RAW]
