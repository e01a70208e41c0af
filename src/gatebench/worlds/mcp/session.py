"""A session with one server. Whatever goes wrong with it is an error with its last words."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import IO, Any, TypeVar

import httpx2
import mcp_types as types
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import ValidationError

from gatebench.inputs.variables import expanded_url
from gatebench.model.errors import GatebenchError, describe
from gatebench.model.jsondata import Json, digest, dumps, plain
from gatebench.model.redaction import redact
from gatebench.model.text import clip
from gatebench.model.tools import Result, ToolSpec
from gatebench.transport.loops import in_own_task
from gatebench.transport.mcp_client import is_an_answer, text_in
from gatebench.transport.web import is_loopback
from gatebench.worlds.mcp.servers import McpServer
from gatebench.worlds.mcp.workspace import Workspace

T = TypeVar("T")

_MOST_PAGES = 100
_LAST_BYTES, _LAST_LINES = 4096, 3


@dataclass(slots=True)
class ServerSession:
    server: McpServer
    workspace: Workspace
    log: IO[bytes]
    client: Client = field(init=False)
    # The first line on its standard output that was no message.
    stray: str | None = None

    async def tools(self) -> list[ToolSpec]:
        found, cursor = list[ToolSpec](), None
        for _ in range(_MOST_PAGES):
            listing = self.client.list_tools(cursor=cursor, cache_mode="bypass")
            try:
                page = await self._answer(listing, "listing its tools")
            except MCPError as error:
                raise self.failure(f"lists no tools: {error.message}") from None
            found += map(self._spec, page.tools)
            if not (cursor := page.next_cursor):
                return found
        raise self.failure(f"lists its tools on more than {_MOST_PAGES} pages")

    async def call(self, tool: str, args: Json) -> Result:
        sent = self.client.call_tool(tool, self.workspace.inward(args))
        try:
            reply = await self._answer(sent, f"the call of {tool}")
        except MCPError as error:
            return Result(self.workspace.as_seen(plain(error.message)), error=True)
        data = self.workspace.outward(plain(reply.structured_content))
        text = self.workspace.as_seen(plain("\n".join(map(_as_text, reply.content))))
        return Result(text or ("" if data is None else dumps(data)), bool(reply.is_error), data)

    def require_clean_output(self) -> None:
        if self.stray is not None:
            raise self.failure("must print to standard error instead")

    async def hear(self, message: object) -> None:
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
        return GatebenchError(f"the server {self.server.name} {self._shown(what)}{said}")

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
            raise self.failure(f"broke off during {during} ({error.message})") from None
        except Exception as error:
            raise self.failure(f"failed during {during} ({describe(error)})") from None

    def late(self, during: str) -> GatebenchError:
        limit = f"{self.server.timeout:g} s, its `timeout`"
        return self.failure(f"gave no answer within {limit}, during {during}")

    def _spec(self, tool: types.Tool) -> ToolSpec:
        about, schema, returns = self.workspace.outward(
            plain([tool.description or "", tool.input_schema, tool.output_schema or {}])
        )
        read_only = bool(tool.annotations and tool.annotations.read_only_hint)
        return ToolSpec(tool.name, about, schema, read_only, returns=returns)


def _as_text(block: types.ContentBlock) -> str:
    if isinstance(block, types.ResourceLink):
        return f"[{block.name}: {block.uri}]"
    if (text := text_in(block)) is not None:
        return text
    return f"[{block.type}, {digest(getattr(block, 'data', '') or block.type)[:19]}]"


@asynccontextmanager
async def connected(server: McpServer, workspace: Workspace) -> AsyncIterator[ServerSession]:
    async with AsyncExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        session = ServerSession(server, workspace, log)
        transport = _over_http(server, workspace) if server.url else _on_stdio(session)
        session.client = Client(
            transport, mode="legacy", message_handler=session.hear, validate_tool_results=False
        )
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
