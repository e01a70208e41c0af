"""The items of OpenAI's Responses API, which Codex's rollouts hold too."""

from dataclasses import replace

from gatebench.base.jsondata import Json, members
from gatebench.model.logs import LoggedCall
from gatebench.sources.logs.building import TraceBuilder, decoded, free_form, logged_call
from gatebench.sources.logs.scripts import calls_in_script

_NOT_ARGUMENTS = {"type", "id", "call_id", "status", "result", "results", "outputs", "metadata"}
_OF_A_CALL = {"id", "call_id", "status", "name", "function", "arguments", "input", "action"}


def is_item(item: Json) -> bool:
    """A call or a result, and so no message."""
    kind = str(members(item).get("type"))
    if kind.endswith("_call"):
        return not _OF_A_CALL.isdisjoint(item)
    return kind.endswith("_output") or kind == "tool_result"


def script_in(item: dict[str, Json]) -> str:
    """Return the JavaScript of a call to Codex's `exec`, and nothing for any other item."""
    given = item.get("input", item.get("arguments"))
    if item.get("name") not in ("exec", "functions.exec") or not isinstance(given, str):
        return ""
    return "" if isinstance(decoded(given), dict) else given


def tool_name(namespace: Json, name: Json) -> Json:
    """Name an MCP tool as hooks and rules know it: `mcp__SERVER__TOOL`."""
    is_mcp = isinstance(namespace, str) and namespace.startswith("mcp__")
    if not is_mcp or not isinstance(name, str) or name.startswith("mcp__"):
        return name
    return f"{namespace.rstrip('_')}__{name.lstrip('_')}"


def add_item(builder: TraceBuilder, item: dict[str, Json], key: str = "") -> list[LoggedCall]:
    """Add an item, and return its calls. A result is joined by `call_id`, not by `id`."""
    kind, id = item["type"], item.get("call_id")
    if not kind.endswith("_call"):
        builder.reply(id, item.get("output", item.get("result", item.get("tools"))))
        return []
    function = members(item.get("function"))
    name = tool_name(item.get("namespace"), item.get("name") or function.get("name"))
    given = item.get("arguments", function.get("arguments"))
    if kind == "custom_tool_call":
        given = free_form(item.get("input"))
    elif name is None and kind not in ("function_call", "tool_call"):
        # One of the provider's own tools, such as `web_search_call`.
        name = kind.removesuffix("_call")
        rest = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS}
        given = given or item.get("action") or rest or None
    # A script stands for the calls that it makes. The last of them gets its output.
    inner = [(tool or name, free_form(args)) for tool, args in calls_in_script(script_in(item))]
    *earlier, (name, given) = inner or [(name, given)]
    last = builder.call(name, given, id, key)
    calls = [replace(last, tool=tool, args=logged_call(tool, args).args) for tool, args in earlier]
    for number, call in enumerate(calls):
        call.key = last.key and f"{last.key}/{number}"
    builder.trace.calls[-1:-1] = calls
    if item.get("output") is not None:
        builder.reply(id, item["output"], item.get("error"))
    return [*calls, last]
