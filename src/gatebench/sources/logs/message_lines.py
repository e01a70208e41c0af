"""The sessions of pi and of Factory Droid: a header, then a line for each message."""

import re
from collections.abc import Iterator

from gatebench.base.jsondata import Json, members
from gatebench.model.logs import Log, LoggedTrace, LogReader
from gatebench.sources.logs.building import text_of
from gatebench.sources.logs.sessions import AgentSession, type_of
from gatebench.sources.logs.shapes import members_named_like_calls

_HEADERS = {"session": "pi", "session_start": "Factory Droid"}
# `pi --mode json` has `message_end` for `message`, and repeats each call in all of these.
_ECHOES = {
    **dict.fromkeys(("message_start", "message_update", "turn_end"), "message"),
    **dict.fromkeys((f"tool_execution_{s}" for s in ("start", "update", "end")), "toolCallId"),
    "agent_end": "messages",
}
_OTHERS = (
    *("model_change", "thinking_level_change", "compaction", "branch_summary", "custom", "label"),
    *("custom_message", "session_info", "todo_state", "compaction_state", "session_end"),
)
# pi puts the skills and files that a prompt names before it.
_PASTED = re.compile(r'\A(?:<(skill|file) name=".*?</\1>\s*)+', re.DOTALL)


def _is_header(record: Json) -> bool:
    return type_of(record) in _HEADERS and "id" in record and ("cwd" in record or "title" in record)


def _is_message(record: Json) -> bool:
    is_wrapper = type_of(record) in ("message", "message_end")
    return is_wrapper and "role" in members(record.get("message"))


def _claims(record: Json) -> bool:
    return _is_header(record) or (_is_message(record) and "id" in record)


def _knows(record: Json) -> bool:
    kind = type_of(record)
    is_echo = kind in _ECHOES and _ECHOES[kind] in record
    return _is_header(record) or _is_message(record) or is_echo or kind in _OTHERS


def _read(log: Log) -> Iterator[LoggedTrace]:
    session = None
    for line in log.records():
        if _is_header(line):
            if session:
                yield session.finished()
            session = AgentSession(text_of(line["id"]), _HEADERS[line["type"]])
            session.trace.user = text_of(line.get("owner"))
            session.at(line.get("cwd"))
        elif _is_message(line):
            _add(session := session or AgentSession(), line, log)
        elif line["type"] in _OTHERS and isinstance(line.get("message"), dict):
            log.unknown(line["message"])
    if session:
        yield session.finished()


def _add(session: AgentSession, line: dict[str, Json], log: Log) -> None:
    message = line["message"]
    role, time = message["role"], line.get("timestamp", message.get("timestamp"))
    if role == "toolResult":
        session.end(message.get("toolCallId"), message.get("content"), message.get("isError"))
        return
    session.at(time=time)
    # A fork copies its parent's lines, with their ids and times.
    text = session.blocks(message.get("content"), log, (line.get("id"), time))
    log.unknown(members_named_like_calls(message))
    if role == "assistant":
        session.trace.answer = text or session.trace.answer
    elif role == "user" and message.get("visibility") not in ("llm_only", "user_only"):
        session.typed(_PASTED.sub("", text))


READER = LogReader("pi or Factory Droid", _claims, _read, _knows)
