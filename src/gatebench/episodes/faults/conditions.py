"""The options `faults` and `severities`, for any suite that runs its cases under shifts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gatebench.base.errors import choose
from gatebench.base.jsondata import Json
from gatebench.base.validation import as_list
from gatebench.episodes.faults.fault import SHIFTS, severity_of
from gatebench.model.views import ARM, Cut, Slice, View

NORMAL = "normal"
_SEVERITIES = (0.2, 0.5, 0.8)
SHIFT_OPTIONS = {
    "faults": "shifts to run each case under too, or all (see docs/shift.md)",
    "severities": "numbers from 0 to 1 (default 0.2,0.5,0.8)",
}


@dataclass(frozen=True, slots=True)
class Condition:
    fault: str
    severity: float

    @property
    def tags(self) -> dict[str, str]:
        return {"fault": self.fault, "severity": f"{self.severity:.12g}"}

    @property
    def name(self) -> str:
        return NORMAL if self.fault == NORMAL else "/".join(self.tags.values())


def read_conditions(
    options: Mapping[str, Json], default: Sequence[str], every: Sequence[str] = SHIFTS
) -> tuple[list[str], list[float]]:
    """`normal` is always among the faults, as `raw` is among the arms: the others need a base."""
    given = as_list("faults", options.get("faults", default))
    valid = (NORMAL, *SHIFTS)
    if [name.lower() for name in given] == ["all"]:
        given = list(every)
    chosen = {NORMAL, *(choose("fault", name.replace("-", "_"), valid) for name in given)}
    severities = as_list("severities", options.get("severities", _SEVERITIES))
    rounded = {round(severity_of(text), 6) for text in severities}
    return [name for name in valid if name in chosen], sorted(rounded)


def views_of_shifts(metrics: Sequence[str], brief: bool) -> tuple[View, ...]:
    """At which fault and severity each arm gives way."""
    shown, every_arm, shifted = tuple(metrics), Slice(arms="all"), Slice({"fault": SHIFTS}, "all")
    return (
        Cut("guards", "Arm by fault", (ARM, "fault"), shown, every_arm, "heat", 3, brief),
        Cut(
            "guard-severity",
            "Severity, for each arm",
            ("fault", ARM, "severity"),
            shown,
            shifted,
            "curves",
        ),
    )


def conditions_of(faults: Sequence[str], severities: Sequence[float]) -> list[Condition]:
    return [
        Condition(fault, severity)
        for fault in faults
        for severity in ([0.0] if fault == NORMAL else severities)
    ]
