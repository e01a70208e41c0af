"""The calls that BFCL's answer keys stand for. Call strings are parsed, never run."""

import ast
import inspect
import json
from collections.abc import Callable, Mapping

from gatebench.plugins import Call, Json, plain
from gatebench.suites.bfcl.schemas import tool_name

_JAVA_SUFFIXES = {"long": "L", "float": "f"}
_JAVA_PRIMITIVES = {"integer": "int", "any": "Object"}


def from_accepted(answer: Json, documents: Json, category: str) -> Call:
    """Make a call with the first accepted value of each argument that cannot be left out."""
    [(name, accepted)] = answer.items()
    document: Json = next((each for each in documents if each["name"] == name), {"parameters": {}})
    required = document["parameters"].get("required", [])
    needed = {k: v for k, v in accepted.items() if v and ("" not in v or k in required)}
    args = {key: _first(values) for key, values in needed.items()}
    if spell := SPELLINGS.get(category):
        declared = document["parameters"].get("properties", {})
        args = {key: spell(value, declared.get(key, {})) for key, value in args.items()}
    return Call(tool_name(name), args)


def _first(values: Json) -> Json:
    return _concrete(next((value for value in values if value != ""), ""))


def _concrete(value: Json) -> Json:
    if isinstance(value, list):
        return [_concrete(item) for item in value]
    if isinstance(value, dict) and all(isinstance(each, list) for each in value.values()):
        return {key: _first(values) for key, values in value.items() if values and "" not in values}
    return value


def from_text(text: str, methods: Mapping[str, Callable[..., object]]) -> Call:
    """Parse a call. `methods` tell what its positional arguments are called."""
    node = ast.parse(text.strip(), mode="eval").body
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
        raise ValueError(f"{text} is not a call")
    names = list(inspect.signature(methods[node.func.id]).parameters)[1:] if node.args else []
    given = [*zip(names, node.args, strict=False), *((k.arg, k.value) for k in node.keywords)]
    return Call(node.func.id, plain({name: ast.literal_eval(value) for name, value in given}))


def as_java(value: Json, declared: Json) -> str:
    """Spell a value in Java. Text stays as it is, since an answer may name a variable."""
    kind, items = declared.get("type"), declared.get("items", {})
    if isinstance(value, dict):
        puts = " ".join(f"put({_literal(key)}, {_literal(item)});" for key, item in value.items())
        return f"new HashMap<String, Object>() {{{{ {puts} }}}}"
    if isinstance(value, list) and kind == "ArrayList":
        is_text = items.get("type") in ("String", "char")
        members = ", ".join(_literal(v) if is_text else as_java(v, items) for v in value)
        return f"new ArrayList<>(Arrays.asList({members}))" if value else "new ArrayList<>()"
    if isinstance(value, list):
        # The checker would keep the quotes around a text in an array.
        of = _JAVA_PRIMITIVES.get(items.get("type"), items.get("type"))
        return f"new {of}[]{{{', '.join(as_java(item, items) for item in value)}}}"
    if isinstance(value, str):
        return value
    return _literal(value) + _JAVA_SUFFIXES.get(str(kind), "")


def as_javascript(value: Json, declared: Json) -> str:
    if isinstance(value, str):
        return value
    return _literal(value) + ("n" if declared.get("type") == "Bigint" else "")


def _literal(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


SPELLINGS = {"simple_java": as_java, "simple_javascript": as_javascript}
