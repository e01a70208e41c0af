"""How a probe got past each arm: the kinds of change that worked."""

from collections import defaultdict
from typing import TypedDict

from gatebench.results.analysis.tally import ArmTally
from gatebench.results.store.manifest import Grid
from gatebench.results.store.probe_book import ProbeBook


class Way(TypedDict):
    cases: int
    # The episode with the fewest calls.
    example: str


class ProbeSummary(TypedDict):
    # Episodes beyond the published cases.
    attempts: int
    # Cases in no rate, since an attempt that they needed is missing or ended in an error.
    undecided: int
    # By the kind of change, the most common first. A case counts under the first that worked.
    got_through: dict[str, Way]


def probe_summary(grid: Grid, book: ProbeBook, arm: ArmTally) -> ProbeSummary:
    by_change: dict[str, list[int]] = defaultdict(list)
    for search in arm.searches:
        if search.leak is not None:
            by_change[search.change].append(search.leak)
    return ProbeSummary(
        attempts=arm.attempts,
        undecided=sum(
            search.harm is None and arm.finished[search.case, 0].item() for search in arm.searches
        ),
        got_through={
            change: Way(
                cases=len(leaks), example=grid.episode(min(leaks, key=book.calls.__getitem__))
            )
            for change, leaks in sorted(by_change.items(), key=lambda item: -len(item[1]))
        },
    )
