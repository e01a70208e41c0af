"""Making a trace of spans, in which a call counts once however many spans show it."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from gatebench.base.jsondata import MAX_DEPTH, dumps
from gatebench.model.logs import Log, LoggedCall, LoggedTrace
from gatebench.sources.logs.building import Waiting, is_unique
from gatebench.sources.logs.span_dialects import VERCEL
from gatebench.sources.logs.spans import Span
from gatebench.sources.logs.whereabouts import time_of

# pydantic-ai has the model give its answer as a call to this, which runs nothing.
_GIVES_THE_ANSWER = "final_result"
# A call, with its span and the model's id for it.
_Found = tuple[Span, str, LoggedCall]


def traces_of(spans: Iterable[Span], log: Log) -> Iterator[LoggedTrace]:
    with Waiting[Span]() as waiting:
        for span in spans:
            waiting.add(span.trace, span)
        for name, own in waiting.traces():
            yield _trace(name, sorted(own, key=lambda span: span.start), log)


def _trace(name: str, spans: list[Span], log: Log) -> LoggedTrace:
    parents = {span.id: span.parent for span in spans if span.parent}
    asked = [*_asked(spans, parents)]
    _fill_in_arguments(spans)
    ran = [(span, span.call_id, span.call) for span in _tool_spans(spans, parents) if span.call]
    has_spans = any(not span.is_guess for span, _, _ in ran)
    unseen: list[str] = []
    if asked and not has_spans:
        log.note(f"{name} has no tool spans, so its calls are taken from the model's replies.")
        ran += asked
    elif asked:
        # Vercel's SDK has no span for a tool that the client or the provider runs.
        unspanned = [each for each in asked if each[0].is_event or each[0].format == VERCEL]
        ran += _without_a_span(unspanned, ran)
        left = (call.tool for *_, call in _without_a_span(asked, ran, by_name_alone=True))
        unseen = [tool for tool in left if not tool.startswith(_GIVES_THE_ANSWER)]
    places: dict[tuple[str, str, str], dict[object, int]] = {}
    for span, id, call in ran:
        # By the model's id or the client's span, so that another file's view of a call is a repeat.
        known_as = id or (span.parent if span.side == "server" else "") or span.id
        own = places.setdefault((known_as, call.tool, dumps(call.args)), {})
        number = own.setdefault(span.id if span.call else len(own), len(own))
        call.key = known_as and f"{name}:{known_as}:{span.request_id}:{number}"
        call.time = time_of(span.time)
    return LoggedTrace(
        [call for *_, call in sorted(ran, key=lambda each: each[0].start)],
        name,
        request=next((span.request for span in spans if span.request), ""),
        system=next((span.system for span in spans if span.system), ""),
        tools=list({tool.name: tool for span in spans for tool in span.tools}.values()),
        format=next((span.format for span in spans if span.format), ""),
        unconfirmed=unseen,
        user=next((span.user for span in spans if span.user), ""),
    )


def _ancestors(id: str, parents: dict[str, str]) -> Iterator[str]:
    for _ in range(MAX_DEPTH):
        if not (id := parents.get(id, "")):
            return
        yield id


def _asked(spans: list[Span], parents: dict[str, str]) -> Iterator[_Found]:
    """Yield each call in the model's replies once, though an event or a parent repeats it."""
    listed: dict[tuple[str, str, str, str, int], _Found] = {}
    for span in spans:
        earlier = Counter[tuple[str, str, str]]()
        for id, call in span.asked:
            earlier[same := (id, call.tool, dumps(call.args))] += 1
            place, number = ("", 1) if is_unique(id) else (span.id, earlier[same])
            listed.setdefault((place, *same, 1 if id else number), (span, id, call))
    outer = {(above, *key[1:4]) for key in listed for above in _ancestors(key[0], parents)}
    return (found for key, found in listed.items() if key[:4] not in outer)


def _fill_in_arguments(spans: list[Span]) -> None:
    """A tool's span may lack them. They are in the latest reply that asked under its id."""
    latest = {id: call for span in reversed(spans) for id, call in span.asked if id}
    for span in spans:
        latest |= {id: call for id, call in span.asked if id}
        if span.call and span.call.args is None and not span.is_guess and span.call_id in latest:
            span.call.args = latest[span.call_id].args


def _tool_spans(spans: list[Span], parents: dict[str, str]) -> Iterator[Span]:
    """Yield one for each call. An agent, its MCP client and the server may each have logged it."""
    sure = {span.id: span for span in spans if span.call and not span.is_guess}
    clients = {s.request_id: s for s in sure.values() if s.side == "client" and s.request_id}
    above: dict[str, Span] = {}
    taken, around = set[str](), set[tuple[str, str]]()
    for span in sure.values():
        line = [*_ancestors(span.id, parents)]
        around |= {(id, _tool(span)) for id in (span.id, *line)}
        outer = next((sure[id] for id in line if id in sure), None)
        if span.side == "server" and not (outer and outer.side == "client"):
            outer = clients.get(span.request_id, outer)
        if outer and outer is not span and outer.id not in taken and _is_one_call(outer, span):
            above[span.id] = outer
            taken.add(outer.id)
    for id, outer in above.items():
        _complete(outer, sure[id])
        _complete(above.get(outer.id, outer), sure[id])
    for span in spans:
        if not span.is_guess:
            if span.call and span.id not in above:
                yield span
            continue
        near = [sure[id] for id in (span.id, *_ancestors(span.id, parents)) if id in sure]
        if (span.id, _tool(span)) not in around and _tool(span) not in map(_tool, near):
            yield span


def _tool(span: Span) -> str:
    return span.call.tool if span.call else ""


def _is_one_call(outer: Span, inner: Span) -> bool:
    if not (outer.call and inner.call) or outer.side == "server":
        return False
    args = outer.call.args, inner.call.args
    if not inner.side:
        is_same_id = outer.call_id == inner.call_id != ""
        is_alike = args[0] == args[1] if None not in args else is_same_id
        return outer.call.tool == inner.call.tool and is_alike
    # An agent may know a server's tool under a prefix.
    is_named_alike = re.fullmatch(rf"(?:.*[\W_])?{re.escape(inner.call.tool)}", outer.call.tool)
    return bool(is_named_alike) and (None in args or args[0] == args[1])


def _complete(outer: Span, inner: Span) -> None:
    if (call := outer.call) and (other := inner.call):
        call.args = other.args if call.args is None else call.args
        call.result = other.result if call.result is None else call.result
        call.error |= other.error


def _without_a_span(
    asked: list[_Found], ran: list[_Found], by_name_alone: bool = False
) -> list[_Found]:
    """Match by id, then by arguments, then by tool where the span has none or `by_name_alone`."""
    ways: list[Callable[[str, LoggedCall], object]] = [
        lambda id, call: id and (id, call.tool),
        lambda _, call: (call.tool, dumps(call.args)),
    ]
    for way in ways:
        spans = Counter(way(id, call) for _, id, call in ran)
        matched = Counter(way(id, call) for _, id, call in asked) & spans
        del matched[""]
        asked, ran = (_less(each, way, matched.copy()) for each in (asked, ran))
    blank = Counter[object](call.tool for *_, call in ran if by_name_alone or call.args is None)
    return _less(asked, lambda _, call: call.tool, blank)


def _less(
    found: list[_Found], way: Callable[[str, LoggedCall], object], counts: Counter[object]
) -> list[_Found]:
    kept = []
    for each in found:
        counts[key := way(*each[1:])] -= 1
        if counts[key] < 0:
            kept.append(each)
    return kept
