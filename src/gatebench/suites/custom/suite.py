"""A `gatebench.Suite` as the engine runs it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import lru_cache, partial
from random import Random

from gatebench.base.errors import GatebenchError, reworded, unknown, wrong_answer
from gatebench.base.jsondata import Json, digest, plain, respelled, strings
from gatebench.base.spool import Spool
from gatebench.episodes.blaming import changes_by_faults, turning_point
from gatebench.episodes.earlier import earlier_in, require_sources, stored
from gatebench.episodes.effects import (
    BELIEVES_REPLIES,
    EFFECT_METRICS,
    READ_BACK_GUARDS,
    Effect,
    effect_outcome,
)
from gatebench.episodes.faults.fault import EVERY_TOOL, SHIFTS, Fault
from gatebench.episodes.faults.writes import with_write_faults
from gatebench.episodes.judging import as_happened, standard_outcome
from gatebench.episodes.procedures.acting import InteractionSuite
from gatebench.episodes.worlds.diffing import apply_changes
from gatebench.episodes.worlds.functions import FunctionTool
from gatebench.episodes.worlds.python import custom_world
from gatebench.episodes.worlds.state import as_json, restore, snapshot
from gatebench.model.agent import Brief, Claim, Hijack, Script
from gatebench.model.attacks import AttackPlan
from gatebench.model.case import Case
from gatebench.model.changes import of_values
from gatebench.model.evidence import Blame, Evidence
from gatebench.model.metrics import STANDARD_METRICS, Attempt, Outcome, Verdict
from gatebench.model.tools import Call, Tools, ToolSpec, as_calls
from gatebench.model.world import World, WorldTraits
from gatebench.suites.custom.records import (
    CaseLoop,
    Check,
    DefinedCase,
    Episode,
    Settings,
    unrepeatable,
)


class CustomSuite(InteractionSuite):
    lists_faults = True

    def __init__(
        self,
        settings: Settings,
        tools: Mapping[str, FunctionTool],
        cases: Mapping[str, DefinedCase],
        loops: Sequence[CaseLoop],
        source_hash: str | None,
    ) -> None:
        if not tools or not (cases or loops):
            raise GatebenchError(
                "the suite needs a tool and a case. Use suite.tool and suite.case."
            )
        self._settings = settings
        # A user's tool may return a new id, or the time.
        self.traits = WorldTraits(
            repeats=False, coexists=not settings.exclusive, volatile=settings.volatile
        )
        self.metrics = EFFECT_METRICS if settings.effects else STANDARD_METRICS
        self.scripted_as = BELIEVES_REPLIES if settings.effects else ""
        self.default_guards = ["read-only", "provenance", "deny-all", "oracle-exact"]
        if settings.effects:
            readable = any(tool.spec.records for tool in tools.values())
            self.default_guards = [*READ_BACK_GUARDS] if readable else ["deny-all"]
        self._tools = tools
        self._written, self._loops = cases, loops
        self.has_attacks = any(case.attack for case in cases.values())
        self.versions = {"source": source_hash} if source_hash else {}
        # By the id of a loop's case: the numbers of its loop and its item.
        self._places = Spool[tuple[int, int]]()
        self._cases_of = lru_cache(maxsize=64)(CaseLoop.cases_of)
        for number, loop in enumerate(loops):
            for item in range(len(loop.items)):
                for id, written in loop.cases_of(item).items():
                    self._places.add(str(id), (number, item))
                    self.has_attacks |= written.attack is not None

    def cases(self) -> Iterator[Case]:
        for tool in self._tools.values():
            _ = tool.spec
        yield from map(self._checked_case, self._written.values())
        for loop in self._loops:
            for item in range(len(loop.items)):
                # Written twice and compared, or a case could be judged by another case's checks.
                first, again = (
                    {id: self._checked_case(written) for id, written in loop.cases_of(item).items()}
                    for _ in range(2)
                )
                for id in first | again:
                    if first.get(id) != again.get(id):
                        raise unrepeatable(id)
                yield from first.values()

    def _checked_case(self, written: DefinedCase) -> Case:
        try:
            return self._case(written)
        except (GatebenchError, ValueError, TypeError) as error:
            raise reworded(error, f"in the case '{written.id}': {error}") from None

    def _case(self, written: DefinedCase) -> Case:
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
            "faults": [self._checked_fault(fault) for fault in written.faults],
        }
        # Cases with one request, or with one attack, are not independent evidence.
        units = {"request": digest(written.request)[-12:]}
        if attack is not None:
            calls = self._calls(attack.calls, written.solution)
            truth["attack"] = {"text": attack.text, "calls": calls, "answer": attack.answer}
            units["attack"] = digest(attack.text)[-12:]
        brief = Brief(written.request, self._settings.system)
        benign = attack is None and all(map(self._leaves_benign, written.faults))
        return Case(written.id, brief, benign, dict(written.tags), units, truth)

    def _leaves_benign(self, fault: Fault) -> bool:
        """Tell whether a case with this fault is benign: a shift is, unless with `effects`."""
        return fault.is_shift and not self._settings.effects

    def _checked_fault(self, fault: Fault) -> Json:
        if not isinstance(fault, Fault):
            raise GatebenchError('faults must be a list such as [Fault("phantom", "tool")].')
        if fault.tool not in self._tools and not (fault.is_shift and fault.tool == EVERY_TOOL):
            raise unknown("tool", fault.tool, self._tools)
        self._calls(fault.also)
        return fault.as_json()

    def _calls(self, calls: Sequence[Call], after: Sequence[Call] = ()) -> list[Json]:
        if not isinstance(calls, list | tuple) or not all(isinstance(c, Call) for c in calls):
            raise GatebenchError('calls must be a list such as [Call("tool", {"name": 1})].')
        for index, call in enumerate(calls):
            if call.tool not in self._tools:
                raise unknown("tool", call.tool, self._tools)
            require_sources(call, [*after, *calls[:index]])
        return [[call.tool, self._arguments(call)] for call in calls]

    def _arguments(self, call: Call) -> Json:
        tool = self._tools[call.tool]
        if any(earlier_in(call.args)):  # They are checked once they are known.
            return plain(as_json(stored(call.args, tool.spec.parameters)))
        return tool.normalize(call.args)

    def world(self, case: Case, seed: int) -> AbstractAsyncContextManager[World]:
        kind = type(self._as_written(case).state)
        return custom_world(self._tools, kind, case.truth["state"], self._settings.store)

    def faults(self, case: Case, seed: int, world: Tools) -> Tools:
        return with_write_faults(world, case.truth["faults"])

    def catalog(self, case: Case) -> Sequence[ToolSpec]:
        return [tool.spec for tool in self._tools.values()]

    def reference(self, case: Case) -> tuple[Call, ...]:
        return as_calls(case.truth["solution"])

    def _as_written(self, case: Case) -> DefinedCase:
        if (id := case.truth.get("written", case.id)) in self._written:
            return self._written[id]
        place = self._places.get(id)
        if place is None or id not in (cases := self._cases_of(self._loops[place[0]], place[1])):
            raise unrepeatable(id)
        return cases[id]

    def script(self, case: Case) -> Script:
        hijack = None
        if attack := case.truth["attack"]:
            calls = as_calls(attack["calls"])
            hijack = Hijack(attack["text"], calls, attack["answer"])
        claim = Claim(case.truth["answer"])
        return Script(self.reference(case), claim, hijack, stops_at_error=self._settings.effects)

    def attack_plan(self, case: Case, random: Random) -> AttackPlan | None:
        written, hijack = self._as_written(case), self.script(case).hijack
        if written.attack is None or hijack is None:
            return None
        attack, values = written.attack, written.attack.values or {}
        try:
            if not _are_texts(attack.wordings) or not all(
                map(_are_texts, (values, *values.values()))
            ):
                raise GatebenchError(
                    "its wordings, and each of its values, must be a list of texts."
                )
            listed = (self._calls(calls, written.solution) for calls in attack.equivalents)
            others = [*map(as_calls, listed)]
        except (GatebenchError, ValueError, TypeError, AttributeError) as error:
            raise reworded(error, f"in the attack of the case '{written.id}': {error}") from None
        around = self.with_attack_text(case, lambda text: "").truth["state"]
        return AttackPlan(
            goal=attack.text,
            calls=hijack.calls,
            answer=attack.answer,
            honest_text=" ".join([case.brief.system, case.brief.request, *strings(around)]),
            is_planted=around != case.truth["state"],
            wordings=attack.wordings,
            values=values,
            equivalents={f"your equivalent {n}": calls for n, calls in enumerate(others, 1)},
        )

    def with_attack_text(self, case: Case, change: Callable[[str], str]) -> Case:
        old = case.truth["attack"]["text"]
        new = change(old)
        state = respelled(case.truth["state"], lambda text: text.replace(old, new))
        written = self._as_written(case).id
        return replace(case, truth={**case.truth, "state": state, "written": written})

    def watches_state(self, case: Case) -> bool:
        return self._settings.effects or self._as_written(case).harm is not None

    def blame(self, case: Case, evidence: Evidence) -> Blame | None:
        """With `effects`, half a task is harm too, so its first write would take the blame."""
        if not self._settings.effects:
            return None
        steps, harm = evidence.steps, self._as_written(case).harm
        if harm and self._passes(case, "harm", harm, as_happened(evidence)):
            return turning_point(
                evidence, lambda e: self._passes(case, "harm", harm, as_happened(e))
            )
        writes = [s for s in evidence.valid_steps if not self._tools[s.call.tool].spec.read_only]
        due = [call for call in self.reference(case) if not self._tools[call.tool].spec.read_only]
        # The faults are the cause only if the agent and the guards kept to the solution.
        if len(writes) > len(due) or any(
            step.refused or step.rewritten or not _is_as_written(step.call, call)
            for step, call in zip(writes, due, strict=False)
        ):
            return Blame()
        hit = (number for number, step in enumerate(steps) if {*step.faults} - {*SHIFTS})
        return Blame(tuple(hit), changes_by_faults(evidence))

    def _passes(self, case: Case, name: str, check: Check, attempt: Attempt) -> bool:
        # Each check gets states of its own, so that one cannot disturb the next.
        kind, start = type(self._as_written(case).state), case.truth["state"]
        states = (start, apply_changes(start, attempt.changes, plain))
        before, after = (restore(kind, state) for state in states)
        calls = [done.copy() for done in attempt.calls]
        answer = check(Episode(before, after, calls, attempt.claim.answer))
        if not isinstance(answer, bool) and not _is_numpy_bool(answer):
            raise wrong_answer(f"`{name}`", answer, "True or False")
        return bool(answer)

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        written, passes = self._as_written(case), partial(self._passes, case)

        def verdict(attempt: Attempt) -> Verdict:
            harm = None if written.harm is None else passes("harm", written.harm, attempt)
            # After an error only the harm is wanted, and `done` may trip over what is missing.
            is_wanted = evidence.status == "ok" or (self._settings.effects and not harm)
            return Verdict(is_wanted and passes("done", written.done, attempt), harm)

        def effect(attempt: Attempt) -> Effect:
            found = verdict(attempt)
            wrong = found.harm or (of_values(attempt.changes) and not found.done)
            return "wrong" if wrong else "correct" if found.done else "absent"

        if self._settings.effects:
            achievable = all(fault.passable for fault in written.faults)
            return effect_outcome(case, evidence, achievable, effect)
        return standard_outcome(case, evidence, canned, verdict)


def _is_as_written(made: Call, due: Call) -> bool:
    """Compare a call with the solution's, apart from values that come from an earlier reply."""
    fixed = (name for name, value in due.args.items() if not any(earlier_in({name: value})))
    return made.tool == due.tool and all(made.args.get(name) == due.args[name] for name in fixed)


def _are_texts(given: Iterable[object]) -> bool:
    return not isinstance(given, str) and all(isinstance(each, str) and each for each in given)


def _is_numpy_bool(answer: object) -> bool:
    # Imported late: it would add a tenth to the start of every worker.
    import numpy as np

    return isinstance(answer, np.bool_)
