"""Answers for Java and JavaScript, as the source text that BFCL's checker reads back into them."""

import json

from gatebench.plugins import Json

_JAVA_SUFFIXES = {"long": "L", "float": "f"}
_JAVA_PRIMITIVES = {"integer": "int", "any": "Object"}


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
