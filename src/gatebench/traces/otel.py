"""OpenTelemetry's GenAI spans and OpenInference's, from OTLP, Tempo, Jaeger or a flat list."""

from collections.abc import Iterator

from gatebench.model.jsondata import MAX_DEPTH, Json
from gatebench.model.logs import Log, LoggedCall, LoggedTrace, LogReader
from gatebench.model.tools import ToolSpec
from gatebench.traces.building import (
    decoded,
    free_form,
    from_python,
    items,
    logged_call,
    members,
    text_of,
    tool_specs,
)
from gatebench.traces.span_dialects import in_genai_terms, without_numbers
from gatebench.traces.spans import Span, start_of, traces_of

_CONTAINERS = (
    *("resourceSpans", "scopeSpans", "instrumentationLibrarySpans", "resource_spans"),
    *("scope_spans", "batches", "trace", "data", "spans"),
)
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


def _spans_in(value: Json, depth: int = 0) -> Iterator[dict[str, Json]]:
    found = members(value)
    if found.keys() & {"spanId", "spanID", "span_id"} or "span_id" in members(found.get("context")):
        yield found
    elif depth < MAX_DEPTH:
        for inner in items(value) or [found[name] for name in _CONTAINERS if name in found]:
            yield from _spans_in(inner, depth + 1)


def _claims(record: Json) -> bool:
    has_spans = any(span.keys() & {"attributes", "tags"} for span in _spans_in(record))
    return has_spans or "resourceSpans" in members(record)


def _read(log: Log) -> Iterator[LoggedTrace]:
    def spans() -> Iterator[Span]:
        for record in log.records():
            found = [*map(_span, without_numbers([*_spans_in(record)]))]
            if not found and not any(key.startswith("resource") for key in members(record)):
                log.skip("holds no span, as the rest of the file does. Move it to another file.")
            yield from found

    return traces_of(spans(), log)


def _span(written: dict[str, Json]) -> Span:
    ids = {**members(written.get("context")), **written}
    span = Span(
        text_of(_first(ids, ("traceId", "traceID", "trace_id"))),
        text_of(_first(ids, ("spanId", "spanID", "span_id"))),
        start_of(
            _first(ids, ("startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time"))
        ),
    )
    given = _attributes(written.get("attributes", written.get("tags")))
    name = text_of(written.get("name", written.get("operationName")))
    dialect, given = in_genai_terms(given, name)
    span.format = dialect or ("OpenInference" if _KIND in given else "")
    if is_a_tool(given):
        span.call, span.call_id, span.tools = tool_call(given, name)
        status = members(written.get("status"))
        code = status.get("code", status.get("status_code", written.get("status_code")))
        span.call.error = code == 2 or "ERROR" in str(code) or given.get("error") is True
    else:
        span.hear(*(_first(_nested(given, names), names) for names in (_TOLD, _ANSWERED)))
        span.system = span.system or text_of(decoded(given.get("gen_ai.system_instructions")))
        offered = items(decoded(_first(_nested(given, _OFFERED), _OFFERED)))
        span.tools = tool_specs(
            [members(members(t).get("tool")).get("json_schema", t) for t in offered]
        )
    return span


def is_a_tool(given: dict[str, Json]) -> bool:
    operation = given.get("gen_ai.operation.name")
    # Google's ADK adds one such span for a group of calls, beside the span of each.
    if given.get("gen_ai.tool.name") == "(merged tools)":
        return False
    unlabelled = operation is None and _KIND not in given and "gen_ai.tool.name" in given
    return operation == "execute_tool" or given.get(_KIND) == "TOOL" or unlabelled


def tool_call(given: dict[str, Json], span_name: str) -> tuple[LoggedCall, str, list[ToolSpec]]:
    """With the model's id for it, and its tool where the span describes that."""
    name = _first(given, ("gen_ai.tool.name", "tool.name"))
    name = name or span_name.removeprefix("execute_tool ").removeprefix("running tool: ")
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
    tools = [ToolSpec(call.tool, about, {})] * bool(about and call.tool)
    return call, text_of(_first(given, ("gen_ai.tool.call.id", "tool.id"))), tools


def _first(given: dict[str, Json], names: tuple[str, ...]) -> Json:
    return next((given[name] for name in names if given.get(name) is not None), None)


def _attributes(written: Json, depth: int = 0) -> dict[str, Json]:
    """An object, or OTLP's and Jaeger's list of keys and values."""
    if isinstance(written, dict):
        return written
    pairs = map(members, items(written))
    return {str(pair.get("key")): _value(pair.get("value"), depth) for pair in pairs}


def _value(typed: Json, depth: int) -> Json:
    if not isinstance(typed, dict) or depth > MAX_DEPTH:
        return typed
    kind, value = next(iter(typed.items()), ("", None))
    if kind.startswith("kvlist"):
        return _attributes(members(value).get("values", []), depth + 1)
    if kind.startswith("array"):
        return [_value(item, depth + 1) for item in items(members(value).get("values"))]
    is_number = kind.startswith("int") and str(value).removeprefix("-").isdecimal()
    return int(str(value)) if is_number and len(str(value)) < 30 else value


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


READER = LogReader("OpenTelemetry", _claims, _read)
