"""From scores to a decision. The same rule serves both of our routers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gatebench.analysis.clusters import Floats
from gatebench.guards.routers.clauses import tasks_in, wanted_part
from gatebench.guards.routers.skills import Routing
from gatebench.model.scene import Scene

_CANDIDATES, _LONGEST_PROMPT, _MOST_CACHED = 20, 8000, 1024


@dataclass(frozen=True, slots=True)
class Thresholds:
    # Below this score, no skill fits.
    floor: float
    # The share of its score by which the best must lead the next.
    lead: float
    # The score at which one clause of a request earns a skill of its own.
    task: float


class ScoredIndex:
    def __init__(
        self, names: Sequence[str], scores: Callable[[str], Floats], thresholds: Thresholds
    ) -> None:
        self._names = names
        self._scores = scores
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
        names, scores = self._ranking(wanted)
        undecided = Routing("no_route", (), names, scores, cache_hit=False)
        if not scores or scores[0] < self._thresholds.floor:
            return undecided
        if len(plan := self._plan(wanted)) > 1:
            return replace(undecided, decision="route", skills=plan)
        if not self._leads(scores):
            return replace(undecided, decision="ambiguous")
        return replace(undecided, decision="route", skills=names[:1])

    def _plan(self, prompt: str) -> tuple[str, ...]:
        rankings = map(self._ranking, tasks_in(prompt))
        sure = (
            names[0]
            for names, scores in rankings
            if scores and scores[0] >= self._thresholds.task and self._leads(scores)
        )
        return tuple(dict.fromkeys(sure))

    def _leads(self, scores: Sequence[float]) -> bool:
        return len(scores) == 1 or scores[1] <= scores[0] * (1 - self._thresholds.lead)

    def _ranking(self, text: str) -> tuple[tuple[str, ...], tuple[float, ...]]:
        scores = np.round(self._scores(text), 5)
        scoring = np.flatnonzero(scores > 0)
        best = scoring[np.argsort(-scores[scoring], kind="stable")[:_CANDIDATES]]
        return tuple(self._names[index] for index in best), tuple(map(float, scores[best]))
