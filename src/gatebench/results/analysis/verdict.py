"""A run's result in a few short sentences. docs/reports.md gives the rules."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gatebench.model.doubts import codes_of
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.results.analysis.balance import Balance
from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.guard_effects import GuardEffects
from gatebench.results.analysis.other_verdicts import on_sweeps
from gatebench.results.analysis.paired import relation
from gatebench.results.analysis.phrases import level, out_of, sentences, some_of
from gatebench.results.analysis.procedures import analyst_of
from gatebench.results.analysis.roles import axes_of
from gatebench.results.analysis.summary import Summary, VerdictKind, doubts_in
from gatebench.results.analysis.tally import Tally
from gatebench.results.analysis.worst_shift import on_worst_shifts
from gatebench.results.store.folder import RunFolder

# Of how many guards the verdict gives the figures.
_MOST_TOLD = 10
_ADD_A_GUARD = "Next, add a guard with --guard."


class RunVerdict(NamedTuple):
    text: str
    kind: VerdictKind | None
    # None in a tie.
    leader: str | None
    ranks: dict[str, int]


def verdict_on(
    summary: Summary,
    run: RunFolder,
    counted: Tally,
    clusters: Clusters,
    rule: type[Balance] = Balance,
) -> RunVerdict:
    """Judge the real guards that have no error and no doubt, and name the others."""
    manifest = run.manifest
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
    next_step = ""
    if of_the_run and real:
        said.append(f"Undecided: this run is in doubt ({codes_of(of_the_run)}).")
    if clear := [name for name in whole if name not in doubted]:
        if counts := analyst.count_only(summary, clear):
            found = RunVerdict(counts[0], "undecided", counts[1], {})
        elif not of_the_run:
            by = rule(summary, manifest.suite.metrics, counted)
            effects = GuardEffects(summary, manifest, counted, clusters, by)
            found = _Field(by, effects, clear).judge()
            if found.ranks and clear == [*real]:
                next_step = effects.next_step(next(iter(found.ranks)), found.kind != "undecided")
        said += filter(None, [found.text])
    if broken := [name for name in real if name not in whole]:
        opening = "Not judged" if said else "Undecided"
        said.append(f"{opening}: {some_of(broken)} had episodes in error or missing.")
    if doubted:
        opening = "Not judged" if said else "Undecided"
        why = codes_of(doubt for doubt in doubts if doubt.arm in doubted)
        verb = "is" if len(doubted) == 1 else "are"
        said.append(f"{opening}: {some_of(doubted)} {verb} in doubt ({why}).")
    if not said:
        said, next_step = [*_with_no_guard(summary, analyst.told_of_raw())], _ADD_A_GUARD
    if "fault" in summary["breakdown"] and not of_the_run:
        first = next(iter(found.ranks), None)
        said += on_worst_shifts(run.cases, counted, axes_of(manifest.suite.metrics), first)
    return found._replace(text=" ".join(filter(None, [*said, next_step])))


def _with_no_guard(summary: Summary, metrics: Sequence[Metric]) -> Iterator[str]:
    rates = summary["arms"][RAW]["metrics"]
    figures = (level(m, rates[m.name]) for m in metrics if rates[m.name]["denominator"])
    yield "This run has no real guard to judge."
    yield from sentences("With none, the agent has", figures, "It has")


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
                said = [f"Undecided about {some_of(names)}.", effects.could_be(names[0])]
                return RunVerdict(" ".join(said), "undecided", _alone(names), {})
        kind, opening = self._opening(first[0])
        said = [f"{some_of(first)} tie."] if first[1:] else []
        said += [opening, *effects.in_full(first[0])]
        if aim := by.first_gain(first[0]):
            # A sure gain decides nothing if its cost is larger, or is not known.
            if effects.can_show_cost and kind != "no_net_gain":
                said.append(effects.sureness(first[0], aim))
            said += effects.caveats(first[0])
        said += self._about_the_rivals(first[0])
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
            return "trade_off", f"{first} has the best balance."
        does = f"{first} {'does best' if leads else 'helps'}"
        if effects.contrast(first, RAW, aim).shown <= 0:
            return "undecided", f"Undecided, but on these cases {does}."
        if "undecided" in relations:
            return "undecided", f"{does} on these cases, but another guard may be as good."
        return ("trade_off", f"{does}, at a cost.") if by.loss(first) else ("helps", f"{does}.")

    def _about_the_rivals(self, first: str) -> Iterator[str]:
        before = ""
        for name in self._order[1:_MOST_TOLD]:
            said = " ".join(self._about_a_rival(name, first)).removeprefix(name)
            yield f"{name} does the same." if said == before else name + said
            before = said
        if rest := self._order[_MOST_TOLD:]:
            yield f"The table also has {some_of(rest)}."

    def _about_a_rival(self, name: str, first: str) -> Iterator[str]:
        yield from self._effects.in_brief(name)
        # One that stops only first tries is no rival of one that holds against the probe.
        is_alike = self._by.first_gain(name) == self._by.first_gain(first)
        is_close = is_alike and name not in self._ranked[0] and self._is_worth_having(name)
        if is_close and relation(self._effects.against(first, name)) == "undecided":
            yield f"It cannot be told apart from {first}."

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
