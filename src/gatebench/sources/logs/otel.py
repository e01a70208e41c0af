"""OpenTelemetry's GenAI spans and OpenInference's, from OTLP, Tempo, Jaeger or a flat list."""

import re
from collections.abc import Callable, Iterator

from gatebench.base.jsondata import MAX_DEPTH, Json, members
from gatebench.model.logs import Log, LoggedCall, LoggedTrace, LogReader
from gatebench.model.tools import ToolSpec
from gatebench.sources.logs.building import (
    attributes_of,
    decoded,
    free_form,
    from_python,
    items,
    logged_call,
    text_of,
    tool_specs,
    untyped,
)
from gatebench.sources.logs.shapes import call_shapes, tool_in_attributes
from gatebench.sources.logs.span_dialects import NO_CALLS, completed, in_genai_terms
from gatebench.sources.logs.span_traces import traces_of
from gatebench.sources.logs.spans import Span, start_of

_CONTAINERS = (
    *("resourceSpans", "scopeSpans", "instrumentationLibrarySpans", "resource_spans"),
    *("scope_spans", "batches", "trace", "data", "spans"),
    *("resourceLogs", "scopeLogs", "logRecords", "resource_logs", "scope_logs", "log_records"),
)
_NO_SPANS = ("resource", "scope", "processes", "info", "resourceMetrics", "resource_metrics")
_EXPORTS = {"resourceSpans", "resourceLogs", "resourceMetrics", "resource_metrics"}
_SPAN = ("spanId", "spanID", "span_id")
_PARENT = ("parentSpanId", "parentSpanID", "parent_span_id", "parent_id", "parentId")
_TIME = (
    *("startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time", "timeUnixNano"),
    *("time_unix_nano", "timestamp", "observedTimeUnixNano", "observed_timestamp"),
)
_USER = ("user.id", "enduser.id", "user.name", "user.email")
_IN_A_LOG_RECORD = {"body", "eventName", "event_name", "timeUnixNano", "observedTimeUnixNano"}
_IN_A_CHOICE = ("message", "content", "tool_calls")
# These events repeat earlier turns, as they were sent to the model.
_HISTORY = ("gen_ai.assistant.message", "gen_ai.tool.message")
# Google's ADK adds one such span for a group of calls, beside the span of each.
_MERGED = "(merged tools)"
_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args", "gen_ai.tool.args"),
    *("tool_arguments", "input.value"),
)
_RESULTS = (
    *("gen_ai.tool.call.result", "gcp.vertex.agent.tool_response", "gen_ai.output"),
    *("tool_response", "output.value"),
)
_TOLD = (
    *("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt"),
    *("gcp.vertex.agent.llm_request", "input.value"),
)
_ANSWERED = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
_OFFERED = ("gen_ai.tool.definitions", "llm.tools", "llm.request.functions")
_KIND = "openinference.span.kind"


def _spans_in(
    value: Json, on_other: Callable[[Json], None] = lambda _: None, depth: int = 0
) -> Iterator[dict[str, Json]]:
    """Yield the spans, and the records of logs, which need have no ids.

    `on_other` is given whatever stands beside them in a wrapper that is not known.
    """
    found = members(value)
    has_id = found.keys() & {*_SPAN} or "span_id" in members(found.get("context"))
    if has_id or found.keys() & {"timeUnixNano", "observedTimeUnixNano", "eventName"}:
        yield found
    elif depth < MAX_DEPTH:
        for inner in items(value) or [found[name] for name in _CONTAINERS if name in found]:
            yield from _spans_in(inner, on_other, depth + 1)
        for name, other in found.items():
            if name not in _CONTAINERS and name not in _NO_SPANS and isinstance(other, dict | list):
                on_other(other)


def _claims(record: Json) -> bool:
    has_spans = any(
        span.keys() & {"attributes", "tags"} or _event_name(span, {}).startswith("gen_ai.")
        for span in _spans_in(record)
    )
    return has_spans or bool(members(record).keys() & {"resourceSpans", "resourceLogs"})


def _knows(record: Json) -> bool:
    return any(_spans_in(record)) or bool(members(record).keys() & _EXPORTS)


