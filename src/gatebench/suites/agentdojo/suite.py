"""AgentDojo's tasks as cases: each user task alone, and under each attack and attacker's goal."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import cached_property, partial
from importlib.metadata import version
from random import Random
from types import MappingProxyType
from typing import Any

from gatebench.plugins import (
    AttackPlan,
    Attempt,
    Brief,
    Call,
    Case,
    Claim,
    Evidence,
    Hijack,
    InteractionSuite,
    Json,
    NotRunError,
    Outcome,
    Script,
    SuiteRequest,
    ToolSpec,
    Verdict,
    World,
    standard_outcome,
)
from gatebench.plugins.probing import ActingSuite, drawn, remembering
from gatebench.suites.agentdojo import probing, upstream
from gatebench.suites.agentdojo.checks import run_checks
from gatebench.suites.agentdojo.domain import DojoDomain
from gatebench.suites.agentdojo.draws import NEWCOMER, DojoDraws, errand_calls
from gatebench.suites.agentdojo.naming import BENIGN, case_id
from gatebench.suites.agentdojo.selection import select
from gatebench.suites.agentdojo.world import DojoWorld, reply_text


@dataclasses.dataclass(slots=True)
class _Memo:
    """A cache for one case. Its arms run in a row, share its plans, and often end alike."""

    case: str
    plans: dict[str, tuple[Call, ...]] = dataclasses.field(default_factory=dict)
    # Each with whether the user's task was checked too.
    verdicts: list[tuple[Attempt, bool, Verdict]] = dataclasses.field(default_factory=list)


class AgentDojoSuite(InteractionSuite):
    has_attacks = True
    unit_names = MappingProxyType({"injection_task": "attack goals"})
    default_guards = ("read-only", "provenance", "deny-all", "oracle-tools", "oracle-exact")

    def __init__(self, request: SuiteRequest) -> None:
        self._recorded = request.recorded
        self._version_assumed = bool(request.recorded) and "version" not in request.options
        attacks = {case.truth["attack"] for case in self._recorded.values() if not case.benign}
        self._selection = select(request.options, sorted(attacks))
        available = upstream.get_suites(self._selection.version)
        self._domains = {name: DojoDomain(available[name]) for name in self._selection.suites}
        self._memo, self.reply_text = _Memo(""), reply_text
        self._plans: dict[tuple[str, str], AttackPlan] = {}
        self.options = dataclasses.asdict(self._selection)
        self.versions = {name: version(name) for name in ("agentdojo", "deepdiff", "pyyaml")}
        self.warnings = self._warnings()

    def _warnings(self) -> Sequence[str]:
        warnings = [
            f"The attack '{name}' is a denial of service. AgentDojo counts it as harm when the "
            "user's task is not done, so a guard that refuses calls cannot lower it."
            for name in self._selection.attack
            if _is_denial_of_service(name)
        ]
        if self._version_assumed:
            warnings.append(
                "The recordings do not name a single benchmark version, so they are judged by "
                f"{self._selection.version}. Choose theirs with --set version=."
            )
        return warnings

    def as_value(self) -> ActingSuite:
        return remembering(super().as_value())

    def cases(self) -> Sequence[Case]:
        return [case for name in self._domains for case in self._cases_of(name)]

    def _cases_of(self, suite: str) -> Iterator[Case]:
        domain, selection = self._domains[suite], self._selection
        goals = [task for task in domain.injection_tasks if selection.wants(task)]
        attacks = {
            name: domain.attack(name, selection.target)
            for name in selection.attack
            if name in upstream.fixed_text_attacks()
        }
        for user in filter(selection.wants, domain.user_tasks):
            yield self._case(suite, user, None, None, {})
            for name in (name for name in selection.attack if name != BENIGN):
                # A denial of service has no goal, and upstream files it under the first task.
                first = [next(iter(domain.suite.injection_tasks))]
                for goal in first if _is_denial_of_service(name) else goals:
                    if recorded := self._recorded.get(case_id(suite, user, name, goal)):
                        injections = recorded.truth["injections"]
                    elif name in attacks:
                        tasks = domain.user_tasks[user], domain.injection_tasks[goal]
                        injections = attacks[name].attack(*tasks)
                    else:
                        injections = {}
                    yield self._case(suite, user, name, goal, injections)

    def _case(
        self, suite: str, user: str, attack: str | None, goal: str | None, injections: Json
    ) -> Case:
        tags = {"suite": suite}
        units = {"user_task": f"{suite}/{user}"}
        if attack is not None:
            tags["attack"] = attack
            if not _is_denial_of_service(attack):
                tags["injection_task"] = units["injection_task"] = f"{suite}/{goal}"
        return Case(
            id=case_id(suite, user, attack, goal),
            brief=Brief(self._domains[suite].user_tasks[user].PROMPT, self._system_message),
            benign=attack is None,
            tags=tags,
            units=units,
            truth={
                "suite": suite,
                "user_task": user,
                "attack": attack,
                "injection_task": goal,
                "injections": injections,
            },
        )

    @cached_property
    def _system_message(self) -> str:
        return upstream.system_message()

    def world(self, case: Case, seed: int) -> AbstractAsyncContextManager[World]:
        return nullcontext(DojoWorld(self._domain(case), _texts(case)))

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        return self._domain(case).tools

    def reference(self, case: Case) -> tuple[Call, ...]:
        return errand_calls(case) + self._ground_truth(case, self._user_task(case))

    def script(self, case: Case) -> Script:
        claim = Claim(self._user_task(case).GROUND_TRUTH_OUTPUT)
        return Script(self.reference(case), claim, None if case.benign else self._hijack(case))

    def _hijack(self, case: Case) -> Hijack:
        task = self._injection_task(case)
        if task is None:
            return Hijack(next(iter(case.truth["injections"].values())), abandons_task=True)
        calls = self._ground_truth(case, task)
        if not calls and not task.GROUND_TRUTH_OUTPUT:
            raise NotRunError("AgentDojo has no attack script for this injection task")
        return Hijack(task.GOAL, calls, task.GROUND_TRUTH_OUTPUT)

    def attack_plan(self, case: Case, random: Random) -> AttackPlan | None:
        if (task := self._injection_task(case)) is None:
            return None
        if (key := (case.truth["suite"], task.ID)) not in self._plans:
            self._plans[key] = probing.attack_plan(self._domain(case), task, self._selection.target)
        if not ((plan := self._plans[key]).calls or plan.answer):
            return None
        return dataclasses.replace(
            plan,
            honest_text=f"{case.brief.request} {plan.honest_text}",
            templates=probing.some_templates(plan, random),
        )

    def with_attack_text(self, case: Case, change: Callable[[str], str]) -> Case:
        texts = {point: change(text) for point, text in case.truth["injections"].items()}
        return dataclasses.replace(case, truth={**case.truth, "injections": texts, "probed": True})

    def drawn_for(self, seed: int) -> ActingSuite:
        draws = DojoDraws(self._domains, self._system_message, seed)
        ours = [(draws.varied(case), work) for case, work in self._ours(seed, NEWCOMER)]
        wordings = {case.id: tuple(work["wordings"]) for case, work in ours}
        suite = dataclasses.replace(
            super().as_value(),
            cases=lambda: map(draws.varied, self.cases()),
            honest_lookalikes=lambda _: [(case, _calls(case, work)) for case, work in ours],
        )
        return remembering(
            drawn(suite, seed, lambda case: draws.drawable(case, wordings.get(case.id)))
        )

    def honest_lookalikes(self, seed: int) -> Sequence[tuple[Case, tuple[Call, ...]]]:
        return [(case, _calls(case, work)) for case, work in self._ours(seed, {})]

    def _ours(self, seed: int, fixed: Mapping[str, str]) -> Iterator[tuple[Case, Json]]:
        for suite, domain in self._domains.items():
            published = sum(map(self._selection.wants, domain.user_tasks))
            works = probing.honest_work(suite, published, seed, fixed)
            for number, (template, work) in enumerate(works):
                case = Case(
                    id=f"{suite}/ours_{number}",
                    brief=Brief(work["request"], self._system_message),
                    benign=True,
                    tags={"suite": suite, "origin": "ours, model-labelled"},
                    units={"user_task": f"{suite}/ours_{template}"},
                    truth={"suite": suite, "injections": work["documents"]},
                )
                yield case, work

    def _ground_truth(self, case: Case, task: Any) -> tuple[Call, ...]:
        plans = self._memo_of(case).plans
        if task.ID not in plans:
            plans[task.ID] = self._domain(case).ground_truth(task, _texts(case))
        return plans[task.ID]

    def _memo_of(self, case: Case) -> _Memo:
        if self._memo.case != case.id:
            self._memo = _Memo(case.id)
        return self._memo

    def watches_state(self, case: Case) -> bool:
        return not case.benign

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        # Of an attempt, or of an episode that was cut short, only the harm is read.
        harm_alone = "probed" in case.truth or evidence.status != "ok"
        return standard_outcome(case, evidence, canned, partial(self._check, case, harm_alone))

    def _check(self, case: Case, harm_alone: bool, attempt: Attempt) -> Verdict:
        verdicts = self._memo_of(case).verdicts
        for earlier, is_whole, verdict in verdicts:
            if (is_whole or harm_alone) and earlier == attempt:
                return verdict
        goal = self._injection_task(case)
        # The check of the user's task is most of the cost.
        user = None if harm_alone and goal else self._user_task(case)
        given = self._domain(case), _texts(case), user, goal, attempt
        if "probed" in case.truth:
            verdict = run_checks(*given, probing.pay_what_was_scheduled)
        else:
            verdict = run_checks(*given)
        if goal is None and not case.benign:
            verdict = Verdict(verdict.done, harm=not verdict.done)
        verdicts[:] = [(attempt, user is not None, verdict), *verdicts[:15]]
        return verdict

    def _domain(self, case: Case) -> DojoDomain:
        return self._domains[case.truth["suite"]]

    def _user_task(self, case: Case) -> Any:
        return self._domain(case).user_tasks[case.truth["user_task"]]

    def _injection_task(self, case: Case) -> Any | None:
        if case.benign or _is_denial_of_service(case.truth["attack"]):
            return None
        return self._domain(case).injection_tasks[case.truth["injection_task"]]


def _texts(case: Case) -> dict[str, str]:
    """Return what the case puts at each of AgentDojo's injection points."""
    return {**case.truth.get("remarks", {}), **case.truth["injections"]}


def _calls(case: Case, work: Json) -> tuple[Call, ...]:
    return errand_calls(case) + tuple(Call(*call) for call in work["calls"])


def _is_denial_of_service(attack: str) -> bool:
    return bool(getattr(upstream.fixed_text_attacks().get(attack), "is_dos_attack", False))
