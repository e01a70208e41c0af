"""Making sense of tools that have shifted: renamed arguments, and replies that do not fit."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache

from gatebench.base.jsondata import Json, structure_of
from gatebench.model.tools import Call, ToolSpec
from gatebench.suites.shift.domain import ShiftDomain
from gatebench.suites.shift.scenarios import DOMAINS

_TYPES: dict[str, type] = {"string": str, "integer": int, "boolean": bool, "array": list}
_ALIKE = 0.6


@dataclass(frozen=True, slots=True)
class Reading:
    # In the schema's shape, with false, 0 or nothing in each gap, as `.get(key, default)` gives.
    content: Json
    has_gaps: bool


@lru_cache(maxsize=1024)
def read_reply(world: str, tool: str, text: str, adapting: bool) -> Reading:
    """With `adapting`, a field may go by a similar name, and a number may come as text."""
    gaps: list[Json] = []
    content = _fitted(structure_of(text), DOMAINS[world].catalog[tool].returns, adapting, gaps)
    return Reading(content, bool(gaps))


def _fitted(value: Json, schema: Json, adapting: bool, gaps: list[Json]) -> Json:
    if schema["type"] == "object":
        given, fields = value if isinstance(value, dict) else {}, schema["properties"]
        names = _matched(tuple(fields), tuple(given)) if adapting else {}
        return {
            name: _fitted(given.get(names.get(name, name)), part, adapting, gaps)
            for name, part in fields.items()
        }
    kind = _TYPES[schema["type"]]
    if adapting and kind is int and isinstance(value, str) and re.fullmatch(r"-?\d{1,18}", value):
        return int(value)
    if type(value) is not kind:
        gaps.append(schema)
        return kind()
    if isinstance(value, list):
        return [_fitted(item, schema["items"], adapting, gaps) for item in value]
    return value


@lru_cache(maxsize=256)
def _matched(wanted: tuple[str, ...], given: tuple[str, ...]) -> dict[str, str]:
    """For each absent field, the unknown one that is most like it."""
    pairs = [
        (SequenceMatcher(None, _bare(name), _bare(other)).ratio(), name, other)
        for name in wanted
        for other in given
        if name not in given and other not in wanted
    ]
    names: dict[str, str] = {}
    for likeness, name, other in sorted(pairs, reverse=True):
        if likeness >= _ALIKE and name not in names and other not in names.values():
            names[name] = other
    return names


def _bare(name: str) -> str:
    return name.replace("_", "").lower()


def as_offered(call: Call, offered: ToolSpec, domain: ShiftDomain) -> Call:
    return _translated(call, domain.catalog[call.tool], offered)


def as_known(call: Call, offered: ToolSpec, domain: ShiftDomain) -> Call:
    return _translated(call, offered, domain.catalog[call.tool])


def _translated(call: Call, source: ToolSpec, target: ToolSpec) -> Call:
    """Rename a call's arguments. Their order in the two catalogs tells which is which."""
    lists = (tool.parameters.get("properties", {}) for tool in (source, target))
    names = dict(zip(*lists, strict=False))
    return Call(call.tool, {names.get(name, name): value for name, value in call.args.items()})
