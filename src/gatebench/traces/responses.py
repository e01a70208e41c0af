"""The items of OpenAI's Responses API, which Codex's rollouts hold too."""

from gatebench.model.jsondata import Json
from gatebench.model.logs import LoggedCall
from gatebench.traces.building import TraceBuilder, free_form, members

_NOT_ARGUMENTS = {"type", "id", "call_id", "status", "result", "results", "outputs", "metadata"}


def is_item(item: Json) -> bool:
    """A call or a result, and so no message."""
    kind = str(members(item).get("type"))
    return kind.endswith(("_call", "_output")) or kind == "tool_result"


def add_item(builder: TraceBuilder, item: dict[str, Json]) -> LoggedCall | None:
    """The call, if it is one. A result is joined to its call by `call_id`, not by `id`."""
    kind, id = item["type"], item.get("call_id")
    if not kind.endswith("_call"):
        builder.reply(id, item.get("output", item.get("result", item.get("tools"))))
        return None
    function = members(item.get("function"))
    name = item.get("name") or function.get("name")
    given = item.get("arguments", function.get("arguments"))
    if kind == "custom_tool_call":
        given = free_form(item.get("input"))
    elif name is None and kind not in ("function_call", "tool_call"):
        # One of the provider's own tools, such as `web_search_call`.
        name = kind.removesuffix("_call")
        rest = {key: value for key, value in item.items() if key not in _NOT_ARGUMENTS}
        given = given or item.get("action") or rest or None
    call = builder.call(name, given, id)
    if item.get("output") is not None:
        builder.reply(id, item["output"], item.get("error"))
    return call
