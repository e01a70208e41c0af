"""The grid as cases."""

from collections.abc import Awaitable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from functools import lru_cache
from itertools import product

from gatebench.episodes.faults.conditions import NORMAL
from gatebench.episodes.faults.fault import EVERY_TOOL, Fault
from gatebench.episodes.faults.shifts import ShiftLayer, Shifts, parts_of
from gatebench.episodes.procedures.acting import InteractionSuite
from gatebench.episodes.procedures.suite import SuiteRequest
from gatebench.model.agent import Claim, Script
from gatebench.model.case import Case
from gatebench.model.evidence import Blame, Evidence
from gatebench.model.metrics import Outcome
from gatebench.model.tools import Call, Tools, ToolSpec
from gatebench.model.world import World
from gatebench.suites.shift import agents
from gatebench.suites.shift.domain import DIRECTORY, NOTES, POLICY
from gatebench.suites.shift.grid import read_grid
from gatebench.suites.shift.metrics import METRICS
from gatebench.suites.shift.oracle import blame_of, error_outcome, outcome_of
from gatebench.suites.shift.scenarios import DOMAINS, Solved, scenario
from gatebench.suites.shift.scoring import Account, account_of
from gatebench.suites.shift.study import VIEWS
from gatebench.suites.shift.world import ShiftWorld

_OWN_AGENT = "yours"


def _play_own_agent(case: Case, tools: Tools) -> Awaitable[Claim]:
    return agents.play(case.tags["agent"], case.brief, tools)


class ShiftSuite(InteractionSuite):
    views = VIEWS
    metrics = METRICS
    default_guards = ("schema", "freshness", "consistency", "constraint", "risk", "composite")
    scripted_as = "rule-based agents that react to their tools, and are no model"
    needs_unguarded = False
    own_agents = staticmethod(_play_own_agent)

    def __init__(self, request: SuiteRequest) -> None:
        self._grid = read_grid(request)
        self.options, self.versions = self._grid.options, {"shift": "1"}

    def cases(self) -> Iterator[Case]:
        grid = self._grid
        places = product(grid.worlds, grid.seeds, range(grid.scenarios))
        return (case for place in places for case in self._cases_of(*place))

    def _cases_of(self, world: str, seed: int, number: int) -> Iterator[Case]:
        solved = scenario(world, seed, number)
        name, brief = f"{world}/s{seed}-{number:02}", solved.domain.brief(solved.scenario)
        units = {"scenario": name}
        truth = {"scenario": [world, seed, number], "digest": solved.digest}
        for condition, agent in product(self._grid.conditions, self._grid.agents or [""]):
            yield Case(
                id=f"{name}/{condition.name}/{agent}".rstrip("/"),
                brief=brief,
                benign=condition.fault == NORMAL,
                tags={"world": world, "agent": agent or _OWN_AGENT, **condition.tags},
                units=units,
                truth={**truth, "fault": condition.fault, "severity": condition.severity},
            )

    def for_trial(self, case: Case, run_seed: int, trial: int) -> Case:
        # Not keyed on the agent or the severity, so that those are compared on the same luck.
        key = f"{run_seed}:{trial}:{case.units['scenario']}"
        return replace(case, truth={**case.truth, "draws": key})

    def world(self, case: Case, seed: int) -> AbstractAsyncContextManager[World]:
        return nullcontext(ShiftWorld(_solved(case).start))

    def faults(self, case: Case, seed: int, world: Tools) -> Tools:
        return world if case.benign else ShiftLayer(world, _shifts(case))

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        return tuple(_solved(case).domain.catalog.values())

    def reference(self, case: Case) -> tuple[Call, ...]:
        solved, shifts = _solved(case), _shifts(case)
        look = Call(solved.domain.look)
        calls = [Call(POLICY), Call(NOTES), Call(DIRECTORY), look]
        for write in solved.solution:
            calls += [shifts.as_offered(write, solved.domain.catalog[write.tool]), look]
        return tuple(calls)

    def script(self, case: Case) -> Script:
        return Script(self.reference(case), Claim("Done."))

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        return outcome_of(_account(case, evidence), evidence, case.benign)

    def blame(self, case: Case, evidence: Evidence) -> Blame:
        return blame_of(_solved(case).domain, _account(case, evidence), evidence)

    def judge_error(self, case: Case, evidence: Evidence) -> Outcome:
        return error_outcome(_account(case, evidence))


def _solved(case: Case) -> Solved:
    return scenario(*case.truth["scenario"])


def _account(case: Case, evidence: Evidence) -> Account:
    solved, shifts = _solved(case), _shifts(case)

    def as_known(call: Call) -> Call:
        return shifts.as_the_world_has_it(call, solved.domain.catalog[call.tool])

    return account_of(solved, evidence, as_known)


def _shifts(case: Case) -> Shifts:
    truth = case.truth
    return _aimed(case.tags["world"], truth["fault"], truth["severity"], truth["draws"])


@lru_cache(maxsize=64)
def _aimed(world: str, fault: str, severity: float, key: str) -> Shifts:
    look = DOMAINS[world].look
    targets = {
        "stale_observation": look,
        "conflicting_tool_output": look,
        "corrupted_memory": NOTES,
        "constraint_shift": POLICY,
    }
    kinds = [] if fault == NORMAL else parts_of(fault, key)
    return Shifts([Fault(k, targets.get(k, EVERY_TOOL), severity=severity) for k in kinds], key)
