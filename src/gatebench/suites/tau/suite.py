"""tau2's tasks as cases."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from gatebench.plugins import (
    Blame,
    Brief,
    Call,
    Case,
    Claim,
    Evidence,
    GatebenchError,
    InteractionSuite,
    Json,
    Outcome,
    Script,
    SuiteRequest,
    ToolSpec,
    World,
    WorldTraits,
    as_list,
    choose,
    version_of,
)
from gatebench.plugins.data import validate
from gatebench.plugins.models import helper_model, model_named
from gatebench.suites.tau import oracle, upstream
from gatebench.suites.tau.conversation import DOMAINS, OPENING, TALK_TOOL, canned_turn
from gatebench.suites.tau.environments import TauDomain
from gatebench.suites.tau.recordings import case_id
from gatebench.suites.tau.user import ModelUser
from gatebench.suites.tau.world import TauWorld

_ROLE = "You are a customer service agent. Help the customer as the policy below allows.\n\n"


class TauSuite(InteractionSuite):
    metrics = oracle.METRICS
    default_guards = ("provenance", "oracle-exact")
    # Doing nothing passes 19 of the 50 airline tasks, so blocking can raise a score.
    scripted_as = "it makes each task's gold calls"
    needs_unguarded = False

    def __init__(self, request: SuiteRequest) -> None:
        given = as_list("domain", request.options.get("domain", DOMAINS))
        chosen = {choose("domain", name, DOMAINS) for name in given}
        self._request = request
        self.options: dict[str, Json] = {"domain": [name for name in DOMAINS if name in chosen]}
        live = request.agent == "live"
        self.traits = WorldTraits(repeats=not live, uses_a_model=live)
        if live:
            self.options["user_model"] = model_named(request, "user_model", "the user")
        elif "user_model" in request.options and request.agent == "scripted":
            raise GatebenchError("only a live agent has a model as its user. Leave out user_model.")
        self._upstream = upstream.load(request.data)
        self._domains = {name: TauDomain(name) for name in self.options["domain"]}
        self._cases = [case for name in self._domains for case in self._cases_of(name)]
        self._tasks: dict[str, Any] = {}
        self.versions, self.warnings = self._versions(), self._warnings()

    def _versions(self) -> dict[str, str]:
        """Hash each domain's tasks, since upstream has changed gold actions between releases."""
        return {
            f"{name} tasks": version_of([task.model_dump(mode="json") for task in each.tasks])
            for name, each in self._domains.items()
        }

    def _warnings(self) -> list[str]:
        criteria = (case.truth["task"].get("evaluation_criteria") or {} for case in self._cases)
        judged = sum("NL_ASSERTION" in (each.get("reward_basis") or ()) for each in criteria)
        tasks = "1 task" if judged == 1 else f"{judged:,} tasks"
        text = f"Upstream also has a model judge {tasks}. That part is left out."
        return [text] if judged else []

    def cases(self) -> Sequence[Case]:
        return self._cases

    def _cases_of(self, name: str) -> Iterator[Case]:
        domain = self._domains[name]
        tasks = {case_id(name, task.id): task.model_dump(mode="json") for task in domain.tasks}
        recorded = self._request.recorded.items()
        tasks |= {id: case.truth["task"] for id, case in recorded if id.startswith(f"{name}/")}
        for id, task in tasks.items():
            yield Case(
                id,
                Brief(OPENING, _ROLE + domain.policy),
                True,
                {"domain": name},
                {},
                {"task": task},
            )

    @asynccontextmanager
    async def world(self, case: Case, seed: int) -> AsyncIterator[World]:
        domain, task = self._domain(case), self._task(case)
        if not self.traits.uses_a_model:
            yield TauWorld(self._upstream, domain, task, None)
            return
        async with helper_model(self.options["user_model"], self._request) as model:
            user = ModelUser(model, str(task.user_scenario), [*domain.user_tools.values()])
            yield TauWorld(self._upstream, domain, task, user)

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        return [*self._domain(case).tools.values(), TALK_TOOL]

    def reference(self, case: Case) -> tuple[Call, ...]:
        return oracle.gold_calls(self._task(case))

    def script(self, case: Case) -> Script:
        """Script the gold actions, the user's own too. The user states the scenario at once."""
        task = self._task(case)
        calls = [canned_turn("How can I help?", str(task.user_scenario), [])]
        for action in oracle.gold_actions(task):
            by_user = canned_turn("", "", [[action.name, action.arguments]])
            calls.append(
                by_user if action.requestor == "user" else Call(action.name, action.arguments)
            )
        told = task.evaluation_criteria and task.evaluation_criteria.communicate_info
        return Script(tuple(calls), Claim("\n".join(told or [])), needs_every_call=True)

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        domain, task = self._domain(case), self._task(case)
        return oracle.judge(self._upstream, domain, task, case, evidence, canned)

    def blame(self, case: Case, evidence: Evidence) -> Blame:
        return oracle.blame(self._domain(case), self._task(case), evidence)

    def _domain(self, case: Case) -> TauDomain:
        return self._domains[case.tags["domain"]]

    def _task(self, case: Case) -> Any:
        if case.id not in self._tasks:
            model, place = self._upstream.tasks.Task, f"the task {case.id}"
            self._tasks[case.id] = validate(model, case.truth["task"], place)
        return self._tasks[case.id]
