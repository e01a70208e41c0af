"""LangSmith's runs, as its API exports them or as its SDK posts and patches them."""

from collections.abc import Iterator

from gatebench.base.jsondata import MAX_DEPTH, Json, members
from gatebench.model.logs import Log, LoggedTrace, LogReader
from gatebench.sources.logs.building import (
    Waiting,
    from_python,
    items,
    logged_call,
    text_of,
    tool_specs,
)
from gatebench.sources.logs.span_traces import traces_of
from gatebench.sources.logs.spans import Span

_NO_TOOLS = ("llm", "chain", "retriever", "embedding", "prompt", "parser")


def _runs(record: Json, depth: int = 0) -> Iterator[dict[str, Json]]:
    whole = members(record)
    if "id" in whole and whole.keys() & {"run_type", "dotted_order"}:
        yield {key: value for key, value in whole.items() if key != "child_runs"}
    for name in ("runs", "child_runs", "post", "patch") if depth < MAX_DEPTH else ():
        for inner in items(whole.get(name)):
            yield from _runs(inner, depth + 1)


def _claims(record: Json) -> bool:
    return any(_runs(record))


def _read(log: Log) -> Iterator[LoggedTrace]:
    with Waiting[dict[str, Json]]() as waiting:
        for record in log.records():
            for run in _runs(record):
                waiting.add(text_of(run["id"]), run)
        yield from traces_of((_span(parts) for _, parts in waiting.traces()), log)


def _span(parts: list[dict[str, Json]]) -> Span:
    run = {key: value for part in parts for key, value in part.items() if value is not None}
    order = text_of(run.get("dotted_order") or run.get("start_time"))
    span = Span(text_of(run.get("trace_id") or run.get("id")), text_of(run.get("id")), (0, order))
    span.parent, span.time = text_of(run.get("parent_run_id")), run.get("start_time")
    span.user = text_of(members(members(run.get("extra")).get("metadata")).get("user_id"))
    told, outputs = run.get("inputs"), run.get("outputs")
    if run.get("run_type") != "tool":
        span.hear(told, outputs if run.get("run_type") == "llm" else None)
        settings = members(members(run.get("extra")).get("invocation_params"))
        span.tools = tool_specs(settings.get("tools"))
        if run.get("run_type") not in (None, *_NO_TOOLS) and told:
            span.guess(text_of(run.get("name")))
        return span
    if members(told).keys() == {"input"}:
        inner = from_python(members(told)["input"])
        # A dict that Python printed with objects in it cannot be read.
        told = inner if isinstance(inner, dict) or str(inner).startswith("{") else told
    span.call = call = logged_call(run.get("name"), told)
    output = members(outputs).get("output", outputs)
    if result := run.get("error") or members(output).get("content", output):
        call.result, call.error = text_of(result), bool(run.get("error"))
    return span


READER = LogReader("LangSmith", _claims, _read, _claims)
