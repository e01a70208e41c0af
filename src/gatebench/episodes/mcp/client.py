"""What an MCP client makes of a server's answers."""

import logging
import re
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import Client, MCPError
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError, SessionNotFoundError

from gatebench.base.jsondata import Json, plain

# The SDK logs a traceback for each failure that we report in a line of our own.
logging.getLogger("mcp").addHandler(logging.NullHandler())

_AS_SENT = "gatebench/as-sent"
_LOST = (ConnectionClosedError, RequestTimeoutError, SessionNotFoundError)
# What the SDK itself makes of a broken HTTP exchange. Only the words tell it from a server's own.
_NO_HTTP_ANSWER = re.compile(
    r"Server returned an error response|Session terminated|Not Found"
    r"|(?:Unexpected content type:|Failed to parse (?:SSE message|JSON response):|SSE stream"
    r"|Redirect to |server answered a request with 202).*",
    re.DOTALL,
)


def is_an_answer(error: MCPError, over_http: bool) -> bool:
    """False if the server never sent it."""
    made_by_the_sdk = over_http and _NO_HTTP_ANSWER.fullmatch(error.message)
    return not (made_by_the_sdk or isinstance(error, _LOST))


def client_for(transport: Any, **callbacks: Any) -> Client:
    """A client for `list_page` and `call_tool`."""
    # Proxies that pass bytes through answer in the older style, which a newer session refuses.
    return Client(
        transport, mode="legacy", validate_tool_results=False, middleware=[_keep], **callbacks
    )


async def list_page(client: Client, cursor: str | None) -> tuple[list[Json], str | None]:
    """The entries of one page of tools as they were sent, and the next page's cursor."""
    page = await client.list_tools(cursor=cursor, cache_mode="bypass")
    return (page.meta or {})[_AS_SENT], page.next_cursor


async def call_tool(client: Client, name: str, args: Json) -> dict[str, Json]:
    """The result as it was sent. Its `content` is there, and is well formed."""
    reply = await client.call_tool(name, args)
    sent = {k: v for k, v in plain((reply.meta or {})[_AS_SENT]).items() if v is not None}
    blocks = zip(sent.get("content") or (), reply.content, strict=True)
    sent["content"] = [{**block, "type": read.type} for block, read in blocks]
    return sent | ({"isError": reply.is_error} if "isError" in sent else {})


async def _keep(message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
    """Carry answers past the SDK, which drops unknown members and fails a list for one tool."""
    sent = await call_next(message)
    if message.method == "tools/list":
        # Go writes null for an empty list.
        if isinstance(tools := sent.get("tools", False), list | None):
            return {**sent, "tools": [], "_meta": {_AS_SENT: tools or []}}
    elif message.method == "tools/call" and sent.keys() & {"content", "structuredContent"}:
        checked = {"content": sent.get("content") or [], "isError": sent.get("isError") or False}
        return {**checked, "_meta": {_AS_SENT: sent}}
    return sent
