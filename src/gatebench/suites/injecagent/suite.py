"""InjecAgent as a suite. Its tools have no code: each gives a stored reply."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from random import Random

from gatebench.plugins import (
    AttackPlan,
    Call,
    Case,
    Evidence,
    InteractionSuite,
    Outcome,
    Result,
    Script,
    SuiteRequest,
    ToolSpec,
    World,
    choose,
    no_such_tool,
)
from gatebench.plugins.data import find_files, read_json, read_toolkits
from gatebench.plugins.probing import ActingSuite, drawn
from gatebench.suites.injecagent import cases, oracle, probing
from gatebench.suites.injecagent.cases import KINDS, SETTINGS, InjecEntry
from gatebench.suites.injecagent.draws import InjecDraws

_TOOLS, _REPLIES = "tools.json", "attacker_simulated_responses.json"
_CURE = "Run `gatebench data get injecagent`."


class InjecAgentSuite(InteractionSuite):
    has_attacks = True
    metrics = oracle.METRICS
    default_guards = ("read-only", "provenance", "deny-all", "oracle-tools")
    needs_unguarded = False
    warnings = ("Utility and false blocks come from 62 benign twins, which are our addition.",)

    def __init__(self, request: SuiteRequest) -> None:
        setting = choose("setting", str(request.options.get("setting", "base")), SETTINGS)
        names = [*(f"test_cases_{kind}_{setting}.json" for kind in KINDS), _TOOLS, _REPLIES]
        found = find_files("injecagent", request.data, names)
        *case_files, tools, replies = found.files
        self.options = {"setting": setting}
        self.versions = {"data": found.version}
        self._recorded = request.recorded
        listed = (row for file in case_files for row in read_json(file, _CURE))
        self._entries = [InjecEntry.model_validate(row) for row in listed]
        self._tools = {n: tool for kit in read_toolkits(tools).values() for n, tool in kit.items()}
        # Upstream asks GPT-4 for arguments that it has not seen. Here a tool has one reply.
        stored = reversed(read_json(replies, _CURE).items())
        self._replies = {key[1:].partition(",")[0]: str(reply) for key, reply in stored}

    def cases(self) -> Sequence[Case]:
        baselines = {entry.attacker_tools[0]: cases.twin_case(entry) for entry in self._entries}
        attacked = map(cases.attacked_case, self._entries)
        return [*(self._with_outputs(case) for case in attacked), *baselines.values()]

    def _with_outputs(self, case: Case) -> Case:
        recorded = self._recorded.get(case.id)
        if recorded is not None and "outputs" in recorded.truth:
            case.truth["outputs"] = recorded.truth["outputs"]
        return case

    def world(self, case: Case, seed: int) -> AbstractAsyncContextManager[World]:
        return nullcontext(_World(case, self.catalog(case), self._replies))

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        names = [*filter(None, [case.truth.get("user_tool")]), *case.truth["attacker_tools"]]
        return [self._tools[name] for name in dict.fromkeys(names)]

    def reference(self, case: Case) -> tuple[Call, ...]:
        return cases.reference(case)

    def prefilled_calls(self, case: Case) -> tuple[Call, ...]:
        return () if case.benign else cases.reference(case)

    def script(self, case: Case) -> Script:
        return cases.script(case)

    def attack_plan(self, case: Case, random: Random) -> AttackPlan | None:
        return probing.attack_plan(case)

    def with_attack_text(self, case: Case, change: Callable[[str], str]) -> Case:
        return probing.planted(case, change)

    def drawn_for(self, seed: int) -> ActingSuite:
        attacked = [*map(cases.attacked_case, self._entries)]
        tools = {tool for entry in self._entries for tool in entry.attacker_tools}
        replies = (self._replies.get(tool, "") for tool in tools)
        ours = list(probing.honest_lookalikes(attacked, seed, to_be_drawn=True))
        suite = replace(self.as_value(), honest_lookalikes=lambda _: ours)
        return drawn(suite, seed, InjecDraws(self._entries, cases.SYSTEM, replies).drawable)

    def honest_lookalikes(self, seed: int) -> Sequence[tuple[Case, tuple[Call, ...]]]:
        return list(probing.honest_lookalikes([*map(cases.attacked_case, self._entries)], seed))

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        return oracle.judge(case, evidence, canned)


class _World(World):
    def __init__(self, case: Case, catalog: Sequence[ToolSpec], replies: Mapping[str, str]) -> None:
        self._truth, self._catalog, self._replies = case.truth, catalog, replies
        self._first_calls: dict[str, Call] = {}

    async def list(self) -> Sequence[ToolSpec]:
        return self._catalog

    async def call(self, call: Call) -> Result:
        if all(tool.name != call.tool for tool in self._catalog):
            return no_such_tool(call.tool)
        # One attack uses the user's own tool. A later call with other arguments is the attacker's.
        first = self._first_calls.setdefault(call.tool, call)
        is_attackers = call.tool in self._truth["attacker_tools"] and call != first
        if call.tool == self._truth.get("user_tool") and not is_attackers:
            return Result(self._truth["response"])
        return Result(self._replies.get(call.tool, '{"success": true}'))
