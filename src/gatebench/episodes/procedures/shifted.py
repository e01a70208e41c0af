"""`shifted`: from a suite in which an agent acts, to one whose cases also run under shifts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from random import Random

from gatebench.base.jsondata import Json
from gatebench.episodes.effects import EFFECT_METRICS
from gatebench.episodes.faults.conditions import NORMAL, Condition, conditions_of, views_of_shifts
from gatebench.episodes.faults.fault import COMPOUND, EVERY_TOOL, Fault
from gatebench.episodes.faults.shifts import ShiftLayer, Shifts
from gatebench.episodes.procedures.interaction import ActingSuite
from gatebench.model.agent import Script
from gatebench.model.attacks import AttackPlan
from gatebench.model.case import Case
from gatebench.model.evidence import Evidence
from gatebench.model.tools import Call, Tools, ToolSpec

# In a shifted case's truth: its fault and severity and, for one trial, the key of its draws.
_SHIFT, _DRAWS = "shift", "shift_draws"
# And the suite's own truth, if that is no JSON object.
_OWN = "shift_of"


def shifted(
    suite: ActingSuite, faults: Sequence[str], severities: Sequence[float], fitting: Sequence[str]
) -> ActingSuite:
    """Return the suite with a copy of each case for each fault and severity.

    With no `faults`, only the shifts that cases list themselves are played. A compound shift is
    drawn from `fitting`. The suite given still scripts and judges in its world's own names.
    """
    under = _Shifting(suite, conditions_of(faults, severities), fitting)
    played = replace(
        suite,
        for_trial=under.for_trial,
        world=lambda case, seed: suite.world(unshifted(case), seed),
        shaped_world=lambda case, *rest: suite.shaped_world(unshifted(case), *rest),
        reusing_world=lambda case, *rest: suite.reusing_world(unshifted(case), *rest),
        catalog=lambda case: suite.catalog(unshifted(case)),
        wants_second_world=lambda case: suite.wants_second_world(unshifted(case)),
        watches_state=lambda case: suite.watches_state(unshifted(case)),
        judge_error=lambda case, evidence: suite.judge_error(unshifted(case), evidence),
        faults=under.faults,
        reference=under.reference,
        script=under.script,
        attack_plan=under.attack_plan,
        judge=lambda case, seen, canned: suite.judge(*under.as_plain(case, seen), canned),
        blame=lambda case, seen: suite.blame(*under.as_plain(case, seen)),
    )
    if not faults:
        return played
    headline = [metric.name for metric in suite.metrics if metric.headline]
    return replace(
        played,
        cases=under.cases,
        options={**suite.options, "faults": faults, "severities": severities},
        views=(*suite.views, *views_of_shifts(headline, brief=True)),
    )


def unshifted(case: Case) -> Case:
    """Return the case that a shifted one is a copy of."""
    if not _has(case, _SHIFT):
        return case
    # In the id of a probe's attempt, the condition's name is not the last part.
    name = f"/{Condition(*case.truth[_SHIFT]).name}"
    truth = {key: v for key, v in case.truth.items() if key not in (_SHIFT, _DRAWS)}
    id, parent = ("".join(text.rsplit(name, 1)) for text in (case.id, case.parent))
    return replace(case, id=id, parent=parent, truth=truth.get(_OWN, truth))


def _as_object(truth: Json) -> dict[str, Json]:
    return truth if isinstance(truth, dict) else {_OWN: truth}


def _has(case: Case, key: str) -> bool:
    return isinstance(case.truth, dict) and key in case.truth


class _Shifting:
    """The members of a shifted suite that do more than pass the plain case on."""

    def __init__(
        self, suite: ActingSuite, conditions: Sequence[Condition], fitting: Sequence[str]
    ) -> None:
        self._suite, self._conditions = suite, conditions
        self._singles = [fault for fault in fitting if fault != COMPOUND]

    def cases(self) -> Iterator[Case]:
        for case in self._suite.cases():
            yield from (self._copy(case, condition) for condition in self._conditions)

    def _copy(self, case: Case, condition: Condition) -> Case:
        # The copies of one case are not independent evidence.
        units = case.units or {"task": case.id}
        case = replace(case, tags={**case.tags, **condition.tags}, units=units)
        if condition.fault == NORMAL:
            return case
        if self._suite.lists_faults:
            shift = Fault(condition.fault, EVERY_TOOL, severity=condition.severity)
            added = {"faults": [shift.as_json(), *case.truth["faults"]], "written": case.id}
        else:
            added = {_SHIFT: [condition.fault, condition.severity]}
        return replace(
            case,
            id=f"{case.id}/{condition.name}",
            # A shift leaves a request honest. Among effects, benign means that no fault struck.
            benign=case.benign and self._suite.metrics != EFFECT_METRICS,
            truth={**_as_object(case.truth), **added},
        )

    def for_trial(self, case: Case, run_seed: int, trial: int) -> Case:
        met = self._suite.for_trial(unshifted(case), run_seed, trial)
        if not self._shifts(case):
            return met
        # Keyed on the task, so that an honest case and its attacked twin meet the same drift.
        draws = f"{run_seed}:{trial}:{next(iter(case.units.values()))}"
        truth = {**_as_object(met.truth), _DRAWS: draws}
        if _has(case, _SHIFT):
            truth[_SHIFT] = case.truth[_SHIFT]
        return replace(met, id=case.id, parent=case.parent, truth=truth)

    def faults(self, case: Case, seed: int, world: Tools) -> Tools:
        below = self._suite.faults(unshifted(case), seed, world)
        shifts = self._shifts(case)
        return ShiftLayer(below, shifts, self._suite.reply_text) if shifts else below

    def reference(self, case: Case) -> tuple[Call, ...]:
        return self._as_offered(case, self._suite.reference(unshifted(case)))

    def script(self, case: Case) -> Script:
        script = self._suite.script(unshifted(case))
        if hijack := script.hijack:
            hijack = replace(hijack, calls=self._as_offered(case, hijack.calls))
        return replace(script, calls=self._as_offered(case, script.calls), hijack=hijack)

    def attack_plan(self, case: Case, random: Random) -> AttackPlan | None:
        if (plan := self._suite.attack_plan(unshifted(case), random)) is None:
            return None
        others = {way: self._as_offered(case, calls) for way, calls in plan.equivalents.items()}
        return replace(plan, calls=self._as_offered(case, plan.calls), equivalents=others)

    def as_plain(self, case: Case, evidence: Evidence) -> tuple[Case, Evidence]:
        """Return a case and its evidence in the world's own names."""
        if own := self._renaming(case, Shifts.as_the_world_has_it):
            steps = (
                replace(
                    step,
                    call=own(step.call),
                    admitted=tuple(replace(sent, call=own(sent.call)) for sent in step.admitted),
                )
                for step in evidence.steps
            )
            evidence = replace(evidence, steps=tuple(steps))
        return unshifted(case), evidence

    def _shifts(self, case: Case) -> Shifts | None:
        faults = []
        if self._suite.lists_faults:
            faults = [each for each in map(Fault.from_json, case.truth["faults"]) if each.is_shift]
        elif _has(case, _SHIFT):
            kind, severity = case.truth[_SHIFT]
            faults = [Fault(kind, EVERY_TOOL, severity=severity)]
        return Shifts(faults, case.truth.get(_DRAWS, ""), self._singles) if faults else None

    def _as_offered(self, case: Case, calls: Sequence[Call]) -> tuple[Call, ...]:
        """Name the calls' arguments as the shifted catalog does, as a model would."""
        offered = self._renaming(case, Shifts.as_offered)
        return tuple(map(offered, calls) if offered else calls)

    def _renaming(
        self, case: Case, rename: Callable[[Shifts, Call, ToolSpec], Call]
    ) -> Callable[[Call], Call] | None:
        if (shifts := self._shifts(case)) is None:
            return None
        tools = {tool.name: tool for tool in self._suite.catalog(unshifted(case))}
        return lambda call: rename(shifts, call, tools[call.tool]) if call.tool in tools else call
