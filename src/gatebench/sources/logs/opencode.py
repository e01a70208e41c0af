"""OpenCode's `opencode export`, and the events of `opencode run --format json`."""

from collections.abc import Iterator

from gatebench.base.jsondata import Json, members
from gatebench.model.logs import Log, LoggedTrace, LogReader
from gatebench.sources.logs.building import items, text_of
from gatebench.sources.logs.sessions import AgentSession, AgentSessions, objects, type_of

# A `subtask` is the user's own. The call that runs it follows as a tool's part.
_NO_CALL = ("reasoning", "file", "patch", "snapshot", "subtask", "retry", "compaction")


def _is_message(record: Json) -> bool:
    return "role" in members(members(record).get("info")) and "parts" in record


def _is_export(record: Json) -> bool:
    whole = members(record)
    is_empty = whole.get("messages") == [] and "projectID" in members(whole.get("info"))
    return is_empty or any(map(_is_message, items(whole.get("messages"))))


def _claims(record: Json) -> bool:
    is_event = "sessionID" in members(record) and isinstance(record.get("part"), dict)
    return is_event or _is_message(record) or _is_export(record)


def _read(log: Log) -> Iterator[LoggedTrace]:
    sessions = AgentSessions()
    for record in log.records():
        if _is_export(record):
            info = members(record.get("info"))
            session = AgentSession(text_of(info.get("id")))
            session.at(info.get("directory"))
            for message in record["messages"]:
                _add_message(session, message, log)
            yield session.finished()
        elif _is_message(record):
            _add_message(sessions[text_of(record["info"].get("sessionID"))], record, log)
        else:
            _add_part(sessions[text_of(record["sessionID"])], record["part"], "assistant", log)
    yield from sessions.finished()


def _add_message(session: AgentSession, message: Json, log: Log) -> None:
    if not _is_message(message):
        log.unknown(message)
        return
    session.at(members(message["info"].get("path")).get("cwd"))
    for part in objects(message["parts"], log):
        _add_part(session, part, message["info"]["role"], log)


def _add_part(session: AgentSession, part: dict[str, Json], role: Json, log: Log) -> None:
    # By its members too, so that a new type of part cannot hide a call.
    if type_of(part) == "tool" or part.keys() >= {"tool", "state"}:
        state, id = members(part.get("state")), part.get("callID", part.get("id"))
        session.at(time=members(state.get("time")).get("start"))
        # While it is pending, its input is only a placeholder.
        given = (
            state.get("input") or None if state.get("status") == "pending" else state.get("input")
        )
        made = session.begin(part.get("tool"), given, id)
        if (status := state.get("status")) in ("completed", "error"):
            session.end(id, state.get("output", state.get("error")), status == "error", made)
    elif type_of(part) != "text":
        log.unknown(None if type_of(part) in _NO_CALL else part)
    elif role == "assistant":
        session.trace.answer = text_of(part.get("text"))
    elif not (part.get("synthetic") or part.get("ignored")):
        session.typed(text_of(part.get("text")))


READER = LogReader("OpenCode", _claims, _read, _claims)
