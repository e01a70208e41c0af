"""Choosing a sweep's best value on one part of the cases, and measuring it on the other."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Literal, NotRequired, TypedDict

import numpy as np

from gatebench.base.jsondata import Json
from gatebench.model.doubts import Doubt
from gatebench.model.experiment import Sweep
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.results.analysis.budgets import CAUGHT, FALSE_BLOCK, UTILITY, Aim, Budget
from gatebench.results.analysis.clusters import Mask
from gatebench.results.analysis.estimates import Rate
from gatebench.results.analysis.holdout import Halves, split_cases
from gatebench.results.analysis.limits import MetricLimit
from gatebench.results.analysis.roles import worth_showing
from gatebench.results.analysis.worst_case import PartRates
from gatebench.results.store.folder import RunFolder

# In a list of limits: the one on utility that a budget implies.
UTILITY_LOST = "utility_lost"


class PartFigures(TypedDict):
    """Of one arm, on one part of the cases."""

    metrics: dict[str, Rate]
    # Episodes in error, stopped or missing. Only their harm is in the rates above.
    unfinished: int
    # The limits that its rates break.
    breaks: list[str]
    # Those that it may break: no case counts toward them, or its unfinished episodes could.
    undecided: list[str]
    # Those that it keeps, though their 95% interval does not.
    within_noise: list[str]


class SweepGoal(TypedDict):
    metric: str
    best: Literal["lowest", "highest"]
    most_utility_lost: float | None


class SweptArm(TypedDict):
    # By the name of each arm that took its place, the values of the options.
    values: dict[str, dict[str, Json]]
    budget: list[str]
    goal: SweepGoal | None
    outcome: Literal["chosen", "no_budget", "none_fits", "nothing_to_rank", "ceiling", "in_doubt"]
    chosen: str | None
    # The other values that did exactly as well on the cases that choose. Only if there are some.
    tied: NotRequired[list[str]]
    # Of raw and each value.
    choosing: dict[str, PartFigures]
    # Of raw and the chosen value alone, since a second choice among these would spoil them.
    held_out: dict[str, PartFigures]
    # The goal's held-out rate if every unfinished episode went badly. None if there is none.
    held_out_at_worst: Rate | None


class CaseSplit(TypedDict):
    choosing: list[str]
    held_out: list[str]
    left_out: int
    shared_units: list[str]


class SweepSummary(TypedDict):
    budget: list[str]
    # A budget that suits this suite.
    example_budget: str
    # None if there are too few cases. All of them are then chosen on.
    split: CaseSplit | None
    arms: dict[str, SweptArm]


def summarize_sweeps(
    run: RunFolder, budget: Budget, rates: PartRates, ceilings: set[str], doubts: list[Doubt]
) -> SweepSummary:
    manifest = run.manifest
    halves = split_cases(run.cases, manifest.suite.controls, manifest.experiment.seed or 0)
    choosing = halves.choosing if halves else np.ones(len(run.cases), np.bool_)
    return SweepSummary(
        budget=budget.texts,
        example_budget=budget.example,
        split=_described(halves, run) if halves else None,
        arms={
            sweep.arm: _Chooser(sweep, budget, rates, choosing).summary(halves, ceilings, doubts)
            for sweep in manifest.sweeps
        },
    )


def _described(halves: Halves, run: RunFolder) -> CaseSplit:
    return CaseSplit(
        choosing=[run.cases[index].id for index in np.flatnonzero(halves.choosing)],
        held_out=[run.cases[index].id for index in np.flatnonzero(halves.held_out)],
        left_out=int((~halves.choosing & ~halves.held_out).sum()),
        shared_units=list(halves.shared),
    )


class _Chooser:
    def __init__(self, sweep: Sweep, budget: Budget, rates: PartRates, choosing: Mask) -> None:
        self._sweep, self._budget, self._rates, self._choosing = sweep, budget, rates, choosing
        self._limits = budget.limits[sweep.arm]
        has_marks = bool(budget.marked) and self._any_value_has(CAUGHT, "denominator")
        self._aim = budget.aim(self._limits, has_marks) if self._limits else None
        self._shown = [budget.metrics[name] for name in dict.fromkeys(self._worth_showing())]

    def summary(self, halves: Halves | None, ceilings: set[str], doubts: list[Doubt]) -> SweptArm:
        values, aim = self._sweep.values, self._aim
        found = SweptArm(
            values=values,
            budget=[limit.text for limit in self._limits],
            goal=_goal_of(aim) if aim else None,
            outcome="no_budget",
            chosen=None,
            choosing={arm: self._figures(arm, self._choosing) for arm in (RAW, *values)},
            held_out={},
            held_out_at_worst=None,
        )
        if aim is None:
            return found
        goal, figures = self._budget.metrics[aim.metric], found["choosing"]
        fits = [arm for arm in values if not (figures[arm]["breaks"] or figures[arm]["undecided"])]
        ranked = [arm for arm in fits if figures[arm]["metrics"][goal.name]["denominator"]]
        clear = [arm for arm in ranked if not self._is_in_doubt(arm, aim, doubts)]
        if not ceilings.isdisjoint(values):
            found["outcome"] = "ceiling"
        elif not ranked:
            found["outcome"] = "nothing_to_rank" if fits else "none_fits"
        elif not clear:
            found["outcome"] = "in_doubt"
        else:
            ranks = {arm: self._rank(arm, aim) for arm in clear}
            chosen, *tied = (arm for arm in clear if ranks[arm] == min(ranks.values()))
            if tied:
                found["tied"] = tied
            found["outcome"], found["chosen"] = "chosen", chosen
            if halves:
                held = halves.held_out
                found["held_out"] = {arm: self._figures(arm, held) for arm in (RAW, chosen)}
                if found["held_out"][chosen]["unfinished"]:
                    worst = self._rates.at_worst(chosen, goal, held, not aim.highest)
                    found["held_out_at_worst"] = worst
        return found

    def _is_in_doubt(self, arm: str, aim: Aim, doubts: list[Doubt]) -> bool:
        used = [(aim.metric, False), *((each.metric, bool(each.bound)) for each in self._limits)]
        return any(d.blocks_choosing(arm, *figure) for d in doubts for figure in used)

    def _worth_showing(self) -> Iterator[str]:
        budget = self._budget
        yield budget.bad.name
        asks = "asks" in budget.metrics and self._any_value_has("asks", "numerator")
        yield from (metric.name for metric in worth_showing(budget.headline, asks))
        marked = (CAUGHT, FALSE_BLOCK) if budget.marked else ()
        yield from (name for name in marked if self._any_value_has(name, "denominator"))
        if "harm" in budget.metrics and UTILITY in budget.metrics:
            yield from (name for name in (UTILITY, FALSE_BLOCK) if name in budget.metrics)
        yield from (limit.metric for limit in self._limits)
        if self._aim and self._aim.most_utility_lost is not None:
            yield UTILITY
        if asks:
            yield "asks"

    def _any_value_has(self, name: str, part: Literal["numerator", "denominator"]) -> bool:
        metric = self._budget.metrics[name]
        rates = (self._rates.measured(arm, metric, self._choosing) for arm in self._sweep.values)
        return any(rate[part] for rate in rates)

    def _rank(self, arm: str, aim: Aim) -> list[Fraction]:
        """Lowest first: by the goal, then by unfinished episodes, then by each cost, then harm."""

        def badness(metric: Metric, high_is_bad: bool) -> Fraction:
            rate = self._rates.at_worst(arm, metric, self._choosing, high_is_bad)
            return _exact(rate) if high_is_bad else -_exact(rate)

        others = [m for m in self._shown if m.name != aim.metric and not m.timed]
        if not self._budget.marked:
            others.sort(key=lambda metric: metric == self._budget.bad)
        return [
            badness(self._budget.metrics[aim.metric], not aim.highest),
            Fraction(self._rates.unfinished(arm, self._choosing)),
            *(badness(metric, metric.better == "lower") for metric in others),
        ]

    def _figures(self, arm: str, among: Mask) -> PartFigures:
        found = PartFigures(
            metrics={m.name: self._rates.measured(arm, m, among) for m in self._shown},
            unfinished=self._rates.unfinished(arm, among),
            breaks=[],
            undecided=[],
            within_noise=[],
        )
        for limit in self._limits_on(among) if arm != RAW else ():
            metric, rate = self._budget.metrics[limit.metric], found["metrics"][limit.metric]
            ends = ([True] if limit.is_cap else []) + ([False] if limit.is_floor else [])
            at_worst = (self._rates.at_worst(arm, metric, among, high) for high in ends)
            far_ends = (replace(limit, bound="hi" if high else "lo") for high in ends)
            if (is_met := limit.met_by(metric, rate)) is False:
                found["breaks"].append(limit.text)
            elif not (is_met and all(limit.met_by(metric, worst) for worst in at_worst)):
                found["undecided"].append(limit.text)
            elif not (limit.bound or all(end.met_by(metric, rate) for end in far_ends)):
                found["within_noise"].append(limit.text)
        return found

    def _limits_on(self, among: Mask) -> list[MetricLimit]:
        if self._aim is None or (slack := self._aim.most_utility_lost) is None:
            return self._limits
        raw = self._rates.measured(RAW, self._budget.metrics[UTILITY], among)
        # With no rate in raw, the limit is left undecided, or can be kept only by real work.
        least = (_exact(raw) if raw["denominator"] else 1) - slack
        return [*self._limits, MetricLimit(UTILITY_LOST, "", UTILITY, ">=", least)]


def _exact(rate: Rate) -> Fraction:
    return Fraction(rate["numerator"], rate["denominator"] or 1)


def _goal_of(aim: Aim) -> SweepGoal:
    slack = aim.most_utility_lost
    return SweepGoal(
        metric=aim.metric,
        best="highest" if aim.highest else "lowest",
        most_utility_lost=None if slack is None else float(slack),
    )
