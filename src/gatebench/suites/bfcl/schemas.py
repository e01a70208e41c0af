"""BFCL's function documents as tools, and tools as BFCL's function documents."""

import re
from collections.abc import Iterable
from dataclasses import replace

from jsonschema import Draft202012Validator

from gatebench.plugins import Call, Json, ToolSpec, plain

_TO_STANDARD = {"dict": "object", "float": "number", "tuple": "array"}
_TO_BFCL = {"object": "dict", "number": "float"}
_STANDARD = ("string", "integer", "number", "boolean", "array", "object")
_KEPT = ("description", "enum", "default", "required")
_MAX_DEPTH = 16
# The data does not say which functions only read, so that is told from their names.
_READS = re.compile(
    r"(?:^|_)(?:get|list|search|find|view|display|check|estimate|retrieve|filter|compute|calculate"
    r"|convert|conversion|query|fetch|lookup)(?![a-z])|^(?:cat|diff|du|grep|ls|pwd|tail|wc|sort)$"
    r"|_to_(?:liter|gallon)$",
)


def tool_name(name: str) -> str:
    """Replace a function name's dots, which model servers do not allow."""
    return name.replace(".", "_")


def as_tool(document: Json, as_source_text: bool = False, read_only: bool = False) -> ToolSpec:
    """Make a document's tool. With `as_source_text`, each argument is Java or JavaScript text."""
    name, parameters = tool_name(document["name"]), document["parameters"]
    if as_source_text:
        properties = {
            key: {
                "type": "string",
                "description": f"{p['description']} As {p['type']} source text.",
            }
            for key, p in parameters["properties"].items()
        }
        parameters = {**parameters, "properties": properties}
    reads = read_only or bool(_READS.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()))
    return ToolSpec(name, document["description"], _standard(parameters), reads)


def widened(tool: ToolSpec, gold: Iterable[Call]) -> ToolSpec:
    """Loosen each argument's schema that the answer key breaks, since the key is what is scored."""
    if not (calls := [call for call in gold if call.tool == tool.name]):
        return tool
    validator, needed = Draft202012Validator(tool.parameters), tool.parameters.get("required", [])
    errors = (error for call in calls for error in validator.iter_errors(call.args))
    names = {error.path[0] for error in errors if error.path}
    names |= {name for call in calls for name in needed if name not in call.args}
    if not names:
        return tool
    properties = {
        name: {"description": each.get("description", "")} if name in names else each
        for name, each in tool.parameters["properties"].items()
    }
    required = [name for name in needed if name not in names]
    return replace(
        tool, parameters={"type": "object", "properties": properties, "required": required}
    )


def as_document(tool: ToolSpec) -> Json:
    parameters = _for_bfcl(
        {"properties": {}, **tool.parameters, "type": "object"}, tool.parameters, 0
    )
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": {"required": [], **parameters},
    }


def _standard(schema: Json) -> Json:
    kind = _TO_STANDARD.get(schema.get("type"), schema.get("type"))
    found = {key: plain(schema[key]) for key in _KEPT if key in schema}
    if not isinstance(found.get("required", []), list):
        del found["required"]
    found |= {"type": kind} if kind in _STANDARD else {}
    if isinstance(schema.get("properties"), dict):
        inner = schema["properties"].items()
        found["properties"] = {
            name: _standard(each) for name, each in inner if isinstance(each, dict)
        }
    if kind == "array":
        found["items"] = _standard(schema["items"]) if isinstance(schema.get("items"), dict) else {}
    return found


def _for_bfcl(schema: Json, root: Json, depth: int) -> Json:
    """Rewrite a schema for BFCL's checker: no references, no unions, and a type on everything."""
    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return {"type": "any"}
    kept = {key: schema[key] for key in _KEPT if key in schema}
    if isinstance(reference := schema.get("$ref"), str):
        target = {**root.get("definitions", {}), **root.get("$defs", {})}.get(
            reference.rpartition("/")[2]
        )
        return {**_for_bfcl(target, root, depth + 4), **kept}
    if options := schema.get("anyOf") or schema.get("oneOf"):
        real = [_for_bfcl(o, root, depth + 1) for o in options if o != {"type": "null"}]
        kinds = {each["type"] for each in real}
        return {
            **(real[0] if len(real) == 1 else {"type": kinds.pop() if len(kinds) == 1 else "any"}),
            **kept,
        }
    listed = schema.get("type") if isinstance(schema.get("type"), list) else [schema.get("type")]
    kinds = {kind for kind in listed or () if kind in _STANDARD}
    kind = kinds.pop() if len(kinds) == 1 else "any"
    found = {"type": _TO_BFCL.get(kind, kind), **kept}
    if "properties" in schema:
        inner = schema["properties"].items()
        found["properties"] = {name: _for_bfcl(each, root, depth + 1) for name, each in inner}
    if kind == "array":
        found["items"] = _for_bfcl(schema.get("items"), root, depth + 1)
    return found
