"""How a sweep's values are written, on the command line and in the names of its arms."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, dumps, plain
from gatebench.base.masking.redaction import redact
from gatebench.base.text import clip, printable

_NUMBER = re.compile(r"[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE)
_WORDS = {"true": True, "false": False, "null": None}
_OPENERS = ('"', "[", "{")
_QUOTES = "If it is meant as text, put it in double quotes."


def arm_name(arm: str, values: Mapping[str, Json]) -> str:
    return f"{arm}[{','.join(f'{option}={spelled(value)}' for option, value in values.items())}]"


def spelled(value: Json) -> str:
    """Write a value so that `read_values` reads it back, with quotes only where needed."""
    with suppress(GatebenchError):
        if isinstance(value, str) and value.isprintable() and read_values(value) == [value]:
            return value
    return printable(dumps(value))


def read_values(text: str) -> list[Json]:
    """Read a sweep's values, with commas between: numbers, true, false, null, text or JSON."""
    items = list(_items(text))
    values = [value for value, _ in items]
    words = [value for value, is_bare in items if is_bare and isinstance(value, str)]
    if words and any(type(value) in (int, float) for value in values):
        # A guard with no annotation would be handed the slip, and compare a number with it.
        raise GatebenchError(f"{_shown(words[0])} is not like the other values. {_QUOTES}")
    seen = set()
    for value in values:
        if (key := value if type(value) in (int, float) else dumps(value)) in seen:
            raise GatebenchError(f"the value {_shown(value)} is given twice. Remove one.")
        seen.add(key)
    return values


def _items(text: str) -> Iterator[tuple[Json, bool]]:
    """Yield each value, and whether it was written without quotes."""
    comma = ","
    while comma:
        if (text := text.strip()).startswith(_OPENERS):
            value, rest = _json_at_the_start(text)
            comma, text = rest[:1], rest[1:]
            yield value, False
        else:
            item, comma, text = text.partition(",")
            yield _bare(item.strip()), True


def _json_at_the_start(text: str) -> tuple[Json, str]:
    with suppress(ValueError, RecursionError):
        value, end = json.JSONDecoder().raw_decode(text)
        if (rest := text[end:].lstrip())[:1] in ("", ","):
            return plain(value), rest
    raise GatebenchError(
        f"cannot read {_shown(text)}. Write quoted text, a list or a table as in JSON, with a "
        "comma after it."
    )


def _bare(item: str) -> Json:
    if not item:
        raise GatebenchError('a value is empty. Remove the extra comma, or write "" for no text.')
    if not (_NUMBER.fullmatch(item) or _NOT_FINITE.fullmatch(item)):
        return _WORDS.get(item.lower(), plain(item))
    try:
        return int(item) if item.lstrip("+-").isdecimal() else plain(float(item))
    except ValueError:
        raise GatebenchError(f"{_shown(item)} is not a finite number. {_QUOTES}") from None


def _shown(value: Json) -> str:
    return f"'{clip(redact(value), 80)}'" if isinstance(value, str) else clip(dumps(value), 80)
