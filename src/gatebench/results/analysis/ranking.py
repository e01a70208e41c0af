"""How comparable entries stand to each other, pair by pair."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations

from gatebench.model.metrics import ROUTES_OPEN
from gatebench.model.row import RAW
from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.entry import Entry
from gatebench.results.analysis.estimates import Rate
from gatebench.results.analysis.paired import (
    ArmOutcomes,
    PairedMetric,
    Relation,
    contrast,
    relation,
    standing,
)
from gatebench.results.analysis.roles import is_control, with_first_try
from gatebench.results.analysis.tally import ABSENT

NO_GUARD = "no guard"


@dataclass(slots=True, eq=False)
class Placed:
    entry: Entry
    rates: dict[str, Rate]
    # Why it has no rank, if it has none.
    unranked: str
    # The best and the worst place that the data leaves open.
    rank: tuple[int, int] | None = None
    # Against each entry that it can be compared with.
    against: dict["Placed", list[PairedMetric]] = field(default_factory=dict)

    def relation_to(self, other: "Placed") -> Relation:
        return relation(standing(self.against[other]))

    def those_that(self, *relations: Relation) -> list["Placed"]:
        return [other for other in self.against if self.relation_to(other) in relations]


def missing_side(entry: Entry) -> str | None:
    """The metric that an entry lacks, if it would show harm without its cost or the reverse."""
    names = [m.name for m in entry.contest.metrics if m.headline or m.name == "utility"]
    names = [name for name in names if name != ROUTES_OPEN.name]
    return next((name for name in names if (entry.outcomes[name] == ABSENT).all()), None)


def place(entries: Sequence[Entry]) -> list[Placed]:
    """An entry stands below those that beat it, and above those that it beats."""
    contest = entries[0].contest
    clusters = Clusters(contest.units, contest.controls, names=contest.unit_names)
    metrics = with_first_try(contest.metrics)
    # Where nobody has a guard, it is the agents that are compared.
    has_guards = any(entry.arm != RAW for entry in entries)
    placed = [
        Placed(
            e,
            {m.name: _outcomes(e).rate(m.name, clusters) for m in metrics},
            _why_unranked(e, has_guards),
        )
        for e in sorted(entries, key=lambda entry: (entry.system.name, entry.arm))
    ]
    compared = [each for each in placed if each.unranked in ("", NO_GUARD)]
    for one, other in permutations(compared, 2):
        arms = _outcomes(one.entry), _outcomes(other.entry)
        one.against[other] = [contrast(*arms, metric, clusters) for metric in metrics]
    ranked = [each for each in placed if not each.unranked]
    for each in ranked:
        losses, wins = (sum(not o.unranked for o in each.those_that(r)) for r in ("loses", "beats"))
        each.rank = 1 + losses, len(ranked) - wins
    return sorted(placed, key=lambda p: (p.rank is None, p.rank, p.unranked != NO_GUARD))


def _outcomes(entry: Entry) -> ArmOutcomes:
    return ArmOutcomes(entry.outcomes, entry.touched)


def _why_unranked(entry: Entry, has_guards: bool) -> str:
    useful = next(m.name for m in entry.contest.metrics if m.headline and m.better == "higher")
    if entry.unranked:
        return entry.unranked
    # With nothing done there is no harm either, and no trade-off to weigh.
    if not (entry.outcomes[useful] == 1).any():
        return "does no work"
    if is_control(entry.guards):
        return "a control"
    return NO_GUARD if entry.arm == RAW and has_guards else ""
