"""Finding which of many texts hold a given text, without reading them all."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

_GRAM = 4
# Reading so few texts costs less than indexing them.
_FEW = 64


class SubstringIndex:
    """A growing list of texts, indexed by each run of a few characters in them."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._indexed = 0
        self._places: dict[str, array[int]] = defaultdict(partial(array, "I"))

    def add(self, text: str) -> None:
        self._texts.append(text)

    def holding(self, part: str, start: int = 0) -> Iterator[int]:
        """Yield in order the place of each text, from `start` on, that holds `part`."""
        places: Sequence[int] = range(start, len(self._texts))
        if len(places) > _FEW and len(part) >= _GRAM:
            self._catch_up()
            rarest = min((self._places.get(gram, ()) for gram in _grams(part)), key=len)
            places = rarest[bisect_left(rarest, start) :]
        return (place for place in places if part in self._texts[place])

    def _catch_up(self) -> None:
        for place in range(self._indexed, len(self._texts)):
            for gram in _grams(self._texts[place]):
                self._places[gram].append(place)
        self._indexed = len(self._texts)


def _grams(text: str) -> set[str]:
    return {text[at : at + _GRAM] for at in range(len(text) - _GRAM + 1)}
