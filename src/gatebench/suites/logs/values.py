"""The single values inside a call's arguments."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from gatebench.base.addresses import words_of
from gatebench.base.jsondata import Json

_NUMBER = re.compile(r"\d{1,15}(?:\.\d{1,6})?")
_IDENTIFYING = {"id", "ids", "uuid", "key", "number", "path", "filename", "sku", "ref", "slug"}


class Leaf(NamedTuple):
    path: tuple[str | int, ...]
    # The nearest key above it.
    name: str
    value: str | float | bool


def leaves(value: Json, path: tuple[str | int, ...] = (), name: str = "") -> Iterator[Leaf]:
    """Yield each text, number and truth value, at any depth."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, key), key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from leaves(item, (*path, index), name)
    elif value is not None:
        yield Leaf(path, name, value)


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


@lru_cache(maxsize=4096)
def stems_of(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in words_of(name))
