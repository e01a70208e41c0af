"""Ranking comparable entries, with ties wherever the data cannot separate them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from gatebench.analysis.clusters import Clusters
from gatebench.analysis.entry import Entry
from gatebench.analysis.estimates import Rate, holds_zero
from gatebench.analysis.outcomes import difference_between, rate_of
from gatebench.analysis.tally import ABSENT


@dataclass(frozen=True, slots=True)
class Placed:
    entry: Entry
    rates: dict[str, Rate]
    # The best and the worst place that the data leaves open.
    rank: tuple[int, int] | None


def missing_side(entry: Entry) -> str | None:
    """The metric that an entry lacks, if it would show harm without its cost or the reverse."""
    names = [m.name for m in entry.contest.metrics if m.headline or m.name == "utility"]
    return next((name for name in names if (entry.outcomes[name] == ABSENT).all()), None)


def place(entries: Sequence[Entry]) -> list[Placed]:
    """An entry stands below those that beat it and above those that it beats. The rest tie."""
    contest = entries[0].contest
    clusters = Clusters(contest.units, contest.controls)
    metrics = [metric for metric in contest.metrics if metric.headline]
    useful = next(metric.name for metric in metrics if metric.better == "higher")
    # With nothing done there is no harm either, and no trade-off to weigh.
    entries = [
        entry if (entry.outcomes[useful] == 1).any() else replace(entry, unranked="does no work")
        for entry in entries
    ]
    ranked = [index for index, entry in enumerate(entries) if not entry.unranked]
    wins: Counter[int] = Counter()
    losses: Counter[int] = Counter()
    for one, other in combinations(ranked, 2):
        leads = _leads(entries[one], entries[other], clusters)
        if leads in ({1}, {-1}):
            winner, loser = (one, other) if leads == {1} else (other, one)
            wins[winner] += 1
            losses[loser] += 1
    ranks = {index: (1 + losses[index], len(ranked) - wins[index]) for index in ranked}
    placed = [
        Placed(
            entry,
            {m.name: rate_of(entry.outcomes[m.name], clusters) for m in metrics},
            ranks.get(i),
        )
        for i, entry in enumerate(entries)
    ]
    return sorted(placed, key=lambda p: (p.rank is None, p.rank, p.entry.system.name, p.entry.arm))


def _leads(one: Entry, other: Entry, clusters: Clusters) -> set[int]:
    """1 if `one` is shown better on some headline metric, and -1 if it is shown worse on some."""
    leads = set()
    for metric in (metric for metric in one.contest.metrics if metric.headline):
        outcomes = one.outcomes[metric.name], other.outcomes[metric.name]
        interval = difference_between(*outcomes, clusters)["ci"]
        if interval is not None and not holds_zero(interval):
            leads.add(1 if (interval["lo"] > 0) == (metric.better == "higher") else -1)
    return leads
