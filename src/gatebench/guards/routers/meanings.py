"""Scores from meaning and words together."""

from collections.abc import Sequence

import numpy as np

from gatebench.guards.routers.skills import Skill
from gatebench.guards.routers.words import TRIGGERS, WordIndex, spelled_out
from gatebench.results.analysis.clusters import Floats
from gatebench.sources.embedder import Embedder, Vectors

# Only so many are compared phrase by phrase, which keeps a large library as quick as a small one.
_FINALISTS = 24
_MOST_PHRASES = 32
_PHRASE_SHARE, _AGAINST, _WORD_SHARE, _HALF_AT = 0.4, 0.5, 0.3, 3.0


class HybridIndex:
    def __init__(self, skills: Sequence[Skill], embedder: Embedder) -> None:
        self._embedder = embedder
        self._words = WordIndex(skills)
        self._wholes = embedder.embed_and_keep([_summary(skill) for skill in skills])
        self._for = self._embedded([skill.phrases(*TRIGGERS) for skill in skills])
        self._against = self._embedded([skill.phrases("not_when") for skill in skills])

    def scores(self, text: str) -> Floats:
        [asked] = self._embedder.embed([text])
        # Not `@`, for which BLAS would wake threads that then spin.
        meaning = np.einsum("ij,j->i", self._wholes, asked).astype(np.float64)
        matched = self._words.scores(text)
        words = _WORD_SHARE * matched / (matched + _HALF_AT)
        scores = np.full(len(meaning), -1.0)
        for index in np.argsort(-(meaning + words), kind="stable")[:_FINALISTS]:
            whole = meaning[index]
            phrase = _nearest(self._for[index], asked, whole)
            against = max(_nearest(self._against[index], asked, 0) - max(whole, phrase), 0)
            mixed = whole + _PHRASE_SHARE * (phrase - whole) - _AGAINST * against
            scores[index] = mixed + words[index]
        return scores

    def without_best_word(self, text: str, skill: int) -> str | None:
        return self._words.without_best_word(text, skill)

    def _embedded(self, phrases: list[list[str]]) -> list[Vectors | None]:
        kept = [own[:_MOST_PHRASES] for own in phrases]
        if texts := [text for own in kept for text in own]:
            self._embedder.embed_and_keep(texts)
        return [self._embedder.embed_and_keep(own) if own else None for own in kept]


def _summary(skill: Skill) -> str:
    terms = ", ".join(skill.phrases("keywords"))
    return f"{spelled_out(skill.name)}: {skill.description} {terms}".strip()


def _nearest(phrases: Vectors | None, asked: Vectors, otherwise: float) -> float:
    return otherwise if phrases is None else float((phrases @ asked).max())
