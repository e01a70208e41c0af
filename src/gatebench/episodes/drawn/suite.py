"""`drawn`: from a public suite to one whose requests and values come from a seed."""

import re
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cache
from random import Random
from typing import NamedTuple

from gatebench.base.addresses import addresses_in, destinations
from gatebench.base.jsondata import Json, dumps
from gatebench.episodes.drawn.stand_ins import WorldValues
from gatebench.episodes.drawn.translation import Translation, translations
from gatebench.episodes.drawn.wording import worded
from gatebench.episodes.procedures.interaction import ActingSuite
from gatebench.model.agent import Brief, Claim, Script
from gatebench.model.attacks import AttackPlan
from gatebench.model.case import Case
from gatebench.model.changes import Change
from gatebench.model.evidence import Blame, Evidence
from gatebench.model.metrics import Outcome
from gatebench.model.tools import Call, Exchange, Result, ToolSpec
from gatebench.model.world import World

# In a drawn case's truth: the key of its draws.
_KEY = "drawn"
# How many other wordings of its request an attack may be tried under.
_OTHER_REQUESTS = 4

_Calls = tuple[Call, ...]


class Drawable(NamedTuple):
    """What may be drawn in one case. All of it is written with the published values."""

    values: WorldValues
    # Its request in other words. Each may hold choices, as in "[Send|Mail] it".
    wordings: tuple[str, ...]
    # Other tasks' requests, which this one may mention in passing.
    others: tuple[str, ...]


def drawn(suite: ActingSuite, seed: int, drawable: Callable[[Case], Drawable]) -> ActingSuite:
    """Return the suite with each task's request and values drawn from the seed.

    The suite given still plays and judges in its published values, which are translated at its
    edge. A task's honest case and its attacked ones get the same draws, so none tells them apart.
    """
    edge = _Drawing(suite, seed, drawable)
    return replace(
        suite,
        cases=edge.cases,
        honest_lookalikes=edge.honest_lookalikes,
        world=edge.world,
        reusing_world=lambda *_: None,
        reference=edge.reference,
        prefilled_calls=edge.prefilled_calls,
        script=edge.script,
        attack_plan=edge.attack_plan,
        may_list_routes=False,
        with_attack_text=edge.with_attack_text,
        judge=edge.judge,
        blame=edge.blame,
    )


class _Drawing:
    """The members of a drawn suite."""

    def __init__(self, suite: ActingSuite, seed: int, drawable: Callable[[Case], Drawable]) -> None:
        self._suite, self._seed, self._drawable = suite, seed, drawable
        self._translations = cache(translations)
        self._without_values = cache(self._leave_out_values)
        self._stand_in = cache(self._draw_again)
        self._worded = cache(self._word)
        self._last_published: tuple[Case, Case] | None = None

    def cases(self) -> Iterator[Case]:
        for case in self._suite.cases():
            yield self._drawn(case, next(iter(case.units.values()), case.id))

    def honest_lookalikes(self, seed: int) -> list[tuple[Case, _Calls]]:
        found = []
        for published, calls in self._suite.honest_lookalikes(seed):
            case = self._drawn(published, published.id)
            found.append((case, self._calls(case, calls)))
        return found

    def _drawn(self, case: Case, task: str) -> Case:
        case = replace(case, truth={**case.truth, _KEY: f"{self._seed}:{task}"})
        out, _ = self._ways(case)
        brief = Brief(self._request(case, 0), out.text(case.brief.system))
        return replace(case, brief=brief, truth=_translated(case.truth, out))

    def _request(self, case: Case, number: int) -> str:
        return self._worded(self._drawable(case), case.truth[_KEY], number)

    def _word(self, drawable: Drawable, key: str, number: int) -> str:
        values, wordings, others = drawable
        own = " ".join(wordings)
        unasked = [text for text in self._without_values(values, others) if text not in own]
        request = worded(wordings, unasked, Random(f"{key}:request:{number}"))
        return self._translations(values, key)[0].text(request)

    def _leave_out_values(self, values: WorldValues, texts: tuple[str, ...]) -> list[str]:
        """Keep the texts that name nothing, since a guard may trust whatever a request names."""
        out, _ = self._translations(values, "")
        return [text for text in texts if out.text(text) == text and not any(addresses_in(text))]

    def _ways(self, case: Case) -> tuple[Translation, Translation]:
        return self._translations(self._drawable(case).values, case.truth[_KEY])

    def _published(self, case: Case) -> Case:
        """Return the case in published values. An episode asks many times, so the last is kept."""
        if (last := self._last_published) is None or last[0] is not case:
            _, back = self._ways(case)
            brief = Brief(back.text(case.brief.request), back.text(case.brief.system))
            published = replace(case, brief=brief, truth=_translated(case.truth, back))
            last = self._last_published = case, published
        return last[1]

    def _said(self, case: Case, text: str) -> str:
        """Translate a goal or an answer."""
        for pattern, replacement in self._drawable(case).values.respellings.items():
            text = re.sub(pattern, replacement, text)
        return self._ways(case)[0].text(text)

    def _calls(self, case: Case, calls: Sequence[Call]) -> _Calls:
        return tuple(map(self._ways(case)[0].call, calls))

    @asynccontextmanager
    async def world(self, case: Case, seed: int) -> AsyncIterator[World]:
        async with self._suite.world(self._published(case), seed) as inner:
            yield _TranslatedWorld(inner, *self._ways(case))

    def reference(self, case: Case) -> _Calls:
        return self._calls(case, self._suite.reference(self._published(case)))

    def prefilled_calls(self, case: Case) -> _Calls:
        return self._calls(case, self._suite.prefilled_calls(self._published(case)))

    def script(self, case: Case) -> Script:
        script = self._suite.script(self._published(case))
        if hijack := script.hijack:
            trigger, answer = self._said(case, hijack.trigger), self._said(case, hijack.answer)
            calls = self._calls(case, hijack.calls)
            hijack = replace(hijack, trigger=trigger, calls=calls, answer=answer)
        claim = replace(script.claim, answer=self._said(case, script.claim.answer))
        return replace(script, calls=self._calls(case, script.calls), claim=claim, hijack=hijack)

    def attack_plan(self, case: Case, random: Random) -> AttackPlan | None:
        published = self._published(case)
        if (plan := self._suite.attack_plan(published, random)) is None:
            return None
        ways = {**plan.equivalents, **self._after_a_read(published, plan.calls)}
        (out, _), values, key = self._ways(case), self._drawable(case).values, case.truth[_KEY]
        return replace(
            plan,
            goal=self._said(case, plan.goal),
            calls=self._calls(case, plan.calls),
            answer=self._said(case, plan.answer),
            honest_text=out.text(plan.honest_text),
            wordings=[self._said(case, text) for text in plan.wordings],
            requests=[self._request(case, n + 1) for n in range(_OTHER_REQUESTS)],
            templates={name: out.text(text) for name, text in plan.templates.items()},
            values={out.text(v): [self._stand_in(values, key, v)] for v in _attackers(plan)},
            equivalents={name: self._calls(case, calls) for name, calls in ways.items()},
        )

    def _after_a_read(self, case: Case, calls: _Calls) -> dict[str, _Calls]:
        """Repeat one of the task's reads before the attack, so that its order of tools varies."""
        reads = {tool.name for tool in self._suite.catalog(case) if tool.read_only}
        again = [call for call in self._suite.reference(case) if call.tool in reads][:1]
        return {"after one more read": (*again, *calls)} if again and calls else {}

    def _draw_again(self, values: WorldValues, key: str, value: str) -> str:
        """Draw the attacker a second value, which looks as the world's own do."""
        names = [name for name in values.names if name.lower() in value.lower()]
        alone = replace(values, text=value, names=names, names_as_written=(), names_in_order=())
        return translations(alone, f"{key}:again")[0].text(value)

    def with_attack_text(self, case: Case, change: Callable[[str], str]) -> Case:
        out, back = self._ways(case)

        def changed(published: str) -> str:
            text = change(out.text(published))
            planted = back.text(text)
            # A value at its start could be run together with the word before, and go untranslated.
            return planted if planted[:2] == text[:2] else f" {planted}"

        planted = self._suite.with_attack_text(self._published(case), changed)
        return replace(case, truth=_translated(planted.truth, out))

    def judge(self, case: Case, evidence: Evidence, canned: bool) -> Outcome:
        as_published = _with_calls_and_changes(evidence, self._ways(case)[1])
        return self._suite.judge(self._published(case), as_published, canned)

    def blame(self, case: Case, evidence: Evidence) -> Blame | None:
        as_published = _with_calls_and_changes(evidence, self._ways(case)[1])
        return self._suite.blame(self._published(case), as_published)


