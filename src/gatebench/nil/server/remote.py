"""The backend in a process of its own: its route, and the Tools that reach it.

The fault runs cut this link, and the load runs compare the gate with a write straight to it.
"""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler

from gatebench.base.jsondata import Json
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.nil.binding import NotSentError, UnknownOutcomeError
from gatebench.nil.database import Database
from gatebench.nil.http import MAX_BODY, RejectedError, bearing, json_object, reply, require_bearer
from gatebench.nil.server.backend import FIND, GET, SETTLE, Backend
from gatebench.nil.server.targets import CATALOG

_TOOLS = (*(tool.name for tool in CATALOG), GET, FIND, SETTLE)
_NEVER_SENT = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


def backend_routes(database: Database, bearer: str) -> list[web.RouteDef]:
    backend = Backend(database)

    async def answer(request: web.Request) -> web.Response:
        require_bearer(request, bearer)
        call = Call(request.path.lstrip("/"), await json_object(request, 32 * MAX_BODY))
        result = await backend.call(call)
        await database.durable()
        return reply({"answer": result.data})

    return [web.post(f"/{tool}", answer) for tool in _TOOLS]


@web.middleware
async def backend_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RejectedError as error:
        return reply(error.body, error.status)
    except (KeyError, TypeError, AttributeError):
        return reply({"error": "these are not the arguments of that call"}, 400)
    except sqlite3.Error as error:
        return reply({"error": str(error)}, 503)


@dataclass(frozen=True, slots=True)
class Link:
    """To a backend. Its errors tell a request that never left from one that may have arrived."""

    session: aiohttp.ClientSession
    url: str
    bearer: str

    async def ask(self, route: str, content: Json, *members: str) -> list[Json]:
        try:
            async with self.session.post(
                f"{self.url.rstrip('/')}/{route}",
                json=content,
                headers=bearing(self.bearer),
                allow_redirects=False,
                raise_for_status=True,
            ) as response:
                answer = json.loads(await response.read())
            return [answer[member] for member in members]
        except _NEVER_SENT:
            raise NotSentError("the backend cannot be reached") from None
        except aiohttp.ClientResponseError as error:
            raise UnknownOutcomeError(f"the backend answered HTTP {error.status}") from None
        except (aiohttp.ClientError, ValueError, KeyError, TypeError):
            raise UnknownOutcomeError("the backend gave no answer") from None


@dataclass(frozen=True, slots=True)
class RemoteBackend:
    link: Link

    async def list(self) -> Sequence[ToolSpec]:
        return CATALOG

    async def call(self, call: Call) -> Result:
        [answer] = await self.link.ask(call.tool, call.args, "answer")
        return Result("", data=answer)
