"""`--output-format stream-json` of Gemini CLI and of Factory Droid: a flat line for each event."""

from collections.abc import Iterator
from typing import NamedTuple

from gatebench.base.jsondata import Json, members
from gatebench.model.logs import Log, LoggedTrace, LogReader
from gatebench.sources.logs.building import text_of
from gatebench.sources.logs.sessions import AgentSessions, patch_or, type_of
from gatebench.sources.logs.shapes import members_named_like_calls


class _Stream(NamedTuple):
    """What one agent calls each thing."""

    start: str
    call: str
    tool: str
    id: str
    text: str
    output: str

    def claims(self, record: Json) -> bool:
        kind, line = type_of(record), members(record)
        if kind == "message":
            # With a `content` and no session, it may be a message of any chat.
            return line.keys() >= {"role", "session_id", self.text} and self.text != "content"
        is_start = kind == self.start == "init" and "session_id" in line
        return is_start or (kind == self.call and line.keys() >= {self.tool, self.id})

    def knows(self, record: Json) -> bool:
        kind, line = type_of(record), members(record)
        is_said = kind == "message" and "role" in line and isinstance(line.get(self.text), str)
        is_result = kind == "tool_result" and self.id in line
        return is_said or is_result or kind == self.start or self.claims(record)

    def read(self, log: Log) -> Iterator[LoggedTrace]:
        sessions, name = AgentSessions(), ""
        for line in log.records():
            session = sessions[name := text_of(line.get("session_id", name))]
            session.at(line.get("cwd"), time := line.get("timestamp"))
            if line["type"] == self.call:
                session.trace.answer = ""
                given = patch_or(line.get("parameters"))
                session.begin(line[self.tool], given, line[self.id], time)
            elif line["type"] == "tool_result":
                error = members(line.get("error")).get("message")
                failed = line.get("isError") or line.get("status") == "error"
                session.end(line[self.id], line.get(self.output) or error, failed)
            elif line.get("role") == "user":
                session.typed(text_of(line.get(self.text)))
            else:
                log.unknown(members_named_like_calls(line))
                before = session.trace.answer if line.get("delta") else ""
                session.trace.answer = before + text_of(line.get(self.text))
        return sessions.finished()


def _reader(summary: str, stream: _Stream) -> LogReader:
    return LogReader(summary, stream.claims, stream.read, stream.knows)


GEMINI = _reader(
    "Gemini CLI", _Stream("init", "tool_use", "tool_name", "tool_id", "content", "output")
)
DROID = _reader("Factory Droid", _Stream("system", "tool_call", "toolName", "id", "text", "value"))
