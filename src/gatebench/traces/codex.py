"""Codex's rollouts, and the events of `codex exec --json`."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from gatebench.model.jsondata import Json
from gatebench.model.logs import Log, LoggedTrace, LogReader
from gatebench.traces.building import TraceBuilder, items, key_of, logged_call, members, text_of
from gatebench.traces.responses import add_item, is_item

_WRAPPED = re.compile(r"(?:\S*/)?(?:ba|z|da)?sh -l?c ")
_ITEM_EVENTS = ("item.started", "item.updated", "item.completed")


def _lines(record: Json) -> list[dict[str, Json]]:
    """Some tools save the lines in a list."""
    whole = members(record)
    listed = None if "type" in whole else whole.get("items", whole.get("events"))
    return [*map(members, items(listed) or [whole])]


def _is_rollout(record: Json) -> bool:
    if "items" in members(record):
        return any(map(is_item, _lines(record)))
    return members(record).get("type") in ("session_meta", "response_item") and "payload" in record


def _read_rollout(log: Log) -> Iterator[LoggedTrace]:
    builder = TraceBuilder()
    for line in (line for record in log.records() for line in _lines(record)):
        kind, item = line.get("type"), members(line.get("payload", line))
        if kind == "session_meta":
            builder.trace.name = builder.trace.name or text_of(item.get("id"))
        # Other lines, such as `event_msg`, repeat the calls.
        if "payload" in line and kind != "response_item":
            continue
        if is_item(item) and (call := add_item(builder, item)):
            key = key_of(item.get("call_id"), builder.trace.name or log.path)
            call.key = key and f"{item['type']}:{key}"
        elif item.get("role") == "user":
            builder.user(text_of(item.get("content")))
        elif item.get("role") == "assistant":
            builder.trace.answer = text_of(item.get("content"))
        elif item.get("role") in ("system", "developer"):
            builder.system(text_of(item.get("content")))
    yield builder.finished()


def _is_exec(record: Json) -> bool:
    return any(line.get("type") in (*_ITEM_EVENTS, "thread.started") for line in _lines(record))


def _read_exec(log: Log) -> Iterator[LoggedTrace]:
    # Each item is logged as it starts and again as it ends. Its id is its own within a turn.
    name, turn, latest = "", 0, dict[tuple[int, str], dict[str, Json]]()
    for line in (line for record in log.records() for line in _lines(record)):
        if line.get("type") == "thread.started":
            yield from [_exec_trace(name, [*latest.values()])] * bool(latest)
            name, latest = text_of(line.get("thread_id")), {}
        elif line.get("type") == "turn.started":
            turn += 1
        elif line.get("type") in _ITEM_EVENTS:
            item = members(line.get("item"))
            latest[turn, str(item.get("id", len(latest)))] = item
    yield _exec_trace(name, [*latest.values()])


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
            trace.answer = text_of(item.get("text")) if kind == "agent_message" else trace.answer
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


ROLLOUT = LogReader("Codex rollout", _is_rollout, _read_rollout)
EXEC = LogReader("codex exec --json", _is_exec, _read_exec)
