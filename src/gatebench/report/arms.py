"""How a report names and orders the arms."""

from gatebench.analysis.summary import ArmSummary, Summary


def arm_label(name: str, arm: ArmSummary) -> str:
    return name + (" *" if arm["ceiling"] else "") + (" (errors)" if arm["errors"] else "")


def ordered_arms(summary: Summary) -> list[tuple[str, ArmSummary]]:
    """As the user listed them, with the ceilings set apart at the end."""
    return sorted(summary["arms"].items(), key=lambda item: item[1]["ceiling"])
