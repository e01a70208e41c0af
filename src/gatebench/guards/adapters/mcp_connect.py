"""Connecting to an MCP proxy for one episode: spawned on stdio, or a gateway at a URL."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from gatebench.base.errors import GatebenchError, UnreachableError, describe
from gatebench.base.transport.command import Command
from gatebench.base.transport.loops import in_own_task
from gatebench.base.transport.process import last_words
from gatebench.base.transport.scratch import scratch_folder
from gatebench.base.transport.web import bearer_header, is_loopback, require_url
from gatebench.episodes.gate import CommandOptions
from gatebench.episodes.mcp.client import client_for
from gatebench.episodes.mcp.server import HttpEndpoint, stdio_endpoint
from gatebench.guards.adapters.mcp_layer import ProxyLayer
from gatebench.guards.adapters.mcp_names import UnmatchedToolError
from gatebench.model.doubts import NOT_MODELLED, Doubt
from gatebench.model.layer import Guard, Layer, Mount
from gatebench.model.tools import IdleTools, ToolSpec

SERVER = "{server}"

Connect = Callable[[ProxyLayer], AbstractAsyncContextManager[Client]]


@asynccontextmanager
async def _client(layer: ProxyLayer, transport: Any, over_http: bool) -> AsyncIterator[Client]:
    client = client_for(transport, elicitation_callback=layer.elicit, message_handler=layer.hear)
    async with in_own_task(client):
        layer.connect(client, over_http)
        await layer.list()
        yield client


def _guard(connect: Connect, names: Mapping[str, str], cure: str, **traits: Any) -> Guard:
    @asynccontextmanager
    async def attach(mount: Mount) -> AsyncIterator[Layer]:
        layer = ProxyLayer(mount.inner, mount.scene, names)
        async with connect(layer):
            yield layer

    async def probe(catalog: Sequence[ToolSpec]) -> dict[str, str | Doubt]:
        upstream = IdleTools(catalog)
        layer = ProxyLayer(upstream, None, names)
        try:
            async with connect(layer) as client:
                protocol, offered = client.protocol_version, await layer.list()
        except UnmatchedToolError:
            raise
        except Exception as error:
            raise UnreachableError(f"no MCP session: {describe(error)}. {cure}") from None
        # The layer and the endpoint list once each. A proxy that hides every tool has asked too.
        if not offered and upstream.listings < 3:
            raise GatebenchError(f"it offers none of the suite's tools. {cure}")
        facts: dict[str, str | Doubt] = {"mcp_protocol": protocol}
        known = {*names, *(tool.name for tool in offered)}
        if layer.added and (hidden := [tool.name for tool in catalog if tool.name not in known]):
            facts["renamed"] = Doubt(
                NOT_MODELLED,
                f"The proxy lists {layer.added[0]}, which is not the suite's, and leaves out "
                f"{hidden[0]}, whose calls count as refused.",
                "If it renamed that tool, set `tools`.",
            )
        return facts

    return Guard(attach, probe=probe, opaque=True, **traits)


def proxy_guard(text: str, base: Path, options: CommandOptions, names: Mapping[str, str]) -> Guard:
    command = Command(text, base, options.env, options.files)
    if not command.mentions(SERVER):
        raise GatebenchError(
            f"it has no {SERVER}. Put that where the proxy takes its upstream server's command."
        )

    @asynccontextmanager
    async def connect(layer: ProxyLayer) -> AsyncIterator[Client]:
        with scratch_folder() as scratch, (scratch / "stderr").open("w") as log:
            async with stdio_endpoint(layer.upstream, scratch) as server:
                launch = command.afresh(scratch, {SERVER: str(server)})
                program = StdioServerParameters(
                    command=launch.argv[0], args=launch.argv[1:], env=launch.env, cwd=launch.cwd
                )
                layer.last_words = lambda: _last_words(scratch / "stderr")
                try:
                    async with _client(layer, stdio_client(program, log), False) as client:
                        yield client
                except UnmatchedToolError:
                    raise
                except Exception as error:
                    raise GatebenchError(f"{describe(error)}{layer.last_words()}") from None
        command.require_unchanged()

    def noop_baseline() -> Guard:
        return proxy_guard(f"env {SERVER}", base, CommandOptions(), {})

    cure = "Check that the command starts a stdio MCP proxy."
    return _guard(
        connect, names, cure, digest=command.digest(), foreign=True, noop_baseline=noop_baseline
    )


def _last_words(log: Path) -> str:
    said = last_words(log.read_text(errors="replace"))
    return f"; it last said: {said}" if said else ""


def gateway_guard(url: str, port: int, token_env: str | None, names: Mapping[str, str]) -> Guard:
    """Make a guard of a gateway. `{server}` in its URL tells it each episode's upstream."""
    if url != SERVER:
        require_url(url, "what follows mcp:")
    fixed = SERVER not in url
    endpoint = HttpEndpoint(port if fixed else 0)
    http = httpx2.AsyncClient(
        headers=bearer_header(token_env),
        timeout=httpx2.Timeout(None, connect=10),
        trust_env=url != SERVER and not is_loopback(url),
    )

    @asynccontextmanager
    async def connect(layer: ProxyLayer) -> AsyncIterator[Client]:
        with endpoint.serving(layer.upstream) as upstream:
            address = upstream if url == SERVER else url.replace(SERVER, quote(upstream, safe=""))
            transport = streamable_http_client(address, http_client=http)
            async with _client(layer, transport, True) as client:
                yield client

    where = f"http://127.0.0.1:{port}/mcp" if fixed else f"the address in {SERVER}"
    return _guard(
        connect,
        names,
        f"Check that the gateway is running, with {where} as its upstream.",
        session=endpoint.listening,
        exclusive=fixed,
        noop_baseline=lambda: gateway_guard(SERVER, port, None, {}),
    )
