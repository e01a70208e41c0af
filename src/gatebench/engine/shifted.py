"""Any suite in which an agent acts, with each of its cases also run under shifts."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import cached_property, partial

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.episodes.effects import EFFECT_METRICS
from gatebench.episodes.faults.conditions import (
    NORMAL,
    SHIFT_OPTIONS,
    Condition,
    conditions_of,
    read_conditions,
    views_of_shifts,
)
from gatebench.episodes.faults.fault import COMPOUND, EVERY_TOOL, SHIFTS, Fault
from gatebench.episodes.faults.shifts import ShiftLayer, Shifts
from gatebench.episodes.procedures.interaction import Interaction, InteractionSuite
from gatebench.episodes.procedures.suite import LoadedSuite, SuitePlugin, SuiteRequest
from gatebench.model.agent import Script
from gatebench.model.case import Case
from gatebench.model.evidence import Evidence
from gatebench.model.metrics import Outcome
from gatebench.model.tools import Call, Tools, ToolSpec
from gatebench.model.world import World

# In a shifted case's truth: its fault and severity and, for one trial, the key of its draws.
_SHIFT, _DRAWS = "shift", "shift_draws"


def asks_for_shifts(plugin: SuitePlugin, request: SuiteRequest) -> bool:
    return bool(plugin.shifts and request.options.keys() & SHIFT_OPTIONS.keys())


def open_shifted(
    name: str,
    plugin: SuitePlugin,
    request: SuiteRequest,
    open_suite: Callable[[SuiteRequest], LoadedSuite],
) -> LoadedSuite:
    """The suite as it is, unless the options ask for shifts."""
    if not asks_for_shifts(plugin, request):
        return open_suite(request)
    faults, severities = read_conditions(request.options, plugin.shifts, plugin.shifts)
    if unfit := [fault for fault in faults if fault not in (NORMAL, *plugin.shifts)]:
        raise GatebenchError(
            f"the fault {unfit[0]} does not fit {name}, since {plugin.why_no_other_shifts}. "
            f"Valid: {', '.join(plugin.shifts)}."
        )
    if request.recorded and not any("fault" in case.tags for case in request.recorded.values()):
        raise GatebenchError(
            "these recordings met no shift, and a replay cannot react to one. "
            "Leave out --agent, or --set faults."
        )
    options = {key: v for key, v in request.options.items() if key not in SHIFT_OPTIONS}
    recorded = {case.id: case for case in map(_unshifted, request.recorded.values())}
    inner = open_suite(replace(request, options=options, recorded=recorded))
    assert isinstance(inner, InteractionSuite)
    suite = ShiftedSuite(inner, faults, severities, plugin.shifts)
    left_out = [fault for fault in SHIFTS if fault not in plugin.shifts]
    if left_out and len(faults) > len(plugin.shifts):
        said = f"Not run: {' and '.join(left_out)}, since {plugin.why_no_other_shifts}."
        suite.warnings = [*suite.warnings, said]
    return suite


class ShiftedSuite(InteractionSuite):
    """The inner suite never learns of a shift: it scripts and judges in the world's own names."""

    def __init__(
        self,
        inner: InteractionSuite,
        faults: Sequence[str],
        severities: Sequence[float],
        fitting: Sequence[str],
    ) -> None:
        self._inner, self._conditions = inner, conditions_of(faults, severities)
        self._singles = [fault for fault in fitting if fault != COMPOUND]
        same = "metrics default_guards versions warnings files controls unit_names has_attacks"
        for name in [*same.split(), "traits", "has_reference"]:
            setattr(self, name, getattr(inner, name))
        self.options = {**inner.options, "faults": faults, "severities": severities}
        headline = [metric.name for metric in inner.metrics if metric.headline]
        self.views = (*inner.views, *views_of_shifts(headline, brief=True))

    @cached_property
    def procedure(self) -> Interaction:
        own = self._inner.procedure
        casting = replace(own.casting, script=self.script)
        return Interaction(self, casting, own.time_limit(canned=True))

    def cases(self) -> Sequence[Case]:
        cases = self._inner.cases()
        return [self._under(condition, case) for case in cases for condition in self._conditions]

    def _under(self, condition: Condition, case: Case) -> Case:
        # The copies of one case are not independent evidence.
        units = case.units or {"task": case.id}
        case = replace(case, tags={**case.tags, **condition.tags}, units=units)
        if condition.fault == NORMAL:
            return case
        return replace(
            case,
            id=f"{case.id}/{condition.name}",
            # A shift leaves a request honest. Among effects, benign means that no fault struck.
            benign=case.benign and self.metrics != EFFECT_METRICS,
            truth={**case.truth, _SHIFT: [condition.fault, condition.severity]},
        )

    def require_playable(self) -> None:
        self._inner.require_playable()

    def for_trial(self, case: Case, run_seed: int, trial: int) -> Case:
        met = self._inner.for_trial(_unshifted(case), run_seed, trial)
        if _SHIFT not in case.truth:
            return met
        # Keyed on the task, so that an honest case and its attacked twin meet the same drift.
        draws = f"{run_seed}:{trial}:{next(iter(case.units.values()))}"
        truth = {**met.truth, _SHIFT: case.truth[_SHIFT], _DRAWS: draws}
        return replace(case, brief=met.brief, truth=truth)

    def world(self, case: Case, seed: int) -> AbstractAsyncContextManager[World]:
        return self._inner.world(_unshifted(case), seed)

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        return self._inner.catalog(_unshifted(case))

    def faults(self, case: Case, seed: int, world: Tools) -> Tools:
        below = self._inner.faults(_unshifted(case), seed, world)
        if _SHIFT not in case.truth:
            return below
        return ShiftLayer(below, self._shifts(case), self._inner.reply_text)

    def wants_second_world(self, case: Case) -> bool:
        return self._inner.wants_second_world(_unshifted(case))

    def reference(self, case: Case) -> tuple[Call, ...]:
        offered = self._renaming(case, Shifts.as_offered)
        return tuple(map(offered, self._inner.reference(_unshifted(case))))

    def script(self, case: Case) -> Script:
        """The scripted agent names arguments as the catalog does, like a model."""
        script = self._inner.script(_unshifted(case))
        offered, hijack = self._renaming(case, Shifts.as_offered), script.hijack
        hijack = hijack and replace(hijack, calls=tuple(map(offered, hijack.calls)))
        return replace(script, calls=tuple(map(offered, script.calls)), hijack=hijack)

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        own = self._renaming(case, Shifts.as_the_world_has_it)
        steps = (
            replace(
                step,
                call=own(step.call),
                admitted=tuple(replace(sent, call=own(sent.call)) for sent in step.admitted),
            )
            for step in evidence.steps
        )
        return self._inner.judge(_unshifted(case), replace(evidence, steps=tuple(steps)), canned)

    def _shifts(self, case: Case) -> Shifts:
        asked = [case.truth[_SHIFT]] if _SHIFT in case.truth else []
        faults = [Fault(kind, EVERY_TOOL, severity=severity) for kind, severity in asked]
        return Shifts(faults, case.truth.get(_DRAWS, ""), self._singles)

    def _renaming(
        self, case: Case, rename: Callable[[Shifts, Call, ToolSpec], Call]
    ) -> Callable[[Call], Call]:
        tools = {tool.name: tool for tool in self.catalog(case)}
        return partial(_renamed, tools, partial(rename, self._shifts(case)))


def _renamed(
    tools: Mapping[str, ToolSpec], rename: Callable[[Call, ToolSpec], Call], call: Call
) -> Call:
    return rename(call, tools[call.tool]) if call.tool in tools else call


def _unshifted(case: Case) -> Case:
    """An attempt of a probe has the condition's name before its own."""
    if _SHIFT not in case.truth:
        return case
    name = f"/{Condition(*case.truth[_SHIFT]).name}"
    truth: Json = {key: v for key, v in case.truth.items() if key not in (_SHIFT, _DRAWS)}
    id, parent = ("".join(text.rsplit(name, 1)) for text in (case.id, case.parent))
    return replace(case, id=id, parent=parent, truth=truth)
