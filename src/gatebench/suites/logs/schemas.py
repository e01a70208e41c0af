"""Tools' schemas: from a list of tools, from OpenAPI, or worked out from their calls."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from gatebench.base.inputs.documents import Part
from gatebench.base.jsondata import Json, members
from gatebench.base.schemas import mended
from gatebench.model.tools import ToolSpec
from gatebench.sources.logs.building import tool_specs

_METHODS = ("get", "head", "post", "put", "patch", "delete")
_HOLDERS = ("result", "tools", "functions", "functionDeclarations", "function_declarations")
_DEEPEST = 12
_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array"}
_CURE = "Give an MCP server's list of tools, function schemas, OpenAPI, or a run's tools.toml."


class Described(NamedTuple):
    spec: ToolSpec
    # What its maker says that it does, if anything: `reads`, `writes` or `destroys`. And where.
    claim: str = ""
    source: str = ""


def described_in(document: Part) -> list[Described]:
    """Read a file of schemas."""
    content = document.json()
    is_openapi = not members(content).keys().isdisjoint({"openapi", "swagger"})
    found = [*(_operations(content) if is_openapi else _listed(content))]
    if not found:
        raise document.error(f"describes no tool. {_CURE}")
    return found


def _listed(content: Json) -> Iterator[Described]:
    if isinstance(content, list):
        for entry in content:
            yield from _listed(entry)
    elif holder := next((name for name in _HOLDERS if name in members(content)), None):
        yield from _listed(content[holder])
    else:
        hints = members(members(content).get("annotations"))
        for spec in tool_specs([content]):
            if spec.read_only:
                yield Described(spec, "reads", "its schema says that it only reads")
            elif hints.get("destructiveHint") is True:
                yield Described(spec, "destroys", "its schema says that it is destructive")
            elif hints.get("readOnlyHint") is False:
                yield Described(spec, "writes", "its schema says that it writes")
            else:
                yield Described(spec)


def _operations(api: Json) -> Iterator[Described]:
    """Yield each operation as a tool that takes its parameters and its body's fields."""
    for path, item in members(api.get("paths")).items():
        for method in (name for name in _METHODS if name in members(item)):
            operation = members(item[method])
            listed = (given.get("parameters") for given in (item, operation))
            parameters = [p for some in listed if isinstance(some, list) for p in some]
            parts = [_parameter(members(each)) for each in _inlined(parameters, api)]
            forms = members(members(_inlined(operation.get("requestBody"), api)).get("content"))
            parts += [members(members(form).get("schema")) for form in forms.values()][:1]
            name = operation.get("operationId") or re.sub(r"\W+", "_", f"{method} {path}").strip(
                "_"
            )
            about = operation.get("summary") or operation.get("description") or ""
            claim = {"get": "reads", "head": "reads", "delete": "destroys"}.get(method, "writes")
            spec = ToolSpec(str(name), str(about), _joined(parts))
            yield Described(spec, claim, f"it is an HTTP {method.upper()}")


def _parameter(given: Json) -> Json:
    if given.get("in") == "body":
        return members(given.get("schema"))
    if given.get("in") in ("header", "cookie"):
        return {}
    name = str(given.get("name"))
    schema = given.get("schema") or {key: given[key] for key in ("type", "enum") if key in given}
    return {"properties": {name: schema}, "required": [name] if given.get("required") else []}


def _joined(parts: Sequence[Json]) -> dict[str, Json]:
    """Return one schema with the properties of all of these."""
    inner = [
        _joined([*map(members, p["allOf"])]) for p in parts if isinstance(p.get("allOf"), list)
    ]
    parts = [*parts, *inner]
    required = (p["required"] for p in parts if isinstance(p.get("required"), list))
    return {
        "type": "object",
        "properties": {k: v for part in parts for k, v in members(part.get("properties")).items()},
        "required": [*dict.fromkeys(str(name) for names in required for name in names)],
    }


def _inlined(value: Json, root: Json, depth: int = 0) -> Json:
    """Replace each reference within the file by what it names. None is fetched."""
    if isinstance(value, list):
        return [_inlined(item, root, depth + 1) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("$ref"), str):
        keys = (key.replace("~1", "/").replace("~0", "~") for key in value["$ref"].split("/")[1:])
        target = reduce(lambda part, key: members(part).get(key), keys, root)
        is_usable = value["$ref"].startswith("#/") and depth < _DEEPEST
        return _inlined(members(target), root, depth + 1) if is_usable else {}
    return {key: _inlined(item, root, depth + 1) for key, item in value.items()}


def self_contained(schema: dict[str, Json]) -> dict[str, Json]:
    """Return a tool's schema with no reference in it, and nothing that breaks its draft."""
    rest = {key: part for key, part in schema.items() if key not in ("$defs", "definitions")}
    return mended(_inlined(rest, schema))


def inferred_schema(values: Sequence[Json]) -> dict[str, Json]:
    """Return a schema that all of these values fit."""
    kinds = sorted({"null" if v is None else _TYPES.get(type(v), "object") for v in values})
    schema: dict[str, Json] = {"type": kinds[0] if len(kinds) == 1 else kinds} if kinds else {}
    if objects := [value for value in values if isinstance(value, dict)]:
        names = dict.fromkeys(name for each in objects for name in each)
        schema["properties"] = {
            name: inferred_schema([each[name] for each in objects if name in each])
            for name in names
        }
        schema["required"] = [name for name in names if all(name in each for each in objects)]
    if items := [item for value in values if isinstance(value, list) for item in value]:
        schema["items"] = inferred_schema(items)
    return schema
