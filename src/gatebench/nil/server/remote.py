"""The backend in a process of its own: its route, and the Tools that reach it.

The fault runs cut this link, and the load runs compare the gate with a write straight to it.
"""

import asyncio
import sqlite3
from collections.abc import Sequence

import httpx
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gatebench.model.jsondata import Json
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.nil.binding import NotSentError, UnknownOutcomeError
from gatebench.nil.database import Database
from gatebench.nil.server.backend import FIND, GET, SETTLE, Backend
from gatebench.nil.server.requests import (
    MAX_BODY,
    RejectedError,
    json_object,
    reply,
    require_bearer,
)
from gatebench.nil.server.targets import CATALOG

_AT_ONCE = 4
_TOOLS = (*(tool.name for tool in CATALOG), GET, FIND, SETTLE)


def backend_app(database: Database, bearer: str) -> Starlette:
    backend = Backend(database)

    async def answer(request: Request) -> Response:
        try:
            require_bearer(request, bearer)
            call = Call(request.url.path.lstrip("/"), await json_object(request, 32 * MAX_BODY))
            result = await backend.call(call)
            await database.durable()
            return reply({"answer": result.data})
        except RejectedError as error:
            return reply(error.body, error.status)
        except (KeyError, TypeError, AttributeError):
            return reply({"error": "these are not the arguments of that call"}, 400)
        except sqlite3.Error as error:
            return reply({"error": str(error)}, 503)

    return Starlette(routes=[Route(f"/{tool}", answer, methods=["POST"]) for tool in _TOOLS])


class RemoteBackend:
    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client
        # httpx's own queue costs more with each waiter, and collapses under overload.
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def list(self) -> Sequence[ToolSpec]:
        return CATALOG

    async def call(self, call: Call) -> Result:
        try:
            async with asyncio.timeout(self._client.timeout.pool):
                await self._turns.acquire()
        except TimeoutError:
            raise NotSentError("the backend is not keeping up") from None
        try:
            return await self._send(call)
        finally:
            self._turns.release()

    async def _send(self, call: Call) -> Result:
        try:
            response = await self._client.post(f"/{call.tool}", json=call.args)
            answer: Json = response.raise_for_status().json()["answer"]
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise NotSentError("the backend cannot be reached") from None
        except (httpx.HTTPError, ValueError, KeyError):
            raise UnknownOutcomeError("the backend gave no answer") from None
        return Result("", data=answer)
