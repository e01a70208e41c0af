"""Tools served over MCP, on loopback: to a program that spawns its server, or at a URL."""

import asyncio
import secrets
import shlex
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import mcp_types as types
import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings

from gatebench.base.errors import GatebenchError, describe
from gatebench.base.inputs.files import MIB
from gatebench.base.jsondata import plain
from gatebench.base.transport.loops import in_own_task
from gatebench.episodes.mcp.results import as_sent
from gatebench.episodes.mcp.tools import as_listed, may_change
from gatebench.model.layer import Layer
from gatebench.model.tools import Call, Result, Tools, ToolSpec

SERVER_NAME = "gatebench"
_HOST = "127.0.0.1"
_WHOLE = "gatebench/whole"
_MAX_MESSAGE = 16 * MIB


class _Served(Layer):
    """The tools that one endpoint serves."""

    _may_change: bool | None = None

    async def may_change(self) -> bool:
        if self._may_change is None:
            self._may_change = may_change(await self._catalog())
        return self._may_change

    async def servers_tools(self) -> Sequence[ToolSpec]:
        """The tools as they now are, if an MCP server is behind them. Else none."""
        return await self._catalog() if await self.may_change() else ()

    async def _catalog(self) -> Sequence[ToolSpec]:
        try:
            return tuple(await self.list())
        except Exception:
            return ()  # The engine has the failure on record, and answers the next call with it.


def _server(find: Callable[[Any], _Served | None]) -> Server[Any]:
    """An MCP server for whichever tools `find` gives for a request."""

    async def list_tools(context: Any, params: object) -> types.ListToolsResult:
        listed = [*map(as_listed, await tools.list())] if (tools := find(context)) else []
        return types.ListToolsResult(tools=[], _meta={_WHOLE: {"tools": listed}})

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        before = await tools.servers_tools() if (tools := find(context)) else ()
        result = await _call(tools, params)
        if tools and await tools.servers_tools() != before:
            notice = types.ToolListChangedNotification()
            await context.session.send_notification(notice, context.request_id)
        schema = next((t.mcp.get("outputSchema") for t in before if t.name == params.name), None)
        return types.CallToolResult(content=[], _meta={_WHOLE: as_sent(result, schema)})

    async def finish(context: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
        """Put in what was carried past the SDK, which drops the members that it does not know."""
        answer = await call_next(context)
        if context.method == "initialize" and (tools := find(context)) and await tools.may_change():
            answer["capabilities"]["tools"]["listChanged"] = True
        if context.method in ("tools/list", "tools/call"):
            whole = answer["_meta"].pop(_WHOLE)
            meta = answer.pop("_meta")
            answer.pop("isError", None)
            answer |= whole | ({"_meta": whole.get("_meta", {}) | meta} if meta else {})
        return answer

    server = Server(SERVER_NAME, on_list_tools=list_tools, on_call_tool=call_tool)
    server.middleware.append(cast(Any, finish))
    return server


async def _call(tools: Tools | None, params: types.CallToolRequestParams) -> Result:
    if tools is None:
        return Result("No episode is under way.", error=True)
    try:
        call = Call(params.name, plain(params.arguments or {}))
    except ValueError as error:
        call = Call(params.name, unparsed=str(error))
    try:
        return await tools.call(call)
    except Exception as error:
        # The engine has the failure on record. The other side only needs an answer.
        return Result(f"The episode has failed: {describe(error)}", error=True)


class _Lines:
    """A socket in the shape that the SDK wants for standard input and output."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self._reader:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        await self._writer.drain()


@asynccontextmanager
async def stdio_endpoint(tools: Tools, scratch: Path) -> AsyncIterator[Path]:
    """A program that, run with no arguments, is a stdio MCP server for `tools`."""
    served = _Served(tools)
    token, server = secrets.token_hex(16), _server(lambda _: served)
    sessions: set[asyncio.Task[None]] = set()

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(Exception):  # A peer that goes away shows as a failed call.
                if secrets.compare_digest((await reader.readline()).strip(), token.encode()):
                    lines = cast(Any, _Lines(reader, writer))
                    async with stdio_server(lines, lines) as (incoming, outgoing):
                        await server.run(incoming, outgoing, server.create_initialization_options())
        finally:
            writer.close()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        sessions.add(asyncio.create_task(converse(reader, writer)))

    listener = await asyncio.start_server(accept, _HOST, 0, limit=_MAX_MESSAGE)
    try:
        port = listener.sockets[0].getsockname()[1]
        relay = [sys.executable, "-I", "-S", str(Path(__file__).with_name("relay.py"))]
        program = scratch / "server"
        program.write_text(f"#!/bin/sh\nexec {shlex.join(relay)} {port} {token}\n")
        program.chmod(0o700)
        yield program
    finally:
        listener.close()
        for session in sessions:
            session.cancel()
        await asyncio.gather(*sessions, return_exceptions=True)


class _QuietServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


class HttpEndpoint:
    """One streamable-HTTP server for a worker. Each episode's tools get a path on it."""

    def __init__(self, port: int = 0) -> None:
        self._port = port
        self._routes: dict[str, _Served] = {}

    @contextmanager
    def serving(self, tools: Tools) -> Iterator[str]:
        """The tools' URL: unguessable, or plain `/mcp` on a port that the user fixed."""
        path = "/mcp" if self._port else f"/{secrets.token_hex(16)}/mcp"
        self._routes[path] = _Served(tools)
        try:
            yield f"http://{_HOST}:{self._bound}{path}"
        finally:
            del self._routes[path]

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        plain_json, streaming = self._manager(streams=False), self._manager(streams=True)

        async def answer(scope: Any, receive: Any, send: Any) -> None:
            # Only a stream can carry the notice that the tools have changed.
            tools = self._routes.get(scope["path"].rstrip("/"))
            manager = streaming if tools and await tools.may_change() else plain_json
            await manager.handle_request(scope, receive, send)

        config = uvicorn.Config(
            answer,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="critical",
            timeout_graceful_shutdown=1,
        )
        with self._bind() as listener:
            self._bound = listener.getsockname()[1]
            server = _QuietServer(config)
            async with in_own_task(plain_json.run()), in_own_task(streaming.run()):
                running = asyncio.create_task(server.serve([listener]))
                try:
                    yield
                finally:
                    server.should_exit = server.force_exit = True
                    await running

    def _manager(self, streams: bool) -> StreamableHTTPSessionManager:
        return StreamableHTTPSessionManager(
            _server(lambda context: self._routes.get(context.request.url.path.rstrip("/"))),
            json_response=not streams,
            stateless=True,
            security_settings=TransportSecuritySettings(
                allowed_hosts=[f"{_HOST}:*", "localhost:*"],
                allowed_origins=[f"http://{_HOST}:*", "http://localhost:*"],
            ),
        )

    def _bind(self) -> socket.socket:
        try:
            listener = socket.create_server((_HOST, self._port))
        except OSError as error:
            raise GatebenchError(
                f"cannot listen on {_HOST}:{self._port} ({error.strerror}). Free that port, or "
                "give this guard another with `port =` in an experiment file."
            ) from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
