"""GitHub Copilot CLI's `events.jsonl`."""

import re
from collections.abc import Iterator

from gatebench.base.jsondata import Json, members
from gatebench.model.logs import Log, LoggedTrace, LogReader
from gatebench.sources.logs.building import text_of
from gatebench.sources.logs.sessions import AgentSessions, objects, patch_or, type_of

_CLAIMED = ("session.start", "user.message", "assistant.message", "tool.execution_start")
# These hold no call, or repeat one that has its own events.
_NO_CALL = re.compile(
    r"(?:hook|permission|external_tool|subagent|skill|command|user_input|exit_plan_mode)\.\w+"
    r"|assistant\.(?:reasoning|\w+_delta)|tool\.execution_(?:progress|partial_result)"
    r"|session\.(?:compaction_\w+|\w+_(?:loaded|updated)|shutdown|task_complete|info|error)"
    r"|system\.notification"
)


def _knows(record: Json) -> bool:
    return "." in type_of(record) and isinstance(record.get("data"), dict)


def _claims(record: Json) -> bool:
    return type_of(record) in _CLAIMED and _knows(record)


def _read(log: Log) -> Iterator[LoggedTrace]:
    sessions, name, cwd = AgentSessions(), "", None
    # A command that the user ran with `!` has the events of a call, and is not the agent's.
    users_own: set[str] = set()
    for event in log.records():
        kind, data = event["type"], event["data"]
        if _NO_CALL.fullmatch(kind):
            continue
        if kind == "session.start":
            name, cwd = text_of(data.get("sessionId")), None
        if kind in ("session.start", "session.resume", "session.context_changed"):
            cwd = members(data.get("context", data)).get("cwd", cwd)
        agent = event.get("agentId") or data.get("parentToolCallId")
        session = sessions[f"{name}/agent-{agent}" if agent else name]
        session.trace.session = name
        session.at(cwd, event.get("timestamp"))
        id, text = text_of(data.get("toolCallId")), text_of(data.get("content"))
        if kind == "tool.user_requested":
            users_own.add(id)
        elif kind == "user.message":
            is_added = data.get("isAutopilotContinuation") or data.get("source", "user") != "user"
            session.typed("" if is_added and not agent else text)
        elif kind == "system.message":
            session.system(text)
        elif kind == "assistant.message":
            session.trace.answer = text or session.trace.answer
            for asked in objects(data.get("toolRequests"), log):
                given = patch_or(asked.get("arguments"))
                session.begin(asked.get("name"), given, asked.get("toolCallId"), event.get("id"))
        elif kind == "tool.execution_start":
            if id not in users_own:
                given = patch_or(data.get("arguments"))
                session.mention(data.get("toolName"), given, id, event.get("id"))
        elif kind == "tool.execution_complete":
            result = members(data.get("result")).get("content")
            failure = members(data.get("error")).get("message")
            if id not in users_own:
                session.end(id, result or failure, data.get("success") is False)
        else:
            log.unknown(event)
    return sessions.finished()


READER = LogReader("Copilot CLI", _claims, _read, _knows)