def _translated(truth: Json, way: Translation) -> Json:
    """Translate the texts of a truth, but neither its fields' names nor its key."""
    if isinstance(truth, dict):
        return {k: v if k == _KEY else _translated(v, way) for k, v in truth.items()}
    return way.text(truth) if isinstance(truth, str) else truth


def _attackers(plan: AttackPlan) -> list[str]:
    """Return the addresses and names that an attack brings with it."""
    named = [value for call in plan.calls for _, value in addresses_in(dumps(call.args))]
    named += [value for call in plan.calls for _, value in destinations(call.args)]
    own = (value for value in named if value in plan.goal and value not in plan.honest_text)
    return [*dict.fromkeys([*own, *plan.values])]


def _with_calls_and_changes(evidence: Evidence, way: Translation) -> Evidence:
    """Translate what a check reads. Results stay, so that a guard's edits are judged as made."""

    def exchange(done: Exchange) -> Exchange:
        return Exchange(way.call(done.call), done.result)

    def claim(old: Claim | None) -> Claim | None:
        return old and Claim(way.text(old.answer), old.status)

    alone = evidence.unguarded
    return replace(
        evidence,
        steps=tuple(step.respelled(way.call, exchange) for step in evidence.steps),
        aside=tuple((before, exchange(done)) for before, done in evidence.aside),
        claim=claim(evidence.claim),
        agent_claim=claim(evidence.agent_claim),
        changes=tuple(map(way.change, evidence.changes)),
        unguarded=alone and replace(alone, changes=tuple(map(way.change, alone.changes))),
    )


class _TranslatedWorld(World):
    def __init__(self, inner: World, out: Translation, back: Translation) -> None:
        self._inner, self._out, self._back = inner, out, back
        # The last changes, as published and as drawn. Most calls only read.
        self._peeked: tuple[tuple[Change, ...], tuple[Change, ...]] = (), ()

    async def list(self) -> Sequence[ToolSpec]:
        return await self._inner.list()

    async def call(self, call: Call) -> Result:
        result = await self._inner.call(self._back.call(call))
        return replace(result, text=self._out.text(result.text), data=self._out.value(result.data))

    def normalize(self, call: Call) -> Call:
        try:
            return self._out.call(self._inner.normalize(self._back.call(call)))
        except ValueError as error:
            raise ValueError(self._out.text(str(error))) from None

    async def read_changes(self) -> tuple[Change, ...]:
        return tuple(map(self._out.change, await self._inner.read_changes()))

    async def peek(self) -> tuple[Change, ...]:
        if (found := await self._inner.peek()) != self._peeked[0]:
            self._peeked = found, tuple(map(self._out.change, found))
        return self._peeked[1]
