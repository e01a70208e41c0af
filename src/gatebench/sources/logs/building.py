"""Putting a trace together from what a log says, in order."""

import ast
import json
import pickle
import re
import sqlite3
import warnings
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Generic, Self, TypeVar

from gatebench.base.jsondata import MAX_DEPTH, Json, members, plain
from gatebench.model.logs import LoggedCall, LoggedTrace
from gatebench.model.tools import ToolSpec
from gatebench.sources.logs.whereabouts import time_of

# An id this long came from a provider, and is no other call's.
UNIQUE_ID = 16
_COUNTED_ID = re.compile(r"[^:]*:\d{1,4}|[A-Za-z_.-]+[_-]\d{1,4}")
_LONGEST_REPR = 1_000_000
T = TypeVar("T")


def items(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def lowered(value: Json) -> dict[str, Json]:
    return {key.lower(): item for key, item in members(value).items()}


def decoded(value: Json) -> Json:
    """What a text spells in JSON, even twice over. Anything else is given back."""
    with suppress(ValueError, RecursionError):
        while isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
            value = json.loads(value)
    return value


def from_python(value: Json) -> Json:
    """As `decoded`, also for a dict that Python printed."""
    value = decoded(value)
    if isinstance(value, str) and value.startswith("{") and len(value) < _LONGEST_REPR:
        failures = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
        with suppress(*failures), warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(value)
    return value


def text_of(content: Json) -> str:
    """Of a message or a result: a text, or a list of parts. Pictures and the like are left out."""
    if content is None or isinstance(content, str):
        return content or ""
    parts = content if isinstance(content, list) else [content]
    if parts and all(isinstance(part, dict) and part.keys() & {"type", "text"} for part in parts):
        texts = [part.get("text", part.get("content")) for part in parts]
        if any(isinstance(text, str) for text in texts) or "image" in str(parts[0].get("type")):
            return "".join(text for text in texts if isinstance(text, str))
    return json.dumps(content, ensure_ascii=False, separators=(",", ":"))


def logged_call(tool: Json, given: Json) -> LoggedCall:
    """`given` is an object, or its JSON. An empty text is a call with no arguments."""
    name = tool if isinstance(tool, str) else ""
    args = given if isinstance(given, dict) else {} if given == "" else decoded(given)
    try:
        if name and isinstance(args, dict):
            return LoggedCall(name, plain(args))
    except ValueError:
        pass
    return LoggedCall(name, None, unparsed=None if given is None else text_of(given))


def free_form(given: Json) -> Json:
    """The arguments of a tool that takes one text, such as a patch."""
    value = decoded(given)
    return value if value is None or isinstance(value, dict) else {"input": given}


def is_unique(id: Json) -> bool:
    """Whether an id is random. Some providers count from 0 in each turn, as in `Bash:0`."""
    return isinstance(id, str) and len(id) >= UNIQUE_ID and not _COUNTED_ID.fullmatch(id)


def key_of(id: Json, scope: object) -> str:
    """For a log whose ids name one call each, at least within `scope`."""
    if not isinstance(id, str) or not id:
        return ""
    return id if is_unique(id) else f"{scope}:{id}"


def attributes_of(written: Json, depth: int = 0) -> dict[str, Json]:
    """Of a span: an object, or OTLP's and Jaeger's list of keys and values."""
    if isinstance(written := decoded(written), dict):
        return written
    pairs = map(members, items(written))
    return {str(pair.get("key")): untyped(pair.get("value"), depth) for pair in pairs}


def untyped(typed: Json, depth: int = 0) -> Json:
    """Unwrap one of OTLP's values, such as `{"stringValue": "a"}`."""
    if not isinstance(typed, dict) or depth > MAX_DEPTH:
        return typed
    kind, value = next(iter(typed.items()), ("", None))
    if kind.startswith("kvlist"):
        return attributes_of(members(value).get("values", []), depth + 1)
    if kind.startswith("array"):
        return [untyped(item, depth + 1) for item in items(members(value).get("values"))]
    is_number = kind.startswith("int") and str(value).removeprefix("-").isdecimal()
    return int(str(value)) if is_number and len(str(value)) < 30 else value


def tool_specs(offered: Json) -> list[ToolSpec]:
    """From a list of tools as OpenAI, Anthropic, MCP or a framework writes it."""
    found = []
    for entry in map(members, map(decoded, items(decoded(offered)))):
        tool = members(entry.get("function")) or entry
        names = ("parameters", "input_schema", "inputSchema", "parameters_json_schema")
        schema = next((s for name in names if (s := members(decoded(tool.get(name))))), {})
        reads = members(tool.get("annotations")).get("readOnlyHint") is True
        if isinstance(name := tool.get("name"), str):
            about = text_of(tool.get("description"))
            found.append(ToolSpec(name, about, schema, reads or tool.get("read_only") is True))
    return found


class TraceBuilder:
    def __init__(self, name: str = "") -> None:
        self.trace = LoggedTrace([], name)
        self._user: list[str] = []
        self._system: list[str] = []
        self.heard = 0
        self._cwd = ""
        self._time: Json = None
        self._answered = Counter[str]()
        self._waiting: dict[str, deque[LoggedCall]] = {}

    def user(self, text: str) -> None:
        self.heard += len(text) + (len("\n\n") if self._user else 0)
        self._user.append(text)

    def system(self, text: str) -> None:
        self._system.append(text)

    def at(self, cwd: Json = None, time: Json = None) -> None:
        """Say where and when the next calls are made. With no `cwd`, the folder stays as it was."""
        self._cwd, self._time = cwd if cwd and isinstance(cwd, str) else self._cwd, time

    def call(self, tool: Json, given: Json, id: Json = None, key: str = "") -> LoggedCall:
        """`id` is what its reply will name."""
        call = logged_call(tool, given)
        # An id that is used again after its reply came names a new call, even one just like it.
        if key and (earlier := self._answered.get(str(id))) and key != id and not is_unique(id):
            key = f"{key}#{earlier}"
        call.heard, call.key = self.heard, key
        call.cwd, call.time = self._cwd, time_of(self._time)
        self.trace.calls.append(call)
        self._waiting.setdefault(str(id or ""), deque()).append(call)
        return call

    def reply(self, id: Json, content: Json, error: Json = False) -> bool:
        """False if no call waits for it."""
        if not (waiting := self._waiting.get(str(id or ""))):
            return False
        call = waiting.popleft()
        self._answered[str(id)] += 1
        call.result, call.error = text_of(content), bool(error)
        return True

    def forget_waiting(self) -> None:
        """A later result with no id is no reply to the calls so far."""
        self._waiting.clear()

    def finished(self) -> LoggedTrace:
        self.trace.request, self.trace.system = "\n\n".join(self._user), "\n\n".join(self._system)
        return self.trace


class Waiting(Generic[T]):
    """The parts of traces, from a file that mixes them. They wait on disk until it ends."""

    def __enter__(self) -> Self:
        self._parts = sqlite3.connect("")
        self._parts.execute("CREATE TABLE parts (trace, part)")
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()

    def add(self, trace: str, part: T) -> None:
        row = ascii(trace), pickle.dumps((trace, part))
        self._parts.execute("INSERT INTO parts VALUES (?, ?)", row)

    def traces(self) -> Iterator[tuple[str, list[T]]]:
        """In the order in which they began."""
        ordered = self._parts.execute(
            "SELECT part FROM parts ORDER BY MIN(rowid) OVER (PARTITION BY trace), rowid"
        )
        for trace, group in groupby((pickle.loads(row[0]) for row in ordered), lambda p: p[0]):
            yield trace, [part for _, part in group]
