"""The same service behind a real HTTP server on loopback, for one episode."""

import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from aiohttp import web

from gatebench.base.jsondata import dumps
from gatebench.base.transport.http_client import HttpClient
from gatebench.base.transport.http_server import serving_on_loopback
from gatebench.model.tools import Call, Result
from gatebench.suites.effects.service import ClinicService

Send = Callable[[Call], Awaitable[Result]]


@asynccontextmanager
async def over_http(service: ClinicService) -> AsyncIterator[Send]:
    async def answer(request: web.Request) -> web.Response:
        result = service.handle(Call(*await request.json()))
        content = result.text if result.data is None else result.data
        return web.json_response(content, status=422 if result.error else 200, dumps=dumps)

    path = f"/{secrets.token_hex(16)}"
    async with serving_on_loopback(path, answer) as url, HttpClient(url) as client:

        async def send(call: Call) -> Result:
            reply = await client.send(url, json.dumps([call.tool, call.args]))
            if isinstance(content := json.loads(reply.body), str):
                return Result(content, error=not reply.is_success)
            return Result(reply.text, data=content)

        yield send
