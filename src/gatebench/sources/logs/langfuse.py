"""Langfuse's traces and observations."""

from collections.abc import Iterator

from gatebench.base.jsondata import Json, members
from gatebench.model.logs import Log, LoggedTrace, LogReader
from gatebench.sources.logs import otel
from gatebench.sources.logs.building import decoded, items, text_of, tool_specs
from gatebench.sources.logs.span_traces import traces_of
from gatebench.sources.logs.spans import Span, start_of

_NO_TOOLS = (
    *("SPAN", "GENERATION", "EVENT", "AGENT", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING"),
    "GUARDRAIL",
)


def _observations(record: Json) -> list[dict[str, Json]]:
    """Of a trace, of a page of the API, or the record itself."""
    whole = members(record)
    listed = whole.get("observations") or members(whole.get("trace")).get("observations")
    found = map(members, items(listed or whole.get("data")) or [whole])
    return [each for each in found if "type" in each and each.keys() & {"startTime", "start_time"}]


def _claims(record: Json) -> bool:
    return any(
        each.keys() & {"traceId", "trace_id"} and "id" in each for each in _observations(record)
    )


def _knows(record: Json) -> bool:
    return _claims(record) or "observations" in members(record)


def _read(log: Log) -> Iterator[LoggedTrace]:
    def spans() -> Iterator[Span]:
        for record in log.records():
            if not (found := _observations(record)):
                log.skip("holds no observation. Export the trace with its observations.")
            user = members(members(record).get("trace", record)).get("userId")
            yield from (_span(seen, user) for seen in found)

    return traces_of(spans(), log)


def _span(seen: dict[str, Json], user: Json) -> Span:
    trace, start = (
        seen.get(a, seen.get(b)) for a, b in (("traceId", "trace_id"), ("startTime", "start_time"))
    )
    span = Span(text_of(trace), text_of(seen.get("id")), start_of(start), time=start)
    span.parent = text_of(seen.get("parentObservationId", seen.get("parent_observation_id")))
    span.user = text_of(user or seen.get("userId"))
    metadata = members(decoded(seen.get("metadata")))
    given, told = members(decoded(metadata.get("attributes"))), decoded(seen.get("input"))
    output = decoded(seen.get("output"))
    # LangChain's older handler logs a tool as a plain span that gives a tool's message.
    gives_a_result = members(output).get("type") == "tool" and "tool_call_id" in output
    if seen["type"] == "TOOL" or (
        seen["type"] == "SPAN" and (gives_a_result or otel.is_a_tool(given))
    ):
        if members(told).keys() == {"input"} and isinstance(told["input"], dict):
            told = told["input"]
        output = output["content"] if gives_a_result and "content" in output else output
        own = {"input.value": told, "output.value": output}
        known = {name: value for name, value in own.items() if value is not None}
        span.call, span.call_id, span.tools = otel.tool_call(
            {**given, **known}, text_of(seen.get("name"))
        )
        span.call.error = seen.get("level") == "ERROR"
    else:
        span.hear(told, output if seen["type"] == "GENERATION" else None)
        span.tools = tool_specs(members(told).get("tools"))
        if seen["type"] not in _NO_TOOLS and told is not None:
            span.guess(text_of(seen.get("name")))
    return span


READER = LogReader("Langfuse", _claims, _read, _knows)
