"""A trace of spans, as tracing systems keep it: one span for each tool call, among many others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from gatebench.model.jsondata import MAX_DEPTH, Json
from gatebench.model.logs import Log, LoggedCall, LoggedTrace
from gatebench.model.tools import ToolSpec
from gatebench.traces.building import Waiting, decoded, logged_call, members, text_of

_USER, _SYSTEM = ("user", "human"), ("system", "developer")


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
    asked: dict[str, LoggedCall] = field(default_factory=dict)
    format: str = ""

    def hear(self, told: Json, answered: Json) -> None:
        """From the input and the output of a model or an agent, in any framework's shape."""
        said = list(_messages(told))
        self.request = "\n\n".join(text for role, text in said if role in _USER and text)
        self.system = "\n\n".join(text for role, text in said if role in _SYSTEM)
        for number, (id, call) in enumerate(_calls(answered)):
            self.asked.setdefault(id or f"{self.id} {number}", call)


def start_of(time: Json) -> tuple[int, str]:
    """A count of some unit, perhaps as text, or a date that sorts as text."""
    text = str(time or "")
    whole = text.partition(".")[0]
    return (int(whole), text) if whole.isdecimal() and len(whole) < 30 else (0, text)


def traces_of(spans: Iterable[Span], log: Log) -> Iterator[LoggedTrace]:
    with Waiting[Span]() as waiting:
        for span in spans:
            waiting.add(span.trace, span)
        for name, own in waiting.traces():
            yield _trace(name, sorted(own, key=lambda span: span.start), log)


def _trace(name: str, spans: list[Span], log: Log) -> LoggedTrace:
    asked = {id: call for span in reversed(spans) for id, call in span.asked.items()}
    calls = []
    for span in spans:
        if call := span.call:
            if call.args is None and span.call_id in asked:
                call.args = asked[span.call_id].args
            call.key = span.id and f"{name}:{span.id}"
            calls.append(call)
    if not calls and asked:
        log.note(f"{name} has no tool spans, so its calls are taken from the model's replies.")
        for id, call in {id: c for span in spans for id, c in span.asked.items()}.items():
            call.key = f"{name}:{id}"
            calls.append(call)
    elif unseen := sorted({call.tool for call in asked.values()} - {call.tool for call in calls}):
        log.note(f"in {name} the model asked for {unseen[0]}, and no span shows that it ran.")
    return LoggedTrace(
        calls,
        name,
        request=next((span.request for span in spans if span.request), ""),
        system=next((span.system for span in spans if span.system), ""),
        tools=list({tool.name: tool for span in spans for tool in span.tools}.values()),
        format=next((span.format for span in spans if span.format), ""),
    )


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
        listed = found.get("tool_calls") if isinstance(found.get("tool_calls"), list) else []
        if found.get("type") in ("tool_call", "tool_use", "function_call"):
            listed = [found]
        for entry in map(members, [*(listed or ()), found.get("function_call")]):
            entry = members(entry.get("tool_call", entry))
            function = members(entry.get("function")) or entry
            given = function.get("arguments", function.get("args", function.get("input")))
            if "name" in function:
                id = text_of(entry.get("call_id", entry.get("id")))
                yield id, logged_call(function["name"], given)
