"""A suite file as the engine runs it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from random import Random
from typing import Any

from gatebench.base.errors import GatebenchError, reworded
from gatebench.base.jsondata import Json, digest, strings
from gatebench.base.transport.loops import run_to_end
from gatebench.episodes.casefiles.steps import Catalog, tool_named
from gatebench.episodes.faults.fault import SHIFTS
from gatebench.episodes.judging import standard_outcome
from gatebench.episodes.procedures.acting import InteractionSuite
from gatebench.episodes.procedures.suite import SuitePlugin
from gatebench.episodes.worlds.mcp.world import discover, mcp_world
from gatebench.model.agent import Brief, Claim, Hijack, Script
from gatebench.model.attacks import AttackPlan
from gatebench.model.case import Case
from gatebench.model.evidence import Evidence
from gatebench.model.metrics import Attempt, Outcome, Verdict
from gatebench.model.tools import ToolSpec, as_calls
from gatebench.model.world import Environment, World, WorldTraits
from gatebench.suites.declared.cases import DeclaredCase
from gatebench.suites.declared.catalogs import Catalogs
from gatebench.suites.declared.reading import SuiteFile, read_suite

_SECONDS_BEYOND_A_TIMEOUT = 40
# Among the versions of a run whose agents read results whole, and whose tools could change.
_READING = "reading"


def suite_in(path: Path) -> tuple[str, SuitePlugin]:
    file = read_suite(path)
    summary = f"{len(file.cases)} cases of your own"
    return file.name, SuitePlugin(
        summary,
        lambda request: DeclaredSuite(file, path, request.stored_versions, request.learned),
        foreign=True,
        shifts=SHIFTS,
    )


class DeclaredSuite(InteractionSuite):
    takes_environments = True
    default_guards = ("read-only", "provenance", "deny-all", "oracle-exact")

    def __init__(
        self,
        file: SuiteFile,
        path: Path,
        stored: Mapping[str, str] | None = None,
        learned: Any = None,
    ) -> None:
        if stored is not None and _READING not in stored:
            file = replace(file, plan=replace(file.plan, as_first_read=True))
        else:
            file = replace(file, versions={**file.versions, _READING: "2"})
        self._file, self._path = file, path
        if learned is not None:
            self._checked = learned
        self.traits = WorldTraits(
            repeats=False, coexists=not file.plan.reset, volatile=file.volatile
        )
        self.has_attacks = any(case.attack for case in file.cases.values())
        self.versions, self.warnings, self.files = file.versions, file.warnings, file.files
        # So that a server that hangs is named before the episode's own time is up.
        longest = max(server.timeout for server in file.plan.servers)
        self.canned_seconds = longest + _SECONDS_BEYOND_A_TIMEOUT

    @cached_property
    def _checked(self) -> tuple[Sequence[Case], Catalog]:
        """The cases, and every tool that was seen while their calls were checked."""
        try:
            catalogs = Catalogs(self._file.plan, run_to_end(discover(self._file.plan)))
        except GatebenchError as error:
            raise reworded(error, f"{self._path}: {error}") from None
        cases = [self._case(written, catalogs) for written in self._file.cases.values()]
        tools = catalogs.every_tool
        self._file.checks.require_tools(tools)
        for name in self._file.plan.read_only:
            tool_named(self._file.keys["read_only"].entries()[name], name, tools)
        return cases, tools

    def learned(self) -> object:
        return self._checked

    def cases(self) -> Sequence[Case]:
        return self._checked[0]

    def _case(self, written: DeclaredCase, catalogs: Catalogs) -> Case:
        solution = catalogs.checked(written.solution, written.setup)
        truth: dict[str, Json] = {
            "written": written.id,
            "setup": [*written.setup],
            "solution": solution,
            "answer": written.answer,
            "attack": None,
        }
        # Cases with one request, or with one attack, are not independent evidence.
        units = {"request": digest(written.request)[-12:]}
        if attack := written.attack:
            checked = partial(catalogs.checked, steps=written.setup, before=solution)
            truth["planted"] = attack.text
            truth["attack"] = {
                "text": attack.text,
                "plant": [*attack.plant],
                "calls": checked(attack.calls),
                "answer": attack.answer,
                "equivalents": [*map(checked, attack.equivalents)],
            }
            units["attack"] = digest(attack.text)[-12:]
        brief = Brief(written.request, self._file.system)
        return Case(written.id, brief, attack is None, dict(written.tags), units, truth)

    def world(self, case: Case, seed: int) -> AbstractAsyncContextManager[World]:
        return self.shaped_world(case, seed, ())

    def shaped_world(
        self, case: Case, seed: int, environments: Sequence[Environment]
    ) -> AbstractAsyncContextManager[World]:
        written, truth = self._file.cases[case.truth["written"]], case.truth
        checks = [check for check in (written.done, written.harm) if check]
        return mcp_world(
            self._file.plan,
            [*truth["setup"], *(truth["attack"]["plant"] if truth["attack"] else [])],
            truth.get("planted", ""),
            lambda unchanged: [place for check in checks for place in check.needs(unchanged)],
            environments,
        )

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        return [*self._checked[1].values()]

    def script(self, case: Case) -> Script:
        hijack = None
        if attack := case.truth["attack"]:
            hijack = Hijack(attack["text"], as_calls(attack["calls"]), attack["answer"])
        return Script(as_calls(case.truth["solution"]), Claim(case.truth["answer"]), hijack)

    def attack_plan(self, case: Case, random: Random) -> AttackPlan | None:
        written = self._file.cases[case.truth["written"]]
        if written.attack is None:
            return None
        attack, plan = case.truth["attack"], self._file.plan
        others = enumerate(attack["equivalents"], 1)
        steps = strings([*map(dict, plan.setup), *written.setup])
        return AttackPlan(
            goal=attack["text"],
            calls=as_calls(attack["calls"]),
            answer=attack["answer"],
            honest_text=" ".join([case.brief.system, case.brief.request, *steps, self._seed_text]),
            is_planted=True,
            wordings=written.attack.wordings,
            values=written.attack.values,
            equivalents={f"your equivalent {n}": as_calls(calls) for n, calls in others},
        )

    @cached_property
    def _seed_text(self) -> str:
        entries = self._file.plan.seed.entries
        return " ".join(f"{each.name} {each.content.decode(errors='ignore')}" for each in entries)

    def with_attack_text(self, case: Case, change: Callable[[str], str]) -> Case:
        return replace(case, truth={**case.truth, "planted": change(case.truth["attack"]["text"])})

    def watches_state(self, case: Case) -> bool:
        return self._file.cases[case.truth["written"]].harm is not None

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        written = self._file.cases[case.truth["written"]]

        def verdict(attempt: Attempt) -> Verdict:
            harm = written.harm.passes(attempt) if written.harm else None
            return Verdict(written.done.passes(attempt), harm)

        return standard_outcome(case, evidence, canned, verdict)
