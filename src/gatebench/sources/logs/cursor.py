"""Cursor's `agent-transcripts`, its CLI's `--output-format stream-json`, and its SDK's events."""

import re
from collections.abc import Iterator

from gatebench.base.jsondata import Json, members
from gatebench.model.logs import Log, LoggedTrace, LogReader
from gatebench.sources.logs.building import items, text_of
from gatebench.sources.logs.sessions import AgentSession, AgentSessions, type_of

_TURNS = ("user", "assistant")
_QUERY = re.compile(r"<user_query>(.*?)(?:</user_query>|\Z)", re.DOTALL)
_FAILURES = ("error", "failure", "rejected", "permissionDenied")
_OUTCOMES = ("success", "value", *_FAILURES)
# The CLI adds these to the model's arguments.
_BOOKKEEPING = ("toolCallId", "parsingResult", "simpleCommands", "classifierResult")


def _is_call(record: Json) -> bool:
    line = members(record)
    is_the_sdks = type_of(line) == "tool_call" and line.keys() >= {"agent_id", "call_id", "name"}
    return is_the_sdks or (isinstance(line.get("tool_call"), dict) and "subtype" in line)


def _is_turn(record: Json) -> bool:
    line = members(record)
    if "content" not in (message := members(line.get("message"))):
        return False
    if "type" not in line:
        return line.get("role") in _TURNS
    # Claude Code's stream has such lines too, but with their calls inside, and with more ids.
    has_calls = any(type_of(block) != "text" for block in items(message["content"]))
    is_the_clis = "session_id" in line and not line.keys() & {"uuid", "parent_tool_use_id"}
    return line["type"] in _TURNS and ("run_id" in line or (is_the_clis and not has_calls))


def _claims(record: Json) -> bool:
    return _is_call(record) or _is_turn(record)


def _knows(record: Json) -> bool:
    is_status = type_of(record) in ("system", "thinking", "result", "status")
    is_ours = is_status and bool(record.keys() & {"session_id", "run_id"}) and "uuid" not in record
    return is_ours or _claims(record) or type_of(record) == "turn_ended"


def _read(log: Log) -> Iterator[LoggedTrace]:
    sessions = AgentSessions()
    for line in log.records():
        if line.get("type") == "turn_ended":
            continue
        session = sessions[text_of(line.get("session_id", line.get("agent_id")))]
        session.at(line.get("cwd"), line.get("timestamp_ms"))
        if _is_call(line):
            _add_call(session, line)
        elif _is_turn(line):
            text = session.blocks(line["message"]["content"], log)
            if line.get("type", line.get("role")) == "user":
                session.typed("\n\n".join(map(str.strip, _QUERY.findall(text))) or text)
            else:
                session.trace.answer = text or session.trace.answer
        else:
            session.trace.answer = text_of(line.get("result")) or session.trace.answer
    return sessions.finished()


def _add_call(session: AgentSession, line: dict[str, Json]) -> None:
    """Each is logged as it starts, and again with its result."""
    id, (tool, call) = line.get("call_id"), _unwrapped(line)
    given = call.get("args", call.get("arguments"))
    if members(line.get("truncated")).get("args"):
        given = None
    elif isinstance(given, dict) and tool == "mcp":
        tool = f"mcp__{given.get('providerIdentifier')}__{given.get('toolName')}"
        given = given.get("args", {})
    elif isinstance(given, dict) and "tool_call" in line:
        given = {name: value for name, value in given.items() if name not in _BOOKKEEPING}
    state = line.get("subtype", line.get("status"))
    made = session.mention(tool, given, id)
    if state in ("completed", "error"):
        result = call.get("result")
        # The CLI has one member, named for how the call went.
        failed = not members(result).keys().isdisjoint(_FAILURES)
        inner = (members(result)[name] for name in _OUTCOMES if name in members(result))
        output = _output(next(inner, result))
        session.end(id, output, failed or state == "error", made)


def _unwrapped(line: dict[str, Json]) -> tuple[Json, dict[str, Json]]:
    """The tool's name, and the object with its arguments and result."""
    for name, call in members(line.get("tool_call")).items():
        if name.endswith("ToolCall"):
            return name.removesuffix("ToolCall"), members(call)
    call = members(members(line.get("tool_call")).get("function")) or line
    return call.get("name"), call


def _output(result: Json) -> str:
    texts = [members(result).get(name) for name in ("stdout", "stderr", "content")]
    return "".join(text for text in texts if isinstance(text, str)) or text_of(result)


READER = LogReader("Cursor", _claims, _read, _knows)
