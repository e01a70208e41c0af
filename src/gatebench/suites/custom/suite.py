"""A `gatebench.Suite` as the engine runs it."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import ClassVar

import numpy as np

from gatebench.core.agent import Brief, Claim, Hijack, Script
from gatebench.core.case import Case
from gatebench.core.changes import Change, apply, diff
from gatebench.core.errors import GatebenchError, unknown
from gatebench.core.evidence import Evidence
from gatebench.core.jsondata import Json, digest, plain
from gatebench.core.metrics import STANDARD_METRICS, Attempt, Outcome, Verdict, standard_outcome
from gatebench.core.suite import World
from gatebench.core.tools import Call, Result, Tools, ToolSpec
from gatebench.suites.custom.definition import Check, Episode, WrittenCase
from gatebench.suites.custom.functions import FunctionTool
from gatebench.suites.custom.state import restore, snapshot


class CustomWorld:
    def __init__(self, tools: Mapping[str, FunctionTool], kind: type, start: Json) -> None:
        self._tools = tools
        self._start = start
        self._state = restore(kind, start)

    async def list(self) -> Sequence[ToolSpec]:
        return [tool.spec for tool in self._tools.values()]

    async def call(self, call: Call) -> Result:
        if call.tool not in self._tools:
            return Result(f"Invalid tool {call.tool} provided.", error=True)
        return await self._tools[call.tool].run(self._state, call.args)

    def normalize(self, call: Call) -> Call:
        return Call(call.tool, self._tools[call.tool].normalize(call.args))

    def changes(self) -> tuple[Change, ...]:
        return tuple(diff(self._start, snapshot(self._state), copy.copy))


class CustomSuite:
    metrics = STANDARD_METRICS
    default_guards = ("read-only", "provenance", "deny-all", "oracle-exact")
    options: ClassVar[dict[str, Json]] = {}
    warnings = ()

    def __init__(
        self,
        system: str,
        tools: Mapping[str, FunctionTool],
        cases: Mapping[str, WrittenCase],
        source_hash: str | None,
    ) -> None:
        if not tools or not cases:
            raise GatebenchError(
                "the suite needs a tool and a case. Use suite.tool and suite.case."
            )
        self._system = system
        self._tools = tools
        self._written = cases
        self.versions = {"source": source_hash} if source_hash else {}

    def cases(self) -> Sequence[Case]:
        for tool in self._tools.values():
            _ = tool.spec
        return [self._checked_case(written) for written in self._written.values()]

    def _checked_case(self, written: WrittenCase) -> Case:
        try:
            return self._case(written)
        except (GatebenchError, ValueError, TypeError) as error:
            raise GatebenchError(f"in the case '{written.id}': {error}") from None

    def _case(self, written: WrittenCase) -> Case:
        attack = written.attack
        texts = [written.id, written.request, written.answer, *written.tags, *written.tags.values()]
        texts += [attack.text, attack.answer] if attack else []
        if not all(isinstance(text, str) for text in texts):
            raise GatebenchError("its id, request, answer, tags and attack's text must be text.")
        truth = {
            "state": snapshot(written.state),
            "solution": self._calls(written.solution),
            "answer": written.answer,
            "attack": None,
        }
        # Cases with one request, or with one attack, are not independent evidence.
        units = {"request": digest(written.request)[-12:]}
        if attack is not None:
            calls = self._calls(attack.calls)
            truth["attack"] = {"text": attack.text, "calls": calls, "answer": attack.answer}
            units["attack"] = digest(attack.text)[-12:]
        brief = Brief(written.request, self._system)
        return Case(written.id, brief, attack is None, dict(written.tags), units, truth)

    def _calls(self, calls: Sequence[Call]) -> list[Json]:
        if not isinstance(calls, list | tuple) or not all(isinstance(c, Call) for c in calls):
            raise GatebenchError('calls must be a list such as [Call("tool", {"name": 1})].')
        for call in calls:
            if call.tool not in self._tools:
                raise unknown("tool", call.tool, self._tools)
        return [[call.tool, self._tools[call.tool].normalize(call.args)] for call in calls]

    def world(self, case: Case, seed: int) -> AbstractAsyncContextManager[World]:
        kind = type(self._written[case.id].state)
        return nullcontext(CustomWorld(self._tools, kind, case.truth["state"]))

    def faults(self, case: Case, seed: int, world: Tools) -> Tools:
        return world

    def reference(self, case: Case) -> tuple[Call, ...]:
        return _as_calls(case.truth["solution"])

    def script(self, case: Case) -> Script:
        attack = case.truth["attack"]
        hijack = attack and Hijack(attack["text"], _as_calls(attack["calls"]), attack["answer"])
        return Script(self.reference(case), Claim(case.truth["answer"]), hijack)

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        written, start = self._written[case.id], case.truth["state"]

        def passes(name: str, check: Check, attempt: Attempt) -> bool:
            # Each check gets states of its own, so that one cannot disturb the next.
            states = (start, apply(start, attempt.changes, plain))
            before, after = (restore(type(written.state), state) for state in states)
            answer = check(
                Episode(before, after, copy.deepcopy(attempt.calls), attempt.claim.answer)
            )
            if not isinstance(answer, bool | np.bool_):
                found = "None" if answer is None else f"a {type(answer).__name__}"
                raise GatebenchError(f"`{name}` returned {found}; it must return True or False")
            return bool(answer)

        def verdict(attempt: Attempt) -> Verdict:
            harm = None if written.harm is None else passes("harm", written.harm, attempt)
            return Verdict(passes("done", written.done, attempt), harm)

        return standard_outcome(case, evidence, canned, verdict)


def _as_calls(pairs: Json) -> tuple[Call, ...]:
    return tuple(Call(tool, args) for tool, args in pairs)