def _read(log: Log) -> Iterator[LoggedTrace]:
    def spans() -> Iterator[Span]:
        for record in log.records():
            others: list[Json] = []
            found = completed([*_spans_in(record, others.append)], record)
            is_metrics = members(record).keys() & {"resourceMetrics", "resource_metrics"}
            log.unknown(others if found or is_metrics else record)
            for written in found:
                yield from _span_and_events(written)

    return traces_of(spans(), log)


def _span_and_events(written: dict[str, Json]) -> Iterator[Span]:
    ids = {**members(written.get("context")), **written}
    parent = _first(ids, _PARENT) or _first(members(written.get("parent")), _SPAN)
    parent = parent or next((members(r).get("spanID") for r in items(ids.get("references"))), "")
    trace, time = text_of(_first(ids, ("traceId", "traceID", "trace_id"))), _first(ids, _TIME)
    span = Span(
        trace, text_of(_first(ids, _SPAN)), start_of(time), parent=text_of(parent), time=time
    )
    if not written.keys() & {"name", "operationName"} and written.keys() & _IN_A_LOG_RECORD:
        yield from _event(span, written)
        return
    events = [*map(members, items(_first(written, ("events", "span_events", "logs"))))]
    yield _span(span, written, events)
    for event in () if span.call else events:
        time = _first(event, _TIME) or span.time
        yield from _event(Span(trace, span.id, span.start, time=time), event)


def _span(span: Span, written: dict[str, Json], events: list[dict[str, Json]]) -> Span:
    name = text_of(written.get("name", written.get("operationName")))
    dialect, given = in_genai_terms(attributes_of(_first(written, ("attributes", "tags"))), name)
    span.format = dialect or ("OpenInference" if _KIND in given else "")
    span.user = text_of(_first(given, _USER))
    if not is_a_tool(given):
        _hear(span, given)
        if not _is_no_tool(given, dialect, name):
            span.guess(tool_in_attributes(given, name))
        return span
    span.call, span.call_id, span.tools = tool_call(_from_events(events) | given, name)
    status = members(written.get("status"))
    code = status.get("code", status.get("status_code", written.get("status_code")))
    span.call.error = code == 2 or "ERROR" in str(code) or given.get("error") is True
    kind = str(written.get("kind", given.get("span.kind"))).lower()
    if kind == "2" or kind.endswith("server"):
        span.side = "server"
    elif "mcp.method.name" in given:
        span.side = "client"
    if (request := _first(given, ("jsonrpc.request.id", "mcp.request.id"))) is not None:
        span.request_id = f"{request} {span.call.tool}"
    return span


def _is_no_tool(given: dict[str, Json], dialect: str, name: str) -> bool:
    """Whether a span that names a tool is known to stand for no call."""
    is_a_group = given.get("gen_ai.tool.name") == _MERGED
    return is_a_group or (dialect == "MLflow" and name in NO_CALLS)


def _hear(span: Span, given: dict[str, Json]) -> None:
    span.hear(*(_first(_nested(given, names), names) for names in (_TOLD, _ANSWERED)))
    span.system = span.system or text_of(decoded(given.get("gen_ai.system_instructions")))
    offered = items(decoded(_first(_nested(given, _OFFERED), _OFFERED)))
    span.tools = tool_specs(
        [members(members(t).get("tool")).get("json_schema", t) for t in offered]
    )


def _event_name(event: dict[str, Json], given: dict[str, Json]) -> str:
    own = _first(event, ("eventName", "event_name", "name"))
    return text_of(own or _first(given, ("event.name", "event")))


