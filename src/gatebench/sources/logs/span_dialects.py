"""The spans of the Vercel AI SDK and of MLflow, under the names of OpenTelemetry's GenAI."""

import json
import re
from collections import Counter
from contextlib import suppress

from gatebench.base.jsondata import Json, members
from gatebench.sources.logs.building import decoded, items, text_of

VERCEL = "Vercel AI SDK"
_TOOL = {"gen_ai.operation.name": "execute_tool"}
_FROM_VERCEL = {
    "gen_ai.tool.name": ("ai.toolCall.name",),
    "gen_ai.tool.call.id": ("ai.toolCall.id",),
    "gen_ai.tool.call.arguments": ("ai.toolCall.args", "ai.toolCall.input"),
    "gen_ai.tool.call.result": ("ai.toolCall.result", "ai.toolCall.output"),
    "gen_ai.input.messages": ("ai.prompt.messages", "ai.prompt"),
    "gen_ai.tool.definitions": ("ai.prompt.tools",),
}
# MLflow marks these as tools. One lists tools, and the other is inside the call's own span.
NO_CALLS = ("MCPToolset.list_tools", "MCPToolset.direct_call_tool")
_USER = "mlflow.trace.user"
_NUMBERED = re.compile(r"(.+)_([1-9]\d*)")


def in_genai_terms(given: dict[str, Json], span_name: str) -> tuple[str, dict[str, Json]]:
    """Return a span's dialect, if it has one, and its attributes with GenAI's added."""
    if "mlflow.spanType" in given:
        return "MLflow", _from_mlflow(given, span_name)
    if "ai.operationId" in given or "ai.toolCall.name" in given:
        return VERCEL, _from_vercel(given)
    return "", given


def _from_vercel(given: dict[str, Json]) -> dict[str, Json]:
    found = {
        ours: given[name] for ours, names in _FROM_VERCEL.items() for name in names if name in given
    }
    if "ai.toolCall.name" in given or given["ai.operationId"] == "ai.toolCall":
        return given | _TOOL | found | _result(found.get("gen_ai.tool.call.result"))
    asked = map(members, items(decoded(given.get("ai.response.toolCalls"))))
    found["gen_ai.output.messages"] = [
        {**call, "type": "tool_call", "id": call.get("toolCallId"), "name": call.get("toolName")}
        for call in asked
    ]
    return given | found


def _from_mlflow(written: dict[str, Json], span_name: str) -> dict[str, Json]:
    """It writes every attribute as JSON, also those that it took from another dialect."""
    given = {name: _loaded(value) for name, value in written.items()}
    inputs, outputs = given.get("mlflow.spanInputs"), written.get("mlflow.spanOutputs")
    if given["mlflow.spanType"] != "TOOL" or span_name in NO_CALLS:
        return {
            "gen_ai.input.messages": given.get("mlflow.chat.messages", inputs),
            "gen_ai.output.messages": outputs,
            "gen_ai.tool.definitions": given.get("mlflow.chat.tools"),
        } | given
    name = given.get("ai.toolCall.name", given.get("tool.name", span_name))
    if (wrapped := members(inputs)).keys() == {"tool_name", "tool_args"}:
        name, inputs = wrapped["tool_name"], wrapped["tool_args"]
    found = {"gen_ai.tool.name": name, "gen_ai.tool.call.id": given.get("tool_call_id")}
    return found | {"input.value": inputs} | _result(outputs) | given | _TOOL


def _loaded(value: Json) -> Json:
    with suppress(TypeError, ValueError, RecursionError):
        return json.loads(value)
    return value


def _result(written: Json) -> dict[str, Json]:
    """A tool's text is logged in JSON's quotes."""
    text = _loaded(written)
    return {"gen_ai.tool.call.result": text if isinstance(text, str) else written}


def completed(spans: list[dict[str, Json]], record: Json) -> list[dict[str, Json]]:
    """Give the spans of an MLflow trace their own names, and the user that its record names.

    Older releases rename spans that share a name to `pay_1`, `pay_2` and so on.
    """
    if not spans or "mlflow.spanType" not in members(spans[0].get("attributes")):
        return spans
    names = Counter(text_of(span.get("name")) for span in spans)

    def bare(span: dict[str, Json]) -> dict[str, Json]:
        name = text_of(span.get("name"))
        own = _loaded(members(span.get("attributes")).get("mlflow.spanFunctionName"))
        if own == name or not (numbered := _NUMBERED.fullmatch(name)):
            return span
        is_renamed = names[f"{numbered[1]}_1"] == names[f"{numbered[1]}_2"] == 1
        return {**span, "name": numbered[1]} if is_renamed else span

    user = members(members(members(record).get("info")).get("trace_metadata")).get(_USER)
    first = {**spans[0], "attributes": {"user.id": json.dumps(user), **spans[0]["attributes"]}}
    return [*map(bare, [first, *spans[1:]])]
