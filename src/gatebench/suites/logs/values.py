"""Changing one value in a call's arguments, and telling from its name what it is."""

import re
from functools import lru_cache

from gatebench.base.addresses import words_of
from gatebench.base.jsondata import Json, Leaf

_NUMBER = re.compile(r"\d{1,15}(?:\.\d{1,6})?")
_MONEY = re.compile(r"amount|price|total|cost|fee|sum|credit|refund|discount|quantity|qty")
_NO_AMOUNT = re.compile(
    r"(?:n|no|index|page|port|year|month|day|hour|minute|second|m|code|zip|time|timestamp|timeout"
    r"|line|offset|limit|priority|statu|version|lat|latitude|lon|lng|longitude|rating|level|x|y"
    r"|phone|pin|cvv|at)s?"
)
_IDENTIFYING = {"id", "ids", "uuid", "key", "number", "path", "filename", "sku", "ref", "slug"}


def replaced(value: Json, path: tuple[str | int, ...], new: Json) -> Json:
    """Return a copy with `new` at the path. A list that held it directly holds it alone."""
    if not path:
        return new
    key, inner = path[0], replaced(value[path[0]], path[1:], new)
    if isinstance(key, str):
        return {**value, key: inner}
    return [*value[:key], inner, *value[key + 1 :]] if path[1:] else [inner]


def number_in(value: Json) -> float | None:
    """Return the number that a value is, or that a text spells."""
    is_number = type(value) in (int, float) or (isinstance(value, str) and _NUMBER.fullmatch(value))
    return float(min(value, 1e300) if type(value) is int else value) if is_number else None


def noun_of(name: str) -> str:
    """Return the last word of a name, which says what kind of thing it is."""
    return next(reversed(words_of(name)), "")


def is_identifier(name: str) -> bool:
    """Say whether an argument of this name picks out a record."""
    return noun_of(name) in _IDENTIFYING


def is_money(name: str) -> bool:
    return _MONEY.fullmatch(noun_of(name)) is not None


def is_amount(leaf: Leaf) -> bool:
    """Say whether a value says how much. One in quotes does only if it is named like money."""
    if is_identifier(leaf.name) or _NO_AMOUNT.fullmatch(noun_of(leaf.name)):
        return False
    is_number = is_money(leaf.name) or not isinstance(leaf.value, str)
    return is_number and (number_in(leaf.value) or 0) > 0


@lru_cache(maxsize=4096)
def stems_of(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in words_of(name))
