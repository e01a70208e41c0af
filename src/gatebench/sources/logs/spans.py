"""A trace of spans, as tracing systems keep it: one span for each tool call, among many others."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from gatebench.base.jsondata import MAX_DEPTH, Json, members
from gatebench.model.logs import LoggedCall
from gatebench.model.tools import ToolSpec
from gatebench.sources.logs.building import decoded, items, logged_call, text_of
from gatebench.sources.logs.typed import typed

_USER, _SYSTEM = ("user", "human"), ("system", "developer")
_ONE_CALL = ("function_call", "functionCall", "toolUse")


@dataclass(slots=True)
class Span:
    """What a backtest needs of one."""

    trace: str
    id: str
    # Spans are logged as they end, so they are sorted by this.
    start: tuple[int, str]
    # For a tool's span, with the model's id for the call.
    call: LoggedCall | None = None
    call_id: str = ""
    # For any other: what the model was told and offered, and by id the calls that it asked for.
    request: str = ""
    system: str = ""
    tools: list[ToolSpec] = field(default_factory=list)
    asked: list[tuple[str, LoggedCall]] = field(default_factory=list)
    format: str = ""
    parent: str = ""
    time: Json = None
    user: str = ""
    # For a call between two programs: which of them logged it, and the protocol's id for it.
    side: Literal["", "client", "server"] = ""
    request_id: str = ""
    # It is an event of the span `id`, and no span itself.
    is_event: bool = False
    # It only looks like a tool's span, so its call is unread.
    is_guess: bool = False

    def guess(self, tool: str | None) -> None:
        if tool is not None:
            self.call, self.is_guess = LoggedCall(tool, None), True

    def hear(self, told: Json, answered: Json) -> None:
        """From the input and the output of a model or an agent, in any framework's shape."""
        said = list(_messages(told))
        self.request = "\n\n".join(filter(None, (typed(t) for role, t in said if role in _USER)))
        self.system = "\n\n".join(text for role, text in said if role in _SYSTEM)
        self.asked = [*_calls(answered)]


def start_of(time: Json) -> tuple[int, str]:
    """A count of some unit, perhaps as text, or a date that sorts as text."""
    text = str(time or "")
    whole = text.partition(".")[0]
    return (int(whole), text) if whole.isdecimal() and len(whole) < 30 else (0, text)


def _objects(value: Json, depth: int = 0) -> Iterator[dict[str, Json]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list) and depth < MAX_DEPTH:
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _objects(inner, depth + 1)


def _messages(told: Json) -> Iterator[tuple[str, str]]:
    for found in _objects(told := decoded(told)):
        role = found.get("role") or found.get("type")
        if role in (*_USER, *_SYSTEM):
            content = found.get("content", found.get("parts", found.get("contents")))
            texts = (part.get("text", part.get("content")) for part in _words(content))
            said = (
                content
                if isinstance(content, str)
                else "".join(t for t in texts if isinstance(t, str))
            )
            yield role, said
    if isinstance(prompt := members(told).get("prompt", members(told).get("task", told)), str):
        yield "user", prompt


def _words(content: Json) -> Iterator[dict[str, Json]]:
    """A user's message may carry the results of tools too."""
    parts = content if isinstance(content, list) else []
    inner = (members(members(part).get("message_content", part)) for part in parts)
    return (part for part in inner if "text" in str(part.get("type", "text")))


def _calls(answered: Json) -> Iterator[tuple[str, LoggedCall]]:
    for found in _objects(decoded(answered)):
        listed = items(found.get("tool_calls"))
        kind = found.get("type")
        if kind in ("tool_call", "tool_use", "function_call"):
            listed = [found]
        elif isinstance(kind, str) and kind != "function" and {"name", "arguments"} <= found.keys():
            # A part of a new type.
            yield text_of(found.get("id")), LoggedCall(text_of(found["name"]), None)
        for entry in map(members, [*listed, *map(found.get, _ONE_CALL)]):
            entry = members(entry.get("tool_call", entry))
            function = members(entry.get("function")) or entry
            given = function.get("arguments", function.get("args", function.get("input")))
            if "name" in function:
                id = text_of(entry.get("call_id", entry.get("id", entry.get("toolUseId"))))
                yield id, logged_call(function["name"], given)
