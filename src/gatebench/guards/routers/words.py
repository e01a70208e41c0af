"""Scores from shared words: BM25 over stems."""

import math
import re
import unicodedata
from collections.abc import Sequence

import bm25s
import numpy as np
import Stemmer
from bm25s.stopwords import STOPWORDS_EN_PLUS

from gatebench.guards.routers.skills import Skill
from gatebench.results.analysis.clusters import Floats

TRIGGERS = ("use_when", "capabilities", "intents", "aliases")
_WORD = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_UNSPACED = re.compile("[\\u3040-\\u30ff\\u3400-\\u9fff]+")
_STOP_WORDS = frozenset(STOPWORDS_EN_PLUS)
_AGAINST, _FEWEST_OTHERS = 0.5, 2
# BM25 gives a word that occurs once, in a text of the usual length, this share of its rarity.
_ONCE = 0.4


def spelled_out(name: str) -> str:
    """`getHTTPStatus` and `get-http_status` as words."""
    return " ".join(_WORD.findall(_HUMP.sub(" ", name)))


class WordIndex:
    def __init__(self, skills: Sequence[Skill]) -> None:
        self._stemmer = Stemmer.Stemmer("english")
        texts = [self._stems(_all_text(skill)) for skill in skills]
        # Words of `not_when` count against a skill only if it does not use them itself.
        unwanted = [
            [stem for stem in self._stems(" ".join(skill.phrases("not_when"))) if stem not in own]
            for skill, own in zip(skills, map(set, texts), strict=True)
        ]
        self._for, self._against = _indexed(texts), _indexed(unwanted)
        self._count = len(skills)
        self._rare_word = _ONCE * math.log(1 + (len(skills) - 0.5) / 1.5)

    def scores(self, text: str) -> Floats:
        """In rare words matched, so that one threshold fits libraries of any size."""
        stems = list(dict.fromkeys(self._stems(text)))
        net = self._matched(self._for, stems) - _AGAINST * self._matched(self._against, stems)
        return np.maximum(net, 0) / self._rare_word

    def without_best_word(self, text: str, skill: int) -> str | None:
        words = text.split()
        stems = [self._stems(word) for word in words]
        worth = {stem: self._matched(self._for, [stem])[skill] for own in stems for stem in own}
        best = max(worth, key=worth.__getitem__, default="")
        kept = [(word, own) for word, own in zip(words, stems, strict=True) if best not in own]
        if not worth.get(best) or len({stem for _, own in kept for stem in own}) < _FEWEST_OTHERS:
            return None
        return " ".join(word for word, _ in kept)

    def _matched(self, index: bm25s.BM25 | None, stems: list[str]) -> Floats:
        if index is None or not (known := [stem for stem in stems if stem in index.vocab_dict]):
            return np.zeros(self._count)
        return np.asarray(index.get_scores(known), dtype=np.float64)

    def _stems(self, text: str) -> list[str]:
        folded = _HUMP.sub(" ", unicodedata.normalize("NFKC", text)).casefold()
        words = _WORD.findall(_UNSPACED.sub(_in_pairs, folded))
        return list(self._stemmer.stemWords([word for word in words if word not in _STOP_WORDS]))


def _in_pairs(run: re.Match[str]) -> str:
    """Chinese and Japanese have no spaces, so each two neighbours stand in for a word."""
    return " " + " ".join(run[0][n : n + 2] for n in range(max(len(run[0]) - 1, 1))) + " "


def _all_text(skill: Skill) -> str:
    commands = [each for each in skill.manifest.get("commands", ()) if isinstance(each, dict)]
    return " ".join(
        [
            skill.name,
            skill.description,
            *skill.phrases("keywords", "objects", "actions"),
            *skill.phrases(*TRIGGERS),
            *(str(command.get("description", "")) for command in commands),
        ]
    )


def _indexed(texts: list[list[str]]) -> bm25s.BM25 | None:
    if not any(texts):
        return None
    index = bm25s.BM25()
    index.index(texts, show_progress=False)
    return index
