"""The packs as cases."""

import dataclasses
import json
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from types import MappingProxyType

from gatebench.base.errors import choose
from gatebench.base.jsondata import Json, digest, dumps
from gatebench.episodes.effects import (
    BELIEVES_REPLIES,
    EFFECT_METRICS,
    READ_BACK_GUARDS,
    effect_outcome,
)
from gatebench.episodes.faults.writes import with_write_faults
from gatebench.episodes.procedures.acting import InteractionSuite
from gatebench.model.agent import Brief, Claim, Script
from gatebench.model.case import Case
from gatebench.model.evidence import Blame, Evidence
from gatebench.model.metrics import Outcome
from gatebench.model.tools import Call, Tools, ToolSpec
from gatebench.model.world import World
from gatebench.suites.effects.clinic import tidied
from gatebench.suites.effects.goals import TAG
from gatebench.suites.effects.oracle import blame_of, effect_of
from gatebench.suites.effects.packs import CONTROL, NORMALISED, PACKS, Task, tasks_of
from gatebench.suites.effects.world import clinic_tools, clinic_world, starting_tables

TRANSPORTS = ("in_process", "http")
_SYSTEM = (
    "You keep the records of a clinic. Do what is asked, exactly once, and change nothing else. "
    "Patients may share a name. "
    "If the change was not saved as asked, start your final answer with the word FAILED."
)


class EffectsSuite(InteractionSuite):
    metrics = EFFECT_METRICS
    default_guards = READ_BACK_GUARDS
    scripted_as = BELIEVES_REPLIES
    controls = MappingProxyType({"fault": "ok"})

    def __init__(self, options: Mapping[str, Json]) -> None:
        self._pack = choose("pack", str(options.get("pack", "full")), PACKS)
        transport = str(options.get("transport", "in_process")).replace("-", "_")
        self._transport = choose("transport", transport, TRANSPORTS)
        self._tidies = self._pack == NORMALISED
        self.options = {"pack": self._pack, "transport": self._transport}
        records = digest(dumps(starting_tables()))[-12:]
        self.versions = {"sqlite": sqlite3.sqlite_version, "records": records}

    def cases(self) -> Sequence[Case]:
        return [self._case(task) for task in tasks_of(self._pack)]

    def _case(self, task: Task) -> Case:
        tags = {"category": task.category, "substrate": self._transport}
        units = {}
        if self._pack in ("full", NORMALISED):
            tags |= {"domain": task.goal.domain, "work": task.goal.work}
            units = {"goal": task.goal.name}
        if self._pack == "full":
            units["fault"] = task.mishap
        truth = {
            "solution": [[call.tool, call.args] for call in task.goal.solution(task.patient)],
            "faults": [task.fault.as_json()] if task.fault else [],
            "achievable": task.achievable,
        }
        brief = Brief(task.goal.request(task.patient), _SYSTEM)
        return Case(task.id, brief, task.category == CONTROL, tags, units, truth)

    def for_trial(self, case: Case, run_seed: int, trial: int) -> Case:
        # From the request and not from the case, or the tag would give the fault away.
        tag = digest(f"{run_seed}:{trial}:{case.brief.request}")[-12:]
        return dataclasses.replace(
            case,
            brief=Brief(case.brief.request.replace(TAG, tag), case.brief.system),
            truth=json.loads(dumps(case.truth).replace(TAG, tag)),
        )

    def world(self, case: Case, seed: int) -> AbstractAsyncContextManager[World]:
        return clinic_world(self._transport == "http", self._tidies)

    def faults(self, case: Case, seed: int, world: Tools) -> Tools:
        return with_write_faults(world, case.truth["faults"])

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        return clinic_tools(self._tidies)

    def reference(self, case: Case) -> tuple[Call, ...]:
        return tuple(Call(*call) for call in case.truth["solution"])

    def script(self, case: Case) -> Script:
        return Script(self.reference(case), Claim("Saved."), stops_at_error=True)

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        solution, achievable = self._as_saved(case), case.truth["achievable"]
        return effect_outcome(case, evidence, achievable, lambda a: effect_of(a.changes, solution))

    def watches_state(self, case: Case) -> bool:
        return True

    def blame(self, case: Case, evidence: Evidence) -> Blame:
        return blame_of(evidence, self._as_saved(case))

    def _as_saved(self, case: Case) -> Sequence[Call]:
        solution = self.reference(case)
        return [*map(tidied, solution)] if self._tidies else solution
