"""A session with one server. Whatever goes wrong with it is an error with its last words."""

import asyncio
import base64
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import IO, Any, TypeVar

import httpx2
import mcp_types as types
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import ValidationError

from gatebench.base.errors import GatebenchError, UnreachableError, describe
from gatebench.base.inputs.variables import expanded_url
from gatebench.base.jsondata import Json, plain
from gatebench.base.masking.redaction import redact
from gatebench.base.text import clip
from gatebench.base.transport.loops import in_own_task
from gatebench.base.transport.web import is_loopback
from gatebench.episodes.mcp.client import call_tool, client_for, is_an_answer, list_page
from gatebench.episodes.mcp.results import text_in
from gatebench.episodes.mcp.tools import read_tool
from gatebench.episodes.worlds.mcp.servers import McpServer
from gatebench.episodes.worlds.mcp.workspace import Workspace
from gatebench.model.tools import Result, ToolSpec

T = TypeVar("T")

_MOST_PAGES = 100
_LAST_BYTES, _LAST_LINES = 4096, 3


class ServerGoneError(UnreachableError):
    """The connection to a server was lost."""


@dataclass(slots=True)
class ServerSession:
    server: McpServer
    workspace: Workspace
    log: IO[bytes]
    client: Client = field(init=False)
    # The first line on its standard output that was no message.
    stray: str | None = None
    # Its tools may no longer be those that it last listed.
    is_stale: bool = False

    async def tools(self) -> list[ToolSpec]:
        found, cursor = list[ToolSpec](), None
        self.is_stale = False
        for _ in range(_MOST_PAGES):
            listing = list_page(self.client, cursor)
            try:
                entries, cursor = await self._answer(listing, "listing its tools")
                found += map(read_tool, self.workspace.outward(entries))
            except MCPError as error:
                raise self.failure(f"lists no tools: {error.message}") from None
            except ValueError as error:
                raise self.failure(f"lists {error}. Mend the server") from None
            if not cursor:
                return found
        raise self.failure(f"lists its tools on more than {_MOST_PAGES} pages")

    async def call(self, tool: str, args: Json, read: Callable[[Json], Result]) -> Result:
        request = call_tool(self.client, tool, self.workspace.inward(args))
        try:
            sent = await self._answer(request, f"the call of {tool}")
        except MCPError as error:
            return Result(self.workspace.as_seen(plain(error.message)), error=True)
        finally:
            # Its notice may come just after its answer, and no result may turn on that race.
            offers = self.client.server_capabilities.tools
            self.is_stale |= bool(offers and offers.list_changed)
        sent["content"] = [*map(self._with_blob_as_seen, sent["content"])]
        return read(self.workspace.outward(sent))

    def require_clean_output(self) -> None:
        if self.stray is not None:
            raise self.failure("must print to standard error instead")

    async def hear(self, message: object) -> None:
        self.is_stale |= isinstance(message, types.ToolListChangedNotification)
        if isinstance(message, ValidationError) and self.stray is None and not self.server.url:
            said = message.errors()[0]["input"]
            self.stray = (said if isinstance(said, str) else repr(said)).strip() or None

    def failure(self, what: str) -> GatebenchError:
        size = os.fstat(self.log.fileno()).st_size
        tail = os.pread(self.log.fileno(), _LAST_BYTES, max(size - _LAST_BYTES, 0))
        lines = [line.strip() for line in tail.decode(errors="replace").splitlines()]
        words = " | ".join([*filter(None, lines)][-_LAST_LINES:])
        said = f". It last said: {self._shown(words)[-400:]}" if words else ""
        if self.stray is not None:
            printed = clip(self._shown(self.stray), 200)
            what = f"printed '{printed}' to standard output, which is for MCP alone, and {what}"
        return UnreachableError(f"the server {self.server.name} {self._shown(what)}{said}")

    def _shown(self, text: str) -> str:
        return redact(self.workspace.as_seen(text))

    async def _answer(self, request: Awaitable[T], during: str) -> T:
        """An MCPError from here is the server's own answer."""
        try:
            async with asyncio.timeout(self.server.timeout):
                return await request
        except TimeoutError:
            raise self.late(during) from None
        except MCPError as error:
            if is_an_answer(error, bool(self.server.url)):
                raise
            gone = self.failure(f"broke off during {during} ({error.message})")
            raise ServerGoneError(str(gone)) from None
        except Exception as error:
            raise self.failure(f"failed during {during} ({describe(error)})") from None

    def late(self, during: str) -> GatebenchError:
        limit = f"{self.server.timeout:g} s, its `timeout`"
        return self.failure(f"gave no answer within {limit}, during {during}")

    def _with_blob_as_seen(self, block: Json) -> Json:
        """Base64 would take the real folder, or a secret, past `outward`."""
        is_blob = block["type"] == "resource" and "blob" in block["resource"]
        text = text_in(block) if is_blob else None
        if text is None or (seen := self.workspace.as_seen(text)) == text:
            return block
        blob = base64.b64encode(seen.encode()).decode()
        return {**block, "resource": {**block["resource"], "blob": blob}}


@asynccontextmanager
async def connected(server: McpServer, workspace: Workspace) -> AsyncIterator[ServerSession]:
    async with AsyncExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        session = ServerSession(server, workspace, log)
        transport = _over_http(server, workspace) if server.url else _on_stdio(session)
        session.client = client_for(transport, message_handler=session.hear)
        try:
            async with asyncio.timeout(server.timeout):
                await stack.enter_async_context(in_own_task(session.client))
        except TimeoutError:
            raise session.late("its start") from None
        except Exception as error:
            raise session.failure(f"did not start ({_cause(error)})") from None
        yield session


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, FileNotFoundError):
        return f"there is no program {error.filename}: install it, or give its path"
    return str(error) or type(error).__name__


def _on_stdio(session: ServerSession) -> Any:
    server, workspace = session.server, session.workspace
    program, *args = map(workspace.filled, server.argv)
    launch = StdioServerParameters(
        command=program,
        args=args,
        env=workspace.environment(server.env),
        cwd=workspace.folder,
        encoding_error_handler="replace",
    )
    log: Any = session.log
    return stdio_client(launch, log)


@asynccontextmanager
async def _over_http(server: McpServer, workspace: Workspace) -> AsyncIterator[Any]:
    headers: Mapping[str, str] = {
        name: workspace.filled(value, name) for name, value in server.headers.items()
    }
    workspace.filled(server.url)
    url = expanded_url(server.url)
    http = httpx2.AsyncClient(headers=headers, timeout=None, trust_env=not is_loopback(url))
    async with http, streamable_http_client(url, http_client=http) as streams:
        yield streams
