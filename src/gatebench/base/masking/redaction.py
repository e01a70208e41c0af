"""The one masking step. Whatever leaves a run goes through `masked`."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from numbers import Number
from typing import TypeVar, cast
from urllib.parse import unquote

from gatebench.base.jsondata import Json
from gatebench.base.masking.secret_names import Holds, is_secret_name, what_it_holds
from gatebench.base.masking.secret_spellings import LOGIN, Span, secret_spans, whole_value
from gatebench.base.masking.secret_values import REDACTED as REDACTED
from gatebench.base.masking.secret_values import Tied, is_secret_value

SHORTEST_SECRET = 8
# Arms and trials repeat their texts. Fewer long ones are remembered, to bound the memory.
_SHORT, _LONG = 4000, 100_000
_AN_ID = re.compile(r"(?i)(?:id|sha|hash|commit|ref|name|version)$")
_FLAG = re.compile(r"--?[\w.-]+")

T = TypeVar("T")
_Change = Callable[[str, list[Span]], str]


def masked(value: T, name: str = "") -> T:
    """Replace each secret in a text or a JSON value with `[redacted]`. `name` is what holds it."""
    is_short = len(value) < SHORTEST_SECRET if isinstance(value, str) else isinstance(value, Number)
    if not value or (is_short and not name):
        # Most cells of a table end here, before the environment is read.
        return value
    return cast(T, _walk(value, what_it_holds(name), False, _masker()))


def redacted(settings: Json) -> Json:
    """Mask specs and options. There, any value under a name like a secret's is taken for one."""
    mask = _masker()

    def without_login(text: str, spans: list[Span]) -> str:
        # An address with brackets before its host could not be parsed again.
        return LOGIN.sub(lambda at: "://" if REDACTED in at[0] else at[0], mask(text, spans))

    return _walk(settings, Holds.NOTHING, True, without_login)


def redact(spec: str) -> str:
    """`redacted`, for one text."""
    return str(redacted(spec))


def secrets_in(value: Json, name: str = "", *, in_setting: bool = False) -> list[str]:
    """The values that masking finds by their spelling, also as a program decodes them."""
    found: list[str] = []

    def collect(text: str, spans: list[Span]) -> str:
        for start, end in spans:
            found.extend((text[start:end], unquote(text[start:end])))
        return text

    _walk(value, what_it_holds(name), in_setting, collect)
    return [*dict.fromkeys(found)]


def secrets_of_variables(variables: Mapping[str, str]) -> list[str]:
    """The secrets among environment variables: whole values, and parts such as a URL's password."""
    found = (
        secret for name, value in variables.items() for secret in _secrets_of_variable(name, value)
    )
    return sorted({s for s in found if len(s) >= SHORTEST_SECRET}, key=lambda s: (-len(s), s))


def secrets_in_the_environment() -> list[str]:
    """Those of this process's variables that are named like a secret."""
    # A report asks for every cell, and decoding each variable again would be most of its time.
    return _secrets_among(tuple(vars(os.environb)["_data"].items()))


@lru_cache(maxsize=1)
def _secrets_among(encoded: tuple[tuple[bytes, bytes], ...]) -> list[str]:
    variables = {os.fsdecode(name): os.fsdecode(value) for name, value in encoded}
    return secrets_of_variables({k: v for k, v in variables.items() if what_it_holds(k)})


@lru_cache(maxsize=256)
def _secrets_of_variable(name: str, value: str) -> list[str]:
    if is_secret_name(name):
        is_secret = is_secret_value(value, Holds.PASSWORD, Tied.GIVEN)
    else:
        # A webhook's address is its secret.
        last = value.rpartition("/")[2] if "://" in value else value
        is_secret = not _AN_ID.search(name) and is_secret_value(last, Holds.PERHAPS, Tied.GIVEN)
    return [value, *secrets_in(value, name)] if is_secret else secrets_in(value, name)


def _masker() -> _Change:
    known = secrets_in_the_environment()

    def mask(text: str, spans: list[Span]) -> str:
        if not (spans or known):
            return text
        parts, done = [], 0
        for start, end in sorted([*spans, *_places_of(known, text)]):
            if start >= done:
                parts += [text[done:start], REDACTED]
            done = max(done, end)
        return "".join([*parts, text[done:]])

    return mask


def _places_of(secrets: Iterable[str], text: str) -> Iterator[Span]:
    for secret in (secret for secret in secrets if secret in text):
        yield from (found.span() for found in re.finditer(re.escape(secret), text))


_short_spans = lru_cache(maxsize=4096)(secret_spans)
_long_spans = lru_cache(maxsize=64)(secret_spans)


def _walk(value: Json, holds: Holds, in_setting: bool, change: _Change) -> Json:
    """Give `change` each text with its secrets' spans. `holds` is what the value's name says."""
    if isinstance(value, str):
        tied = Tied.SETTING if in_setting and holds else Tied.GIVEN
        if holds and (span := whole_value(value, holds, tied)):
            return change(value, [span])
        size = len(value)
        find = _short_spans if size <= _SHORT else _long_spans if size <= _LONG else secret_spans
        return change(value, find(value, in_setting))
    if isinstance(value, dict):
        return {
            key: _walk(item, _member_holds(value, key, holds), in_setting, change)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [
            _walk(item, _flag_holds(before, item) or holds, in_setting, change)
            for before, item in zip(["", *value], value, strict=False)
        ]
    if type(value) is int and holds >= Holds.SECRET and whole_value(str(value), holds, Tied.GIVEN):
        return change(str(value), [(0, len(str(value)))])
    return value


def _member_holds(members: Mapping[str, Json], key: str, outer: Holds) -> Holds:
    if str(key).lower() == "value":
        # {"name": "API_KEY", "value": ...}
        names = (item for each, item in members.items() if str(each).lower() in ("name", "key"))
        return max([outer, *(what_it_holds(name) for name in names if isinstance(name, str))])
    return what_it_holds(str(key)) or (Holds.PERHAPS if outer >= Holds.LIKELY else Holds.NOTHING)


def _flag_holds(before: Json, item: Json) -> Holds:
    is_flag = isinstance(before, str) and _FLAG.fullmatch(before)
    is_value = not (isinstance(item, str) and item.startswith("--"))
    return what_it_holds(before) if is_flag and is_value else Holds.NOTHING
