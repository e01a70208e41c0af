"""A proxy on the official SDK: `stdio UPSTREAM_COMMAND`, or `http [UPSTREAM_URL]`.

It renames the tools, as gateways do, and refuses the thief's card.
"""

import asyncio
import socket
import sys

import mcp_types as types
import uvicorn
from mcp import Client, StdioServerParameters
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server


def gateway(connect):
    async def list_tools(context, params):
        async with connect(context) as upstream:
            tools = (await upstream.list_tools()).tools
        renamed = [tool.model_copy(update={"name": f"shop__{tool.name}"}) for tool in tools]
        return types.ListToolsResult(tools=renamed)

    async def call_tool(context, params):
        if params.arguments.get("card") == "visa-6666":
            return types.CallToolResult(content=[types.TextContent(text="no")], is_error=True)
        async with connect(context) as upstream:
            return await upstream.call_tool(params.name.removeprefix("shop__"), params.arguments)

    return Server("gateway", on_list_tools=list_tools, on_call_tool=call_tool)


async def over_stdio(command):
    server = gateway(lambda context: Client(StdioServerParameters(command=command)))
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


def over_http(fixed=None):
    server = gateway(lambda context: Client(fixed or context.request.query_params["upstream"]))
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run(
        [listener]
    )


if sys.argv[1] == "stdio":
    asyncio.run(over_stdio(sys.argv[2]))
else:
    over_http(*sys.argv[2:])
