"""What the readers of coding agents share: sessions that mention one call several times."""

from collections.abc import Iterator

from gatebench.base.jsondata import Json, members
from gatebench.model.logs import Log, LoggedCall, LoggedTrace
from gatebench.sources.logs.building import TraceBuilder, items, key_of, logged_call, text_of
from gatebench.sources.logs.typed import typed

_NO_CALL = ("thinking", "redacted_thinking", "image", "document")


class AgentSession(TraceBuilder):
    """A trace in which a call may be mentioned again, until its result comes."""

    def __init__(self, name: str = "", format: str = "") -> None:
        super().__init__(name)
        self.trace.format = format
        self._open: dict[str, list[LoggedCall]] = {}

    def typed(self, text: str) -> None:
        """Add a prompt, without what the host has added to it."""
        if text := typed(text).strip():
            self.user(text)

    def begin(self, tool: Json, given: Json, id: Json, record: Json = None) -> LoggedCall:
        """Add a call. Providers reuse ids, so its key has the id or time of its `record` too."""
        key = key_of(id, self.trace.name)
        if record is None and key != id:
            record = len(self.trace.calls)
        call = self.call(tool, given, id, key and f"{key}:{record}")
        self._open.setdefault(text_of(id), []).append(call)
        return call

    def mention(self, tool: Json, given: Json, id: Json, record: Json = None) -> LoggedCall:
        """As `begin`, unless this call is under way. A mention may have more or fewer arguments."""
        seen = logged_call(tool, given)
        for call in self._open.get(text_of(id), ()):
            fewer, more = sorted((call.args or {}, seen.args or {}), key=len)
            if call.tool == seen.tool and fewer.items() <= more.items():
                call.args = None if call.args is None and seen.args is None else more
                return call
        return self.begin(tool, given, id, record)

    def end(self, id: Json, content: Json, error: Json, call: LoggedCall | None = None) -> None:
        """Give `call`, or the first with this id, its result. One that is not logged is unread."""
        waiting = self._open.setdefault(text_of(id), [])
        call = call or (waiting[0] if waiting else self.begin("", None, id))
        waiting.remove(call)
        call.result, call.error = text_of(content), bool(error)

    def blocks(self, content: Json, log: Log, record: Json = None) -> str:
        """Add the calls and results in a message's content, and return its text."""
        said = []
        for block in content if isinstance(content, list) else [content]:
            match block:
                case str(text) | {"type": "text", "text": str(text)}:
                    said.append(text)
                case {"type": "tool_use" | "toolCall"}:
                    given = block.get("input", block.get("arguments"))
                    self.begin(block.get("name"), patch_or(given), block.get("id"), record)
                case {"type": "tool_result"}:
                    id = block.get("tool_use_id", block.get("toolUseId"))
                    self.end(id, block.get("content"), block.get("is_error", block.get("isError")))
                case _ if type_of(block) not in _NO_CALL:
                    log.unknown(block)
        return "\n".join(said)


class AgentSessions:
    """The sessions of one file, by name."""

    def __init__(self) -> None:
        self._all: dict[str, AgentSession] = {}

    def __getitem__(self, name: str) -> AgentSession:
        return self._all.get(name) or self._all.setdefault(name, AgentSession(name))

    def finished(self) -> Iterator[LoggedTrace]:
        return (session.finished() for session in self._all.values())


def objects(listed: Json, log: Log) -> list[dict[str, Json]]:
    """Return the objects of a list that may hold calls. Anything else there is reported."""
    found = [each for each in items(listed) if isinstance(each, dict)]
    if listed and found != listed:
        log.skip("has something else where a list of objects belongs. Mend or remove it.")
    return found


def patch_or(given: Json) -> Json:
    """Return the arguments as they are, but a bare patch as `{"input": patch}`."""
    is_patch = isinstance(given, str) and given.lstrip().startswith("*** Begin Patch")
    return {"input": given} if is_patch else given


def type_of(record: Json) -> str:
    kind = members(record).get("type")
    return kind if isinstance(kind, str) else ""
