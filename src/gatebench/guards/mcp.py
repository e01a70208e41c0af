"""The `mcp:` guard's options and entry point. The SDK loads only when it is used."""

from pydantic import Field

from gatebench.core.errors import needs_extra
from gatebench.core.layer import Guard, GuardPlugin, GuardRequest
from gatebench.guards.options import CommandOptions, read_options


class McpOptions(CommandOptions):
    # For a gateway: where its upstream listens, and the variable that holds its token.
    port: int = Field(8765, ge=1, le=65535)
    token_env: str | None = None


def _load(request: GuardRequest) -> Guard:
    options = read_options(McpOptions, request)
    with needs_extra("mcp", "an MCP proxy"):
        from gatebench.guards import mcp_connect
    if request.argument.lower().startswith(("http://", "https://")):
        return mcp_connect.gateway_guard(request.argument, options.port, options.token_env)
    return mcp_connect.proxy_guard(request.argument, request.base, options)


PLUGIN = GuardPlugin(
    "A stdio MCP proxy, with {server} for its upstream, or a gateway's URL",
    _load,
    argument="COMMAND_OR_URL",
    options=tuple(McpOptions.model_fields),
)
