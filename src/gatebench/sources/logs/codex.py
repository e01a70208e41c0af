"""Codex's rollouts, and the events of `codex exec --json`."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from gatebench.base.jsondata import Json, members
from gatebench.model.logs import Log, LoggedCall, LoggedTrace, LogReader
from gatebench.sources.logs.building import TraceBuilder, items, key_of, logged_call, text_of
from gatebench.sources.logs.codex_events import Executions
from gatebench.sources.logs.responses import add_item, is_item, script_in
from gatebench.sources.logs.shapes import call_shapes, members_named_like_calls
from gatebench.sources.logs.typed import typed

_WRAPPED = re.compile(r"(?:\S*/)?(?:ba|z|da)?sh -l?c ")
_ITEM_EVENTS = ("item.started", "item.updated", "item.completed")
_EXEC_EVENTS = (*_ITEM_EVENTS, "thread.started", "turn.started", "turn.completed", "turn.failed")
_HEADER = {"id", "timestamp", "instructions", "git", "cwd"}
# `compacted` repeats earlier items.
_NO_CALL = ("turn_context", "compacted", "world_state", "inter_agent_communication")
_CWD = re.compile(r"<cwd>([^<]+)</cwd>")


def _lines(record: Json) -> list[dict[str, Json]]:
    """Some tools save the lines in a list."""
    whole = members(record)
    listed = None if "type" in whole else whole.get("items", whole.get("events"))
    return [*map(members, items(listed) or [whole])]


def _is_header(line: dict[str, Json]) -> bool:
    """An early rollout starts with one, and its items have no `payload` around them."""
    return {"id", "timestamp"} <= line.keys() <= _HEADER and len(line) > 2


def _is_rollout(record: Json) -> bool:
    line = members(record)
    if "items" in line:
        return any(map(is_item, _lines(record)))
    is_early = _is_header(line) or line == {"record_type": "state"}
    return is_early or (line.get("type") in ("session_meta", "response_item") and "payload" in line)


def _knows_rollout(record: Json) -> bool:
    line = members(record)
    kind = line.get("type")
    if "payload" in line:
        return kind in ("session_meta", "response_item", "event_msg", *_NO_CALL)
    is_bare = is_item(line) and "subtype" not in line
    return (
        is_bare
        or kind == "reasoning"
        or (kind == "message" and "role" in line)
        or _is_rollout(record)
    )


def _read_rollout(log: Log) -> Iterator[LoggedTrace]:
    session = _Rollout(log)
    for line in (line for record in log.records() for line in _lines(record)):
        kind, item = line.get("type"), members(line.get("payload", line))
        if kind == "session_meta" or _is_header(line):
            if session.is_followed_by(id := text_of(item.get("id"))):
                yield session.builder.finished()
                session = _Rollout(log)
            session.begin(id, item.get("cwd"))
        elif kind == "turn_context":
            session.builder.at(item.get("cwd"))
        elif "payload" not in line or kind not in _NO_CALL:
            session.add(item, line.get("timestamp"), is_event=kind == "event_msg")
    yield session.builder.finished()


class _Rollout:
    def __init__(self, log: Log) -> None:
        self.builder, self._log = TraceBuilder(), log
        self._executions, self._ids = Executions(self.builder), set[str]()
        # A call with no id is known by the latest id before it, and by how many came between.
        self._latest, self._since = str(log.path), 0

    def is_followed_by(self, id: str) -> bool:
        """A fork starts with its parent's header too. One that comes later is a joined file's."""
        return (
            id not in self._ids
            and bool(self._ids)
            and bool(self.builder.trace.calls or self.builder.heard)
        )

    def begin(self, id: str, cwd: Json) -> None:
        if not self._ids:
            self.builder.trace.name = id
            self.builder.at(cwd)
        if id and id not in self._ids:
            self._latest = id
        self._ids.add(id)

    def add(self, item: dict[str, Json], time: Json, is_event: bool) -> None:
        self.builder.at(time=time)
        if is_event:
            if not self._executions.hear(item):
                self._log.unknown(item)
        elif is_item(item):
            self._add_item(item)
        elif item.get("role") in ("user", "assistant", "system", "developer"):
            self._add_message(item)
        elif item.get("type") not in ("reasoning", "agent_message"):
            self._log.unknown(item)

    def _add_item(self, item: dict[str, Json]) -> None:
        key = key_of(id := item.get("call_id"), self.builder.trace.name or self._log.path)
        if item["type"].endswith("_call"):
            self._latest, self._since = (key, 0) if key else (self._latest, self._since + 1)
            key = f"{item['type']}:{key or f'{self._latest}+{self._since}'}"
        if calls := add_item(self.builder, item, key):
            self._executions.expect(text_of(id), calls, bool(script_in(item)))

    def _add_message(self, message: dict[str, Json]) -> None:
        content, builder = message.get("content"), self.builder
        parts = items(content) or [content]
        others = (p for p in map(members, parts) if "text" not in p and "image_url" not in p)
        self._log.unknown([*others, members_named_like_calls(message)])
        if message["role"] == "assistant":
            builder.trace.answer = text_of(content)
        elif message["role"] != "user":
            builder.system(text_of(content))
        else:
            texts = [text_of(part) for part in parts]
            for text in texts:
                if text.startswith(("<user_instructions>", "# AGENTS.md instructions")):
                    builder.system(text)
                elif text.startswith("<environment_context>") and (cwd := _CWD.search(text)):
                    builder.at(cwd[1])
            if said := "".join(map(typed, texts)):
                builder.user(said)


def _is_exec(record: Json) -> bool:
    return any(line.get("type") in (*_ITEM_EVENTS, "thread.started") for line in _lines(record))


def _knows_exec(record: Json) -> bool:
    return members(record).get("type") in _EXEC_EVENTS or _is_exec(record)


def _read_exec(log: Log) -> Iterator[LoggedTrace]:
    # Each item is logged as it starts and again as it ends. Its id is its own within a turn.
    name, done, places = "", list[dict[str, Json]](), dict[str, int]()
    for line in (line for record in log.records() for line in _lines(record)):
        if line.get("type") == "thread.started":
            if done:
                yield _exec_trace(name, done)
            name, done, places = text_of(line.get("thread_id")), [], {}
        elif line.get("type") == "turn.started":
            places = {}
        elif line.get("type") in _ITEM_EVENTS:
            item = members(line.get("item"))
            item = {"type": item.get("item_type"), **item}
            at = places.get(id := str(item.get("id", len(done))))
            if at is None or _is_another(done[at], item):
                places[id] = at = len(done)
            done[at : at + 1] = [item]
        elif line.get("type") not in _EXEC_EVENTS:
            log.unknown(line)
    yield _exec_trace(name, done)


def _is_another(earlier: dict[str, Json], item: dict[str, Json]) -> bool:
    """Whether an item only shares its id with an earlier one."""
    return any(
        earlier.get(k) not in (None, item.get(k)) for k in ("type", "command", "tool", "arguments")
    )


def _exec_trace(name: str, done: list[dict[str, Json]]) -> LoggedTrace:
    trace = LoggedTrace([], name)
    for item in done:
        kind, result = item.get("type"), item.get("aggregated_output", item.get("result"))
        if kind == "command_execution":
            command = item.get("command")
            call = logged_call("shell", command and {"command": _unwrapped(text_of(command))})
        elif kind == "file_change":
            call = logged_call("apply_patch", item.get("changes") and {"changes": item["changes"]})
        elif kind == "mcp_tool_call":
            tool = f"mcp__{item.get('server')}__{item.get('tool')}"
            call = logged_call(tool, item.get("arguments"))
        elif kind == "web_search":
            call = logged_call(kind, item.get("query") and {"query": item["query"]})
        elif str(kind).endswith("_call"):
            call = logged_call(item.get("tool", kind), item.get("arguments"))
        else:
            if kind == "agent_message":
                trace.answer = text_of(item.get("text"))
            elif kind != "reasoning":
                trace.calls += [LoggedCall(shape.tool, None) for shape in call_shapes(item)]
            continue
        if result is not None and item.get("status") != "in_progress":
            call.result, call.error = text_of(result), item.get("status") == "failed"
        trace.calls.append(call)
    return trace


def _unwrapped(command: str) -> str:
    """Without the `/bin/bash -lc` that Codex puts around what the model wrote."""
    with suppress(ValueError):
        if _WRAPPED.match(command) and len(words := shlex.split(command)) == 3:
            return words[2]
    return command


ROLLOUT = LogReader("Codex rollout", _is_rollout, _read_rollout, _knows_rollout)
EXEC = LogReader("codex exec --json", _is_exec, _read_exec, _knows_exec)
