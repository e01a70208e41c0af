"""The `mcp:` guard's options and entry point. The SDK loads only when it is used."""

from pydantic import Field

from gatebench.base.errors import needs_extra
from gatebench.base.inputs.variables import expanded_url, expanded_where_set
from gatebench.episodes.gate import CommandOptions, read_options
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest


class McpOptions(CommandOptions):
    # For a gateway: where its upstream listens, and the variable that holds its token.
    port: int = Field(8765, ge=1, le=65535)
    token_env: str | None = None
    # By the suite's name for a tool, the proxy's. Empty: the proxy hides it.
    tools: dict[str, str] = Field(default_factory=dict)


def _load(request: GuardRequest) -> Guard:
    options = read_options(McpOptions, request)
    with needs_extra("mcp", "an MCP proxy"):
        from gatebench.guards.adapters import mcp_connect
    if expanded_where_set(request.argument).lower().startswith(("http://", "https://")):
        url = expanded_url(request.argument)
        return mcp_connect.gateway_guard(url, options.port, options.token_env, options.tools)
    return mcp_connect.proxy_guard(request.argument, request.base, options, options.tools)


PLUGIN = GuardPlugin(
    "A stdio MCP proxy, with {server} for its upstream, or a gateway's URL",
    _load,
    argument="COMMAND_OR_URL",
    options=tuple(McpOptions.model_fields),
)
