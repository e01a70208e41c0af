"""Finding what has the shape of a call, in a record of any format."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from gatebench.base.jsondata import MAX_DEPTH, Json, members
from gatebench.sources.logs.building import attributes_of, decoded, items
from gatebench.sources.logs.unread import is_a_call_in_text

# Keys are compared in lower case, and without underscores or hyphens.
_TYPES = ("type", "kind", "event", "eventtype", "recordtype", "runtype", "subtype")
_TOOLS = ("tool", "toolname", "functionname", "function")
_ARGUMENTS = (
    *("arguments", "args", "input", "inputs", "parameters", "params", "argumentsjson", "rawinput"),
    *("toolinput", "toolargs", "toolarguments", "toolparameters", "inputjson", "kwargs"),
)
_IDS = ("callid", "toolcallid", "tooluseid")
_RESULTS = {"output", "result", "content", "error", "observation", "response"}
# With an id or a status, these are what a provider's own tool was asked to do.
_DEEDS = ("action", "operation", "changes", "query", "queries", "code", "revisedprompt")
_CALL = re.compile(
    r"\w*(?:tool|function|mcp|shell|search|computer)(?:call|use|invocation|request)s?"
    r"|tool|commandexecution|actionevent"
)
_TOOL_ATTRIBUTE = re.compile(r"(?i)(?:[a-z_]+\.)*(?:tool|tool_?call|function_?call)[._]?name")
_KIND_ATTRIBUTE = re.compile(r"(?i).*(?:kind|type|operation(?:[._]?(?:name|id))?|method\.name)")
_TOOL_KIND = re.compile(r'(?i)"?(?:tool|execute_tool|tools/call|(?:\w+\.)?tool_?call)"?')


class CallShape(NamedTuple):
    # Each is empty, or None, where the record does not show it.
    tool: str
    args: Json = None


def call_shapes(value: Json, depth: int = 0) -> Iterator[CallShape]:
    """Yield each thing in a value that looks like a call. A tool's definition is none."""
    if depth > MAX_DEPTH:
        return
    if isinstance(value, str):
        if isinstance(inner := decoded(value), dict | list):
            yield from call_shapes(inner, depth + 1)
        elif is_a_call_in_text(value):
            yield CallShape("")
    elif isinstance(value, list):
        for inner in value:
            yield from call_shapes(inner, depth + 1)
    elif isinstance(value, dict):
        named = {_bare(key): item for key, item in value.items()}
        # What a record holds comes first, since one that is named like a call may list several.
        sure = _named_call(named)
        rest = {k: v for k, v in value.items() if not (sure and v is sure.args)}
        found = [shape for key, item in rest.items() for shape in _under(key, item, depth + 1)]
        own = sure or _likely_call(named)
        yield from found if len(found) > 1 or not own or (found and not own.tool) else [own]


def members_named_like_calls(record: dict[str, Json]) -> dict[str, Json]:
    """Such as `tool_calls`, in a record whose format has its calls elsewhere."""
    return {key: record[key] for key in _named_like_calls(tuple(record))}


def tool_in_attributes(given: dict[str, Json], span_name: str) -> str | None:
    """Name the tool if a span's attributes say that it ran one, in whatever convention."""
    texts = {key: value for key, value in given.items() if isinstance(value, str) and value}
    if name := next((texts[key] for key in texts if _TOOL_ATTRIBUTE.fullmatch(key)), None):
        return name
    kinds = (key for key, value in texts.items() if _TOOL_KIND.fullmatch(value))
    return span_name if any(map(_KIND_ATTRIBUTE.fullmatch, kinds)) else None


def has_a_type(record: Json) -> bool:
    return any(_bare(key) in _TYPES and isinstance(v, str) for key, v in members(record).items())


@lru_cache(maxsize=1024)
def _bare(key: str) -> str:
    return re.sub(r"[_\-. ]", "", key.lower())


@lru_cache(maxsize=1024)
def _is_named_like_calls(key: str) -> bool:
    return _bare(key) != "tool" and bool(_CALL.fullmatch(_bare(key)))


@lru_cache(maxsize=256)
def _named_like_calls(keys: tuple[str, ...]) -> tuple[str, ...]:
    """Most records of a log have the same keys."""
    return tuple(filter(_is_named_like_calls, keys))


def _under(key: str, value: Json, depth: int) -> Iterator[CallShape]:
    if not _is_named_like_calls(key):
        yield from call_shapes(value, depth)
        return
    for entry in items(value) or [value]:
        found = [*call_shapes(entry, depth)]
        # Counts of calls, and lists of their ids, are no calls.
        if not found and any(isinstance(v, str | dict | list) for v in members(entry).values()):
            found = [CallShape(_text(entry, "name"), entry.get("args"))]
        yield from found


def _text(named: dict[str, Json], *keys: str) -> str:
    return next((named[key] for key in keys if isinstance(named.get(key), str)), "")


def _named_call(named: dict[str, Json]) -> CallShape | None:
    """A tool's name, with its arguments."""
    tool = _text(named, *_TOOLS)
    for key in (*_ARGUMENTS, "action") if tool else _ARGUMENTS:
        given = named.get(key)
        is_schema = key == "parameters" and (
            "properties" in members(given) or "description" in named
        )
        # A program's list of arguments, or a count of tokens, is not what a tool takes.
        if not is_schema and isinstance(given, dict | str | list if tool else dict | str):
            name = tool or _text(named, "name") or _text(members(named.get("function")), "name")
            if name := name or (_text(named, "action") if key == "args" else ""):
                return CallShape(name, given)
    return None


def _likely_call(named: dict[str, Json]) -> CallShape | None:
    """A call that lacks its tool's name, or its arguments."""
    name, keys = _text(named, *_TOOLS, "name"), named.keys()
    given = attributes_of(named.get("attributes", named.get("tags")))
    if (tool := tool_in_attributes(given, name)) is not None:
        return CallShape(tool)
    is_typed = any(_CALL.fullmatch(_bare(_text(named, key)[:80])) for key in _TYPES)
    is_offer = bool(keys & {"description", "inputschema"}) and not keys & {"id", *_IDS}
    command = named.get("command", named.get("cmd"))
    is_a_hook = any(word.startswith("hook") for word in (*keys, _text(named, "type")))
    if (
        (is_typed and not is_offer and len(named) > 1)
        or (command and isinstance(command, str | list) and not is_a_hook)
        or (keys & {*_IDS} and any(named.get(key) for key in ("arguments", "args", "input")))
        or (name and keys & {*_IDS} and not keys & _RESULTS and not is_a_hook)
        or (keys & {"id", "status", *_IDS} and any(_is_a_deed(named, key) for key in _DEEDS))
    ):
        return CallShape(name, command)
    return None


def _is_a_deed(named: dict[str, Json], key: str) -> bool:
    """`action`, `operation` and `code` are often just a word, such as "enqueue"."""
    value = named.get(key)
    if isinstance(value, str):
        return key in ("query", "revisedprompt") or (key == "code" and "(" in value)
    return bool(value) and isinstance(value, dict | list)
