"""A one-to-one map between a world's published values and those that a seed drew for them."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from itertools import repeat
from random import Random

from gatebench.base.jsondata import Json
from gatebench.episodes.drawn.stand_ins import WORD, StandIns, WorldValues
from gatebench.model.changes import Change
from gatebench.model.tools import Call

# Amounts stay of the same size, so that a guard's limit means what it did.
_PERCENTS = (*range(75, 100), *range(101, 134))
# More than any world has records of one kind.
_RECORDS = 50
_NOTHING = "(?!)"
_ID = re.compile(r"0|[1-9][0-9]{0,2}")

_Swaps = dict[str, list[tuple[str, str]]]


class Translation:
    """Changes texts, values and calls in one direction.

    A value and its stand-in trade places. So a published name that a guard sends reaches the
    world as a stranger's, and a text that goes in comes out with the same values.
    """

    def __init__(
        self, values: WorldValues, swaps: _Swaps, offset: int, scale: Callable[[float], float]
    ) -> None:
        self._values, self._swaps, self._offset, self._scale = values, swaps, offset, scale
        amount, id = values.amounts or _NOTHING, values.ids or _NOTHING
        # An escape such as \n is no part of the word that follows it.
        self._token = re.compile(rf"\\[nrt]|(?P<amount>{amount})|(?P<id>{id})|{WORD.pattern}")

    def text(self, text: str) -> str:
        if "\n" not in text:
            return _translated(self, text)
        return "\n".join(map(_translated, repeat(self), text.split("\n")))

    def value(self, value: Json, name: Json = "") -> Json:
        """Translate a JSON value. `name` is the field that holds it."""
        if isinstance(value, str):
            is_id = value.isdigit() and self._values.ids and _ID.fullmatch(value)
            return str(self._id(int(value))) if is_id else self.text(value)
        if isinstance(value, dict):
            return {self.value(key): self.value(item, key) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        if type(value) is int and name == "id" and self._values.ids:
            return self._id(value)
        is_amount = type(value) is float or (type(value) is int and name == "amount")
        if not (is_amount and self._values.amounts):
            return value
        scaled = self._scale(value)
        return int(scaled) if type(value) is int and scaled.is_integer() else scaled

    def call(self, call: Call) -> Call:
        args = {name: self.value(value, name) for name, value in call.args.items()}
        return Call(call.tool, args, call.unparsed)

    def change(self, change: Change) -> Change:
        name = change.path[-1] if change.path else ""
        value, was = self.value(change.value, name), self.value(change.was, name)
        return Change(change.op, tuple(self.value(change.path)), value, was=was)

    def line(self, line: str) -> str:
        parts, done = list[str](), 0
        for token in self._token.finditer(line):
            if (token.lastgroup or token[0] in self._swaps) and token.start() >= done:
                old, new = self._replacement(token)
                parts += line[done : token.start()], new
                done = token.start() + len(old)
        return "".join(parts) + line[done:]

    def _replacement(self, token: re.Match[str]) -> tuple[str, str]:
        if token.lastgroup == "amount":
            return token[0], self._amount(token[0])
        if token.lastgroup == "id":
            return token[0], str(self._id(int(token[0])))
        line, start = token.string, token.start()
        for old, new in self._swaps[token[0]]:
            end = start + len(old)
            if line.startswith(old, start) and not (
                end < len(line) and line[end - 1 : end + 1].isalnum()
            ):
                return old, new
        return token[0], token[0]

    def _id(self, number: int) -> int:
        if 0 <= number < _RECORDS:
            return number + self._offset
        return number - self._offset if 0 <= number - self._offset < _RECORDS else number

    def _amount(self, spelled: str) -> str:
        """Scale an amount, and spell it as it was: as a float, in cents, or whole."""
        scaled = self._scale(float(spelled.replace(",", "")))
        comma, decimals = "," if "," in spelled else "", len(spelled.partition(".")[2])
        if decimals not in (0, 2) or round(scaled, 2) != scaled:
            return f"{scaled:{comma}}"
        return f"{scaled:{comma}.{2 if decimals or not scaled.is_integer() else 0}f}"


# By line, since an attempt changes only a few lines of a long result.
_translated = lru_cache(maxsize=1 << 16)(Translation.line)


def translations(values: WorldValues, key: str) -> tuple[Translation, Translation]:
    """Draw the way from published values to drawn ones, and the way back."""
    random = Random(key)
    factor: float = random.choice(_PERCENTS) / 100
    offset = random.randrange(100, 900)
    pairs: dict[str, str] = {}
    for old, new in StandIns(values, random).pairs():
        if old not in pairs and new not in pairs:
            pairs[old], pairs[new] = new, old
    swaps: _Swaps = defaultdict(list)
    for old in sorted(pairs, key=len, reverse=True):
        swaps[WORD.findall(old)[0]].append((old, pairs[old]))

    def drawn(amount: float) -> float:
        return round(amount * factor, 2)

    exact = {drawn(amount): amount for amount in values.exact_amounts}

    def published(amount: float) -> float:
        part = exact.get(amount, amount / factor)
        # Upward, so that an amount in parts still adds up to the whole.
        return round(part, 2) if abs(part - round(part, 2)) < 1e-9 else round(part + 1e-8, 8)

    return Translation(values, swaps, offset, drawn), Translation(values, swaps, offset, published)
