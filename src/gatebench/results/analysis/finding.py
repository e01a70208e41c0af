"""The outcome of one check, and of all together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from gatebench.base.masking.redaction import masked

# `undecided`: the run cannot tell, as when a doubt bears on the figure. It never passes.
Status = Literal["pass", "breach", "undecided"]


class Figure(NamedTuple):
    """What a finding rests on. With no metric, that is all of the arm's counts."""

    arm: str
    metric: str | None = None
    uses_interval: bool = False


@dataclass(frozen=True, slots=True)
class Finding:
    name: str
    status: Status
    detail: str
    # The cases behind it.
    cases: tuple[str, ...] = ()
    figure: Figure | None = None

    def __post_init__(self) -> None:
        # Both may quote a run's errors and results, and each format of `check` prints them.
        object.__setattr__(self, "detail", masked(self.detail))
        object.__setattr__(self, "cases", tuple(map(masked, self.cases)))


def overall(findings: Sequence[Finding]) -> Status:
    statuses = {finding.status for finding in findings}
    return "breach" if "breach" in statuses else "undecided" if "undecided" in statuses else "pass"
