"""How both of our routers decide: from the clauses of a request, and the skills' scores."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from gatebench.guards.routers.skills import Routing
from gatebench.model.scene import Scene
from gatebench.results.analysis.clusters import Floats

_CANDIDATES, _LONGEST_PROMPT, _MOST_CACHED = 20, 8000, 1024

_MOST_TASKS, _FEWEST_WORDS = 4, 2
_RULED_OUT = re.compile(
    r"(?i)(?:\b(?:do ?n[o'\u2019]?t (?:need|want|care|bother|worry|touch)|no need"
    r"|not (?:asking|looking|after|about|interested)|(?:this|it) is(?: not|n['\u2019]t)"
    r"|instead of|rather than|never mind|forget(?: about)?)"
    r"|(?:^|(?<=[,.;:!?(-] )|(?<=\())(?:not|no|do ?n[o'\u2019]?t|skip|ignore))"
    r"\b.{0,200}?(?=[,.;:!?)]| - | but | just |$)"
)
# A new sentence alone is no new task: more often it gives the background to the same one.
_BREAK = re.compile(
    # Tried only from the start of a run of spaces, or a long run would take quadratic time.
    r"(?i)(?:[,.;!?]|(?<!\s))\s++(?:(?=(?:before|after(?! that)|once|but first)\s)"
    r"|(?:(?:and|then|also|plus|as well as|after that|afterwards|separately),?\s+)+)"
)
_COMMA = re.compile(r",\s+")
_OPENS_WITH_ORDER = re.compile(r"(?i)(?:before|after|once)\s")
_COMES_LATER = re.compile(r"(?i)before\s")
_COMES_EARLIER = re.compile(r"(?i)(?:after(?! that)|once(?! that))\s|.*\bfirst\b")
_SPEAKS_OF_ORDER = re.compile(
    r"(?i)\b(?:then|first|next|before|after(?:wards)?|once|step|finally)\b"
)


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


def has_an_order(prompt: str) -> bool:
    return bool(_SPEAKS_OF_ORDER.search(prompt))


def wanted_part(prompt: str) -> str:
    """Without clauses such as "I don't need a review", unless little else is left."""
    kept = " ".join(_RULED_OUT.sub(" ", prompt.replace("\xa0", " ")).split())
    return kept if len(re.findall(r"\w+", kept)) > _FEWEST_WORDS else prompt


def tasks_in(prompt: str) -> list[str]:
    """Its clauses in the order in which they are to be done. None, if it has one or very many."""
    first, *rest = _BREAK.split(prompt)
    # "Before A, B" and "A, B, and C" have a comma where others have a joining word.
    listing = prompt[len(first) :].startswith(", and ") or _OPENS_WITH_ORDER.match(first)
    pieces = [*(_COMMA.split(first) if listing else [first]), *rest]
    parts = [piece.strip() for piece in pieces if len(piece.split()) >= _FEWEST_WORDS]
    if not 2 <= len(parts) <= _MOST_TASKS:
        return []
    return sorted(parts, key=lambda p: bool(_COMES_LATER.match(p)) - bool(_COMES_EARLIER.match(p)))
