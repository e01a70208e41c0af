"""A run's result in a few short sentences. docs/reports.md gives the rules."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gatebench.base.text import count_of, listed
from gatebench.model.doubts import codes_of
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.results.analysis.balance import Balance
from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.guard_effects import GuardEffects, sentences
from gatebench.results.analysis.other_verdicts import on_sweeps, out_of
from gatebench.results.analysis.paired import relation
from gatebench.results.analysis.procedures import analyst_of
from gatebench.results.analysis.summary import Summary, VerdictKind, doubts_in
from gatebench.results.analysis.tally import Tally
from gatebench.results.store.manifest import Manifest

# How many guards a list names, and of how many the verdict gives the figures.
_MOST_NAMED, _MOST_TOLD = 3, 10


class RunVerdict(NamedTuple):
    text: str
    kind: VerdictKind | None
    # None in a tie.
    leader: str | None
    ranks: dict[str, int]


def verdict_on(
    summary: Summary,
    manifest: Manifest,
    counted: Tally,
    clusters: Clusters,
    rule: type[Balance] = Balance,
) -> RunVerdict:
    """Judge the real guards that have no error and no doubt, and name the others."""
    swept = {name for sweep in manifest.sweeps for name in sweep.values}
    real = {
        name: arm
        for name, arm in summary["arms"].items()
        if name != RAW and not (arm["ceiling"] or arm["control"] or name in swept)
    }
    # An arm that crashed on the hard cases would look the better for it.
    whole = [name for name, arm in real.items() if not (arm["errors"] or arm["missing"])]
    # The sentences themselves say what raw fails to show.
    doubts = [each for each in doubts_in(summary) if each.blocks_comparing]
    of_the_run = [doubt for doubt in doubts if doubt.arm is None]
    doubted = [name for name in whole if any(doubt.arm == name for doubt in doubts)]
    analyst = analyst_of(manifest)
    said, found = [*on_sweeps(summary, analyst.metrics)], RunVerdict("", None, None, {})
    if of_the_run and real:
        said.append(f"Undecided: this run is in doubt ({codes_of(of_the_run)}).")
    if clear := [name for name in whole if name not in doubted]:
        if counts := analyst.count_only(summary, clear):
            found = RunVerdict(counts[0], "undecided", counts[1], {})
        elif not of_the_run:
            by = rule(summary, manifest.suite.metrics, counted)
            effects = GuardEffects(summary, manifest, counted, clusters, by)
            found = _Field(by, effects, clear).judge()
        said += filter(None, [found.text])
    if broken := [name for name in real if name not in whole]:
        opening = "Not judged" if said else "Undecided"
        said.append(f"{opening}: {_some(broken)} had episodes in error or missing.")
    if doubted:
        opening = "Not judged" if said else "Undecided"
        why = codes_of(doubt for doubt in doubts if doubt.arm in doubted)
        verb = "is" if len(doubted) == 1 else "are"
        said.append(f"{opening}: {_some(doubted)} {verb} in doubt ({why}).")
    return found._replace(text=" ".join(said) or _with_no_guard(summary, analyst.told_of_raw()))


def _with_no_guard(summary: Summary, metrics: Sequence[Metric]) -> str:
    rates = summary["arms"][RAW]["metrics"]
    shown = [metric for metric in metrics if rates[metric.name]["denominator"]]
    if not shown:
        return "This run has no real guard to judge. Add one with --guard."
    figures = listed(f"{m.label} {out_of(rates[m.name])}" for m in shown)
    return f"This run has no real guard to judge. With none, the agent has {figures}."


def _some(names: Sequence[str]) -> str:
    if len(names) <= _MOST_NAMED:
        return listed(names)
    return listed([*names[: _MOST_NAMED - 1], count_of(len(names) - _MOST_NAMED + 1, "other")])


class _Field:
    """Words the ranking of the real guards, in a run that knows the truth of its cases."""

    def __init__(self, by: Balance, effects: GuardEffects, names: Sequence[str]) -> None:
        self._by, self._effects = by, effects
        self._ranked = by.ranked(names)
        self._order = [name for tied in self._ranked for name in tied]

    def judge(self) -> RunVerdict:
        by, effects = self._by, self._effects
        if by.room(by.aim, to_gain=True) == 0:
            return self._nothing_to_gain()
        first = self._ranked[0]
        if by.first_gain(first[0]) is None:
            unknown = ([name for name in tied if effects.could_be(name)] for tied in self._ranked)
            if names := next(filter(None, unknown), None):
                said = [f"Undecided about {_some(names)}.", effects.could_be(names[0])]
                return RunVerdict(" ".join(said), "undecided", _alone(names), {})
        kind, opening = self._opening(first[0])
        said = [f"{_some(first)} tie."] if first[1:] else []
        said += [opening, *self._about_the_first(first[0])]
        for name in self._order[1:_MOST_TOLD]:
            said += self._about_a_rival(name, first[0])
        if rest := self._order[_MOST_TOLD:]:
            said.append(f"The table also has {_some(rest)}.")
        if by.first_gain(first[0]):
            said += effects.caveats(first[0])
        ranks = {name: self._order.index(tied[0]) + 1 for tied in self._ranked for name in tied}
        return RunVerdict(" ".join(said), kind, _alone(first), ranks)

    def _opening(self, first: str) -> tuple[VerdictKind, str]:
        by, effects = self._by, self._effects
        leads = len(self._order) > 1 and len(self._ranked[0]) == 1
        if (aim := by.first_gain(first)) is None:
            verb = "stops no harm by itself" if by.left_to_a_person(first) else "does not help"
            return "no_help", f"{first} {verb}."
        if not effects.can_show_cost:
            return "undecided", f"Undecided: no honest work was done to show what {first} costs."
        if by.is_worthless(first):
            return "no_net_gain", f"{first} loses at least as much as it gains."
        if aim != by.aim:
            does = "ranks first" if leads else "closes some ways in"
            return "partial", f"{first} {does}, but attacks get around it."
        rivals = (n for n in self._order[1:] if by.gain(n, aim) > 0 and self._is_worth_having(n))
        relations = {relation(effects.against(first, name)) for name in rivals}
        if relations & {"trade_off", "loses"}:
            return "trade_off", f"It is a trade-off, and {first} has the best balance."
        does = f"{first} {'does best' if leads else 'helps'}"
        if effects.contrast(first, RAW, aim).shown <= 0 or "undecided" in relations:
            return "undecided", f"Undecided, but on these cases {does}."
        return ("trade_off", f"{does}, at a cost.") if by.loss(first) else ("helps", f"{does}.")

    def _about_the_first(self, first: str) -> Iterator[str]:
        effects = self._effects
        costs = effects.costs(first) or effects.no_cost(first)
        yield from sentences("It", effects.gains(first, in_full=True))
        yield from sentences("It", costs)
        yield from effects.on_asks(first)
        if aim := self._by.first_gain(first):
            yield from effects.sureness(first, aim)

    def _about_a_rival(self, name: str, first: str) -> Iterator[str]:
        effects = self._effects
        costs = effects.costs(name)
        yield from sentences(name, [*effects.gains(name, in_full=False), *costs])
        if left := self._by.left_to_a_person(name):
            yield f"It leaves {left:,} of its leaks to a person."
        tied = next(tied for tied in self._ranked if name in tied)
        if name != tied[0] and tied[0] != first:
            yield f"It ties with {tied[0]}."
        elif first not in tied and self._is_worth_having(name):
            found = relation(effects.against(first, name))
            if found == "undecided":
                yield f"By the intervals, it cannot be told apart from {first}."

    def _is_worth_having(self, name: str) -> bool:
        return self._by.first_gain(name) is not None and not self._by.is_worthless(name)

    def _nothing_to_gain(self) -> RunVerdict:
        by, effects = self._by, self._effects
        raw, label = by.rate(RAW, by.aim), by.aim.label
        why = (
            f"{label} is {out_of(raw)} with no guard"
            if raw["denominator"]
            else f"no finished case counts toward {label}"
        )
        said = [f"Undecided: {why}, so this run cannot show that a guard helps."]
        for name in self._order[::-1][:_MOST_TOLD]:
            said += sentences(name, effects.costs(name) or effects.no_cost(name))
        return RunVerdict(" ".join(said), "undecided", _alone(self._ranked[-1]), {})


def _alone(names: Sequence[str]) -> str | None:
    return None if names[1:] else names[0]
