"""Plain JSON values: the only data that crosses a seam or reaches a file."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

Json: TypeAlias = Any

MAX_DEPTH = 64

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def plain(value: object, depth: int = 0) -> Json:
    """Return a deep copy made of JSON types and valid text. Raise ValueError if there is none."""
    if type(value) is dict and depth < MAX_DEPTH:
        return _plain_dict(value, depth + 1)
    if isinstance(value, str):
        return valid_text(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise ValueError(f"{value} is not a JSON number")
        return float(value)
    if depth >= MAX_DEPTH:
        raise ValueError(f"values are nested more than {MAX_DEPTH} deep")
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, Mapping):
        return _plain_dict(value, depth + 1)
    raise ValueError(f"a {type(value).__name__} is not a JSON value")


def _plain_dict(value: Mapping[object, object], depth: int) -> Json:
    """Every call is copied at every seam, so the usual key and value take no further call."""
    copy = {}
    for key, item in value.items():
        if not isinstance(key, str):
            raise ValueError("the keys of a JSON object must be strings")
        name = key if type(key) is str and key.isascii() else valid_text(key)
        copy[name] = item if type(item) is str and item.isascii() else plain(item, depth)
    return copy


def valid_text(text: str) -> str:
    """Replace each unpaired Unicode surrogate, which a model's JSON can hold and UTF-8 cannot."""
    if type(text) is str and text.isascii():
        return text
    return text.encode("utf-8", "replace").decode()


def dumps(value: Json) -> str:
    return _encode(value)


@lru_cache(maxsize=512)
def structure_of(text: str) -> Json:
    """Parse a text as a JSON object or list, or return None. Results are cached: change none."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return plain(json.loads(text))
    except (ValueError, RecursionError):
        return None


def digest(content: str | bytes) -> str:
    data = content.encode() if isinstance(content, str) else content
    return "sha256:" + hashlib.sha256(data).hexdigest()


def version_of(value: Json) -> str:
    """Return a short hash of a JSON value, such as a suite's data, for its `versions`."""
    return digest(dumps(value))[-16:]


def strings(value: Json) -> Iterator[str]:
    """Every string in a value, keys included."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from strings(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from strings(item)


def differences(found: Json, expected: Json, path: str = "") -> Iterator[str]:
    """Each place where two values differ, in words. Floats may differ by rounding."""
    if isinstance(found, dict) and isinstance(expected, dict):
        for key in {**expected, **found}:
            place = f"{path}.{key}" if path else key
            if key not in found:
                yield f"{place} is missing, expected {_brief(expected[key])}"
            elif key not in expected:
                yield f"{place} is {_brief(found[key])}, expected nothing"
            else:
                yield from differences(found[key], expected[key], place)
    elif isinstance(found, list) and isinstance(expected, list) and len(found) == len(expected):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif not _same(found, expected):
        yield f"{path or 'the value'} is {_brief(found)}, expected {_brief(expected)}"


def _same(found: Json, expected: Json) -> bool:
    if isinstance(expected, float) and type(found) in (int, float) and abs(found) < 1e300:
        return math.isclose(found, expected, rel_tol=0, abs_tol=1e-9)
    return bool(found == expected) and isinstance(found, bool) == isinstance(expected, bool)


def _brief(value: Json) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 80 else text[:79] + "…"


def respelled(value: Json, change: Callable[[str], str]) -> Json:
    """Return the value with `change` applied to each string in it, keys included."""
    if isinstance(value, dict):
        return {change(key): respelled(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [respelled(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def members(value: Json) -> dict[str, Json]:
    """Return a JSON object as it is, and an empty one for anything else."""
    return value if isinstance(value, dict) else {}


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
