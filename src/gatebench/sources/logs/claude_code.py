"""Claude Code's sessions and sub-agents, and its `--output-format stream-json`."""

import re
from collections.abc import Iterator

from gatebench.base.jsondata import Json, members
from gatebench.model.logs import Log, LoggedTrace, LogReader
from gatebench.model.tools import ToolSpec
from gatebench.sources.logs.building import TraceBuilder, key_of, text_of
from gatebench.sources.logs.shapes import members_named_like_calls
from gatebench.sources.logs.typed import typed

# The logs have no schemas, and these of the host's tools change nothing.
_READ_ONLY = {name: ToolSpec(name, "", {}, True) for name in ("Read", "Grep", "Glob", "LS")}
_ROLES = ("user", "assistant")
# Lines that hold no call, or only repeat one that a turn has.
_NO_CALL = (
    *("system", "summary", "result", "stream_event", "tool_progress", "tool_use_summary"),
    *("control_request", "control_response", "rate_limit_event", "queue-operation", "last-prompt"),
    *("file-history-snapshot", "custom-title", "ai-title", "agent-name", "permission-mode", "mode"),
    *("pr-link", "worktree-state", "started", "api-request-blob"),
)
_NO_CALL_INSIDE = re.compile(
    r"(?:async_)?hook_\w+|(?:bash|powershell|mcp)_progress|(?:task|todo|plan|deferred_tools)_\w+"
    r"|\w*(?:file|memory|memories|skills)|mcp_resource|structured_output|prompt_snapshot"
)
_NOT_THE_PERSON = ("isMeta", "isSynthetic", "isCompactSummary", "isVisibleInTranscriptOnly")


def _claims(record: Json) -> bool:
    line = members(record)
    is_turn = line.get("type") in _ROLES and isinstance(line.get("message"), dict)
    # Gemini CLI's list of prompts has these members too, with a text for a message.
    has_a_text = line.get("type") == "user" and isinstance(line.get("message"), str)
    return is_turn or (
        "type" in line and not has_a_text and bool(line.keys() & {"sessionId", "leafUuid"})
    )


def _knows(record: Json) -> bool:
    line = members(record)
    if line.get("type") in (*_ROLES, "progress", "attachment", *_NO_CALL):
        return True
    return "sessionId" in line and bool(_role(line))


def _role(line: dict[str, Json]) -> str:
    """By its message too, so that a turn is read in a new type of line."""
    if (role := line.get("type")) not in _ROLES:
        role = members(line.get("message")).get("role")
    return str(role) if role in _ROLES else ""


def _read(log: Log) -> Iterator[LoggedTrace]:
    builders: dict[str, TraceBuilder] = {}
    for outer in map(members, log.records()):
        line, agent = outer, outer.get("agentId") or outer.get("parent_tool_use_id")
        inner = members(outer.get("attachment") or outer.get("data"))
        if inner and "message" in (nested := members(inner.get("message"))) and _role(nested):
            # Some releases log a sub-agent's turns inside its parent's file.
            line, agent = nested, inner.get("agentId") or "sub-agent"
        elif inner.get("type") == "queued_command":
            line = _as_a_turn(inner)
        if not _role(line):
            if not _NO_CALL_INSIDE.fullmatch(str(inner.get("type"))):
                log.unknown([inner, members(line.get("message")), members_named_like_calls(line)])
            continue
        # A sub-agent has its parent's session.
        session = outer.get("sessionId") or outer.get("session_id") or ""
        name = f"{session}/agent-{agent}" if agent else str(session)
        builder = builders.get(name) or builders.setdefault(name, TraceBuilder(name))
        builder.trace.session = str(session)
        builder.at(outer.get("cwd"), line.get("timestamp") or outer.get("timestamp"))
        _add_turn(builder, line, log)
    for builder in builders.values():
        builder.trace.tools = [*_READ_ONLY.values()]
        yield builder.finished()


def _as_a_turn(queued: dict[str, Json]) -> dict[str, Json]:
    """What is typed while a tool runs is logged only as an attachment, as a task's notice is."""
    is_typed = queued.get("commandMode") in (None, "prompt", "bash")
    return {
        **queued,
        "type": "user",
        "message": {"content": queued.get("prompt") if is_typed else []},
    }


def _add_turn(builder: TraceBuilder, line: dict[str, Json], log: Log) -> None:
    message, said = members(line.get("message")), []
    content = message.get("content")
    if not isinstance(content, list | str):
        log.unknown(message or line)
    elif others := members_named_like_calls(line) | members_named_like_calls(message):
        log.unknown(others)
    for number, block in enumerate(content if isinstance(content, list) else ()):
        kind = str(members(block).get("type"))
        if kind.endswith("tool_use"):
            _add_call(builder, block, line.get("uuid"), number, log)
        elif kind.endswith("tool_result"):
            builder.reply(block.get("tool_use_id"), block.get("content"), block.get("is_error"))
        elif kind == "text":
            said.append(text_of(block.get("text")))
        elif kind not in ("thinking", "redacted_thinking", "image", "document"):
            log.unknown(block)
    said = [content] if isinstance(content, str) else said
    if said and _role(line) == "assistant":
        builder.trace.answer = "".join(said)
    elif said and _is_the_persons(line) and (text := "".join(map(typed, said))):
        builder.user(text)


def _add_call(
    builder: TraceBuilder, block: dict[str, Json], uuid: Json, number: int, log: Log
) -> None:
    id, scope = block.get("id"), builder.trace.name or log.path
    call = builder.call(block.get("name"), block.get("input"), id, key := key_of(id, scope))
    # A line keeps its own id when a session is resumed, whatever ids the provider gives.
    if uuid and (not id or key != id):
        call.key = f"{key_of(text_of(uuid), scope)}/{number}/{id}"


def _is_the_persons(line: dict[str, Json]) -> bool:
    origin = members(line.get("origin")).get("kind", "human")
    return origin == "human" and not any(map(line.get, _NOT_THE_PERSON))


READER = LogReader("Claude Code", _claims, _read, _knows)
