"""The backend in a process of its own: its route, and the Tools that reach it.

The fault runs cut this link, and the load runs compare the gate with a write straight to it.
"""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from aiohttp import web
from aiohttp.typedefs import Handler

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, dumps
from gatebench.base.transport.http_client import HttpClient, NotConnectedError, bearing
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.nil.binding import NotSentError, UnknownOutcomeError
from gatebench.nil.database import Database
from gatebench.nil.http import MAX_BODY, RejectedError, json_object, reply, require_bearer
from gatebench.nil.server.backend import FIND, GET, SETTLE, Backend
from gatebench.nil.server.targets import CATALOG

_TOOLS = (*(tool.name for tool in CATALOG), GET, FIND, SETTLE)
_MAX_ANSWER = 1024 * MAX_BODY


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
    """Calls a backend. Its errors tell a request that never left from one that may have."""

    client: HttpClient
    bearer: str

    async def ask(self, route: str, content: Json, *members: str) -> list[Json]:
        url = f"{self.client.url.rstrip('/')}/{route}"
        try:
            got = await self.client.send(url, dumps(content), bearing(self.bearer), _MAX_ANSWER)
            if not got.is_success:
                raise UnknownOutcomeError(f"the backend answered HTTP {got.status}")
            answer = json.loads(got.body)
            return [answer[member] for member in members]
        except NotConnectedError:
            raise NotSentError("the backend cannot be reached") from None
        except (GatebenchError, ValueError, KeyError, TypeError):
            raise UnknownOutcomeError("the backend gave no answer") from None


@dataclass(frozen=True, slots=True)
class RemoteBackend:
    link: Link

    async def list(self) -> Sequence[ToolSpec]:
        return CATALOG

    async def call(self, call: Call) -> Result:
        [answer] = await self.link.ask(call.tool, call.args, "answer")
        return Result("", data=answer)
