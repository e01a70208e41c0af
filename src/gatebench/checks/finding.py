"""The outcome of one check, and of all together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# `undecided`: the run cannot tell, because of errors or missing episodes. It never passes.
Status = Literal["pass", "breach", "undecided"]


@dataclass(frozen=True, slots=True)
class Finding:
    name: str
    status: Status
    detail: str
    # The cases behind it.
    cases: tuple[str, ...] = ()


def overall(findings: Sequence[Finding]) -> Status:
    statuses = {finding.status for finding in findings}
    return "breach" if "breach" in statuses else "undecided" if "undecided" in statuses else "pass"
