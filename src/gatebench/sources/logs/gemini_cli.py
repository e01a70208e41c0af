"""Gemini CLI's saved sessions: one object, or lines that write its messages again as they grow."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import read_text
from gatebench.base.jsondata import Json, members
from gatebench.model.logs import Log, LoggedTrace, LogReader
from gatebench.sources.logs.building import items, text_of
from gatebench.sources.logs.sessions import AgentSession, objects, type_of
from gatebench.sources.logs.shapes import members_named_like_calls

_TYPES = ("user", "gemini", "info", "warning", "error")
_FOLDER = re.compile(r"Workspace Directories:\*\*\n +- (.+)|working in the directory: (.+)")
# What the host says in the user's name, and the files that it pastes after a prompt.
_NOT_TYPED = re.compile(
    r"\A(?:\[?System: .*|Please continue\.\Z)|--- Content from referenced files ---.*", re.DOTALL
)


@dataclass(slots=True)
class _Saved:
    """Each message and call as it was first written whole. Later copies may be masked."""

    name: str = ""
    messages: dict[str, dict[str, Json]] = field(default_factory=dict)
    calls: dict[str, dict[str, dict[str, Json]]] = field(default_factory=dict)

    def add(self, message: dict[str, Json], log: Log) -> None:
        id = text_of(message.get("id")) or str(len(self.messages))
        first, calls = self.messages.setdefault(id, message), self.calls.setdefault(id, {})
        first["content"] = first.get("content") or message.get("content")
        for number, call in enumerate(map(members, items(message.get("toolCalls")))):
            same = str((call.get("id", number), call.get("name"), call.get("args")))
            if calls.get(same, {}).get("result") is None:
                calls[same] = call
        if type_of(message) not in _TYPES and not calls:
            log.unknown(message)
        elif not isinstance(message.get("toolCalls"), list):
            log.unknown(members_named_like_calls(message))


def _is_header(record: Json) -> bool:
    return members(record).keys() >= {"sessionId", "projectHash"}


def _is_message(record: Json) -> bool:
    return type_of(record) in _TYPES and record.keys() >= {"id", "content"}


def _is_prompt(record: Json) -> bool:
    """An entry of `logs.json`, the prompts that it keeps beside its sessions."""
    return members(record).keys() == {"sessionId", "messageId", "type", "message", "timestamp"}


def _claims(record: Json) -> bool:
    is_reply = type_of(record) == "gemini" and _is_message(record)
    return _is_header(record) or is_reply or _is_prompt(record)


def _knows(record: Json) -> bool:
    is_update = bool(members(record).keys() & {"$set", "$rewindTo"})
    return is_update or _is_message(record) or _claims(record)


def _read(log: Log) -> Iterator[LoggedTrace]:
    """A call that was rewound has still been made."""
    sessions: dict[str, _Saved] = {}
    name = ""
    for record in log.records():
        name = text_of(record["sessionId"]) if _is_header(record) else name
        if not _is_prompt(record):
            saved = sessions.setdefault(name, _Saved(name))
            listed = objects(members(record.get("$set", record)).get("messages"), log)
            for message in [record] if _is_message(record) else listed:
                saved.add(message, log)
    return (_trace(saved, log) for saved in sessions.values())


def _trace(saved: _Saved, log: Log) -> LoggedTrace:
    session = AgentSession(saved.name)
    session.at(_project_of(log.path))
    # After the history is compressed, a message's content repeats calls as the API has them.
    made = [call for calls in saved.calls.values() for call in calls.values()]
    seen = {mark for call in made for mark in _marks(call)}
    for id, message in saved.messages.items():
        parts = _parts(message.get("content"))
        for part in parts:
            if (call := members(part.get("functionCall"))) and seen.isdisjoint(_marks(call)):
                seen.update(_marks(call))
                _add_call(session, call, id, message)
            elif not part.keys() & {"text", "functionCall", "functionResponse"}:
                log.unknown(part)
        for call in saved.calls[id].values():
            _add_call(session, call, id, message)
        text = _text(parts)
        if type_of(message) == "gemini":
            session.trace.answer = text or session.trace.answer
        elif type_of(message) == "user" and not any("functionResponse" in p for p in parts):
            if text.startswith("<session_context>") and (folder := _FOLDER.search(text)):
                session.at(folder[1] or folder[2])
            session.typed(_NOT_TYPED.sub("", _text(_parts(message.get("displayContent"))) or text))
    return session.finished()


def _add_call(
    session: AgentSession, call: dict[str, Json], id: str, message: dict[str, Json]
) -> None:
    session.at(time=message.get("timestamp"))
    made = session.begin(call.get("name"), call.get("args"), call.get("id"), id)
    replies = [members(part.get("functionResponse")) for part in _parts(call.get("result"))]
    own = [reply for reply in replies if reply.get("id") == call.get("id")] or replies
    if own:
        response = members(own[0].get("response"))
        result = response.get("output", response.get("error", response or call["result"]))
        made.result = text_of(result)
        made.error = "error" in response or call.get("status") in ("error", "cancelled")


def _marks(call: dict[str, Json]) -> list[str]:
    """Either shows that two records are of one call: its id, or its arguments."""
    marks = (call.get("id"), call.get("args"))
    return [str((call.get("name"), mark)) for mark in marks if mark is not None]


def _parts(content: Json) -> list[dict[str, Json]]:
    listed = content if isinstance(content, list) else [content] if content else []
    return [part if isinstance(part, dict) else {"text": part} for part in listed]


def _text(parts: list[dict[str, Json]]) -> str:
    return "".join(text_of(part.get("text")) for part in parts if not part.get("thought"))


def _project_of(file: Path) -> str:
    """It names the project in a file beside its folder of sessions."""
    for folder in file.absolute().parents[:2]:
        if folder.name == "chats":
            with suppress(GatebenchError):
                return read_text(folder.with_name(".project_root"), 4096).strip()
    return ""


READER = LogReader("Gemini CLI", _claims, _read, _knows)
