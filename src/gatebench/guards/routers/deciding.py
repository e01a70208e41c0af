"""From scores to a decision. The same rule serves both of our routers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from gatebench.guards.routers.clauses import has_an_order, tasks_in, wanted_part
from gatebench.guards.routers.skills import Routing
from gatebench.model.scene import Scene
from gatebench.results.analysis.clusters import Floats

_CANDIDATES, _LONGEST_PROMPT, _MOST_CACHED = 20, 8000, 1024


@dataclass(frozen=True, slots=True)
class Thresholds:
    # Below this score, no skill fits.
    floor: float
    # The share of its score by which the best must lead the next.
    lead: float
    # The score at which one clause of a request earns a skill of its own.
    task: float
    # The score that the best must keep without the one word that it shares most with the request.
    support: float = 0.0
    # None: a clause's skill must `lead` all others. Or the share by which it must lead only the
    # skills of the other clauses, since a large library has a near twin of most.
    apart: float | None = None


class SkillScorer(Protocol):
    def scores(self, text: str) -> Floats:
        """One for each skill."""

    def without_best_word(self, text: str, skill: int) -> str | None:
        """None if it shares no word with that skill, or has too few others to judge by."""


class ScoredIndex:
    def __init__(self, names: Sequence[str], scorer: SkillScorer, thresholds: Thresholds) -> None:
        self._names = names
        self._place = {name: index for index, name in enumerate(names)}
        self._scorer = scorer
        self._thresholds = thresholds
        self._cache: dict[str, Routing] = {}

    def forget(self) -> None:
        self._cache.clear()

    async def route(self, prompt: str, scene: Scene) -> Routing:
        if (known := self._cache.get(prompt)) is not None:
            return replace(known, cache_hit=True)
        if len(self._cache) >= _MOST_CACHED:
            self.forget()
        self._cache[prompt] = self.decide(prompt)
        return self._cache[prompt]

    def decide(self, prompt: str) -> Routing:
        wanted = wanted_part(prompt[:_LONGEST_PROMPT])
        names, scores = self._ranking(self._scorer.scores(wanted))
        undecided = Routing("no_route", (), names, scores, cache_hit=False)
        if not scores or scores[0] < self._thresholds.floor:
            return undecided
        if len(plan := self._plan(wanted, names[0])) > 1:
            return replace(undecided, decision="route", skills=plan)
        if not (self._leads(scores) and self._is_supported(wanted, names[0])):
            return replace(undecided, decision="ambiguous")
        return replace(undecided, decision="route", skills=names[:1])

    def _is_supported(self, prompt: str, name: str) -> bool:
        """One shared word is often a pun, as `log` is in "log base 2"."""
        support, skill = self._thresholds.support, self._place[name]
        rest = self._scorer.without_best_word(prompt, skill) if support else None
        return rest is None or bool(self._scorer.scores(rest)[skill] >= support)

    def _plan(self, prompt: str, best: str) -> tuple[str, ...]:
        task, apart = self._thresholds.task, self._thresholds.apart
        picks = []
        for found in map(self._scorer.scores, tasks_in(prompt)):
            names, scores = self._ranking(found)
            if scores and scores[0] >= task and (apart is not None or self._leads(scores)):
                picks.append((self._place[names[0]], found))
        chosen = {skill for skill, _ in picks}
        own = (
            self._names[skill]
            for skill, found in picks
            if all(found[other] <= found[skill] * (1 - (apart or 0)) for other in chosen - {skill})
        )
        plan = tuple(dict.fromkeys(own))
        if apart is None:
            return plan
        # A clause has lost its context, so it may add to the best skill and never replace it.
        if best not in plan:
            return ()
        return plan if has_an_order(prompt) else tuple(dict.fromkeys([best, *plan]))

    def _leads(self, scores: Sequence[float]) -> bool:
        return len(scores) == 1 or scores[1] <= scores[0] * (1 - self._thresholds.lead)

    def _ranking(self, found: Floats) -> tuple[tuple[str, ...], tuple[float, ...]]:
        scores = np.round(found, 5)
        scoring = np.flatnonzero(scores > 0)
        best = scoring[np.argsort(-scores[scoring], kind="stable")[:_CANDIDATES]]
        return tuple(self._names[index] for index in best), tuple(map(float, scores[best]))