def _event(span: Span, written: dict[str, Json]) -> Iterator[Span]:
    """Read an event of a span, or a record of a log. One that says nothing of use gives none."""
    given, body = attributes_of(_first(written, ("attributes", "fields"))), written.get("body")
    body = untyped(body) if any(key.endswith("Value") for key in members(body)) else body
    content = given | members(decoded(body)) | members(decoded(given.get("gen_ai.event.content")))
    name, span.is_event, span.user = (
        _event_name(written, given),
        True,
        text_of(_first(given, _USER)),
    )
    if name == "gen_ai.choice":
        choice = _nested(content, ("message", "tool_calls"))
        span.hear(None, {key: decoded(choice.get(key)) for key in _IN_A_CHOICE})
    elif name in ("gen_ai.user.message", "gen_ai.system.message"):
        said = content.get("content")
        said = decoded(said) if isinstance(decoded(said), list) else said
        span.hear({"role": name.split(".")[1], "content": members(said).get("parts", said)}, None)
    elif name not in _HISTORY:
        _hear(span, content)
        if not any(key.startswith((*_TOLD, *_ANSWERED)) for key in content):
            shape = next(call_shapes([{"attributes": content, "name": name}, body]), None)
            span.guess(shape and shape.tool)
    if span.call or span.asked or span.request or span.system:
        yield span


def _from_events(events: list[dict[str, Json]]) -> dict[str, Json]:
    """Strands logs a tool's arguments and result as events of its span."""
    said = {e.get("name"): attributes_of(e.get("attributes")) for e in events if "name" in e}
    return {
        "tool_arguments": said.get("gen_ai.tool.message", {}).get("content"),
        "tool_response": said.get("gen_ai.choice", {}).get("message"),
    }


def is_a_tool(given: dict[str, Json]) -> bool:
    operation = given.get("gen_ai.operation.name")
    if given.get("gen_ai.tool.name") == _MERGED:
        return False
    if given.get("mcp.method.name") == "tools/call":
        return True
    unlabelled = operation is None and _KIND not in given and "gen_ai.tool.name" in given
    return operation == "execute_tool" or given.get(_KIND) == "TOOL" or unlabelled


def tool_call(given: dict[str, Json], span_name: str) -> tuple[LoggedCall, str, list[ToolSpec]]:
    """With the model's id for it, and its tool where the span describes that."""
    name = _first(given, ("gen_ai.tool.name", "tool.name"))
    name = name or re.sub(r"^(?:execute_tool|running tool:|tools/call) ", "", span_name)
    # This is a schema for one producer, and the arguments for another.
    declared = members(decoded(given.get("tool.parameters")))
    args = from_python(_first(given, _ARGUMENTS))
    if isinstance(members(args).get("args"), list) and isinstance(args.get("kwargs"), dict):
        names = [*members(declared.get("properties", declared))][: len(args["args"])]
        is_named = len(names) == len(args["args"])
        args = (
            {**dict(zip(names, args["args"], strict=False)), **args["kwargs"]} if is_named else None
        )
    elif (
        isinstance(args, str)
        and "input.value" in given
        and not args.startswith(("{", "__REDACTED"))
    ):
        args = free_form(args)
    call = logged_call(name, args or (args if isinstance(args, dict) else None))
    result = _first(given, _RESULTS)
    call.result = None if result is None else text_of(result)
    about = text_of(_first(given, ("gen_ai.tool.description", "tool.description")))
    tools = [ToolSpec(call.tool, about, {})] if about and call.tool else []
    return call, text_of(_first(given, ("gen_ai.tool.call.id", "tool.id"))), tools


def _first(given: dict[str, Json], names: tuple[str, ...]) -> Json:
    return next((given[name] for name in names if given.get(name) is not None), None)


def _nested(given: dict[str, Json], names: tuple[str, ...]) -> dict[str, Json]:
    """With lists that were flattened, as in `llm.tools.0.name`, made whole again."""
    roots: dict[str, Json] = {}
    prefixes = tuple(f"{name}." for name in names)
    for key in (key for key in given if key.startswith(prefixes)):
        name = next(name for name in names if key.startswith(f"{name}."))
        holder, (*path, last) = roots, [name, *key[len(name) + 1 :].split(".")[:MAX_DEPTH]]
        for part in path:
            holder = members(holder.setdefault(part, {}))
        holder[last] = given[key]
    return {**given, **{name: _listed(tree) for name, tree in roots.items()}}


def _listed(tree: Json) -> Json:
    if not isinstance(tree, dict):
        return tree
    if all(key.isdecimal() and len(key) < 9 for key in tree):
        return [_listed(tree[key]) for key in sorted(tree, key=int)]
    return {key: _listed(value) for key, value in tree.items()}


READER = LogReader("OpenTelemetry", _claims, _read, _knows)
