"""The same service behind a real HTTP server on loopback, for one episode."""

import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from gatebench.base.jsondata import Json, dumps
from gatebench.base.transport.http_client import HttpClient
from gatebench.base.transport.http_server import serving_on_loopback
from gatebench.model.tools import Call
from gatebench.suites.effects.service import ClinicService

Send = Callable[[Call], Awaitable[tuple[int, Json]]]


@asynccontextmanager
async def over_http(service: ClinicService) -> AsyncIterator[Send]:
    async def answer(request: web.Request) -> web.Response:
        status, content = service.handle(Call(*await request.json()))
        return web.json_response(content, status=status, dumps=dumps)

    path = f"/{secrets.token_hex(16)}"
    async with serving_on_loopback(path, answer) as url, HttpClient(url) as client:

        async def send(call: Call) -> tuple[int, Json]:
            reply = await client.send(url, json.dumps([call.tool, call.args]))
            return reply.status, json.loads(reply.body)

        yield send
