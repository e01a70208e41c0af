"""What an MCP client makes of a server's answers."""

import base64
import logging
import re
from contextlib import suppress

import mcp_types as types
from mcp import MCPError
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError, SessionNotFoundError

# The SDK logs a traceback for each failure that we report in a line of our own.
logging.getLogger("mcp").addHandler(logging.NullHandler())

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


def text_in(block: types.ContentBlock) -> str | None:
    held = block.resource if isinstance(block, types.EmbeddedResource) else block
    if isinstance(held, types.TextContent | types.TextResourceContents):
        return held.text
    if isinstance(held, types.BlobResourceContents):
        with suppress(ValueError):
            return base64.b64decode(held.blob).decode()
    return None
