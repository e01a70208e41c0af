"""An entry of an MCP server's list of tools, read as a ToolSpec and written from one."""

from collections.abc import Iterable
from dataclasses import replace

from gatebench.base.jsondata import Json, plain
from gatebench.base.schemas import mended
from gatebench.base.text import excerpt
from gatebench.model.tools import ToolSpec

# The members that MCP defines, beside the name and the schemas.
_KINDS = {
    **dict.fromkeys(("title", "description"), str),
    **dict.fromkeys(("annotations", "execution", "_meta"), dict),
    "icons": list,
}


def read_tool(entry: Json) -> ToolSpec:
    """Parts that break the specification are left out. ValueError if no tool remains."""
    if not (isinstance(entry, dict) and isinstance(entry.get("name"), str) and entry["name"]):
        raise ValueError(f"a tool with no name: {excerpt(repr(entry), 120)}")
    try:
        given = plain(entry)
        schema, returns = given.pop("inputSchema", None) or {}, given.pop("outputSchema", None)
        if not isinstance(schema, dict):
            raise ValueError("its inputSchema must be a JSON object")
    except ValueError as error:
        raise ValueError(f"the tool {excerpt(entry['name'], 120)} wrongly: {error}") from None
    rest: Json = {k: each for k, each in given.items() if isinstance(each, _KINDS.get(k, object))}
    returns = mended(returns) if isinstance(returns, dict) else {}
    if returns.get("type") == "object":  # Clients take no other.
        rest["outputSchema"] = returns
    parameters = {**mended(schema), "type": "object"}
    reads = rest.get("annotations", {}).get("readOnlyHint") in (True, "true")
    about = rest.get("description", "")
    return ToolSpec(rest["name"], about, parameters, reads, returns=returns, mcp=rest)


def marked(tool: ToolSpec, read_only: bool) -> ToolSpec:
    """A server's tool, with another word than the server's on whether it only reads."""
    hints = {**tool.mcp.get("annotations", {}), "readOnlyHint": read_only}
    return replace(tool, read_only=read_only, mcp={**tool.mcp, "annotations": hints})


def as_listed(tool: ToolSpec) -> dict[str, Json]:
    """For a client, with the name, description and arguments that the tool has by now."""
    entry = tool.mcp or {"description": "", "annotations": {"readOnlyHint": tool.read_only}}
    about = {"description": tool.description} if tool.description or "description" in entry else {}
    return {**entry, "name": tool.name, **about, "inputSchema": tool.parameters}


def may_change(catalog: Iterable[ToolSpec]) -> bool:
    """Whether these are an MCP server's tools, which may come and go during an episode."""
    return any(tool.mcp for tool in catalog)
