"""A backend in another process: our own records, or the tools that a run serves.

The fault runs cut this link, and the load runs compare the gate with a write straight to it.
"""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, fields

from aiohttp import web
from aiohttp.typedefs import Handler

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, dumps
from gatebench.base.transport.http_client import HttpClient, NotConnectedError, bearing
from gatebench.model.tools import Call, IdleTools, Result, Tools, ToolSpec
from gatebench.nil.binding import NotSentError, UnknownOutcomeError
from gatebench.nil.catalog_binding import CatalogBinding
from gatebench.nil.database import Database
from gatebench.nil.gate import NilGate, Terms
from gatebench.nil.http import MAX_BODY, RejectedError, json_object, reply, require_bearer
from gatebench.nil.ledger import Ledger
from gatebench.nil.server.backend import FIND, GET, SETTLE, Backend
from gatebench.nil.server.targets import CATALOG
from gatebench.nil.wire import RefusedError

_TOOLS = (*(tool.name for tool in CATALOG), GET, FIND, SETTLE)
_MAX_ANSWER = 1024 * MAX_BODY

_KEPT = 64
_OF_A_SPEC = {field.name for field in fields(ToolSpec)}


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


@dataclass(frozen=True, slots=True)
class _EpisodeTools:
    link: Link
    workspace: str

    async def list(self) -> Sequence[ToolSpec]:
        [listed] = await self.link.ask("tools", {"workspace": self.workspace}, "tools")
        return [ToolSpec(**{k: v for k, v in each.items() if k in _OF_A_SPEC}) for each in listed]

    async def call(self, call: Call) -> Result:
        asked = {"workspace": self.workspace, "tool": call.tool, "args": call.args}
        return Result(*await self.link.ask("call", asked, "text", "error", "data"))


class EpisodeGates:
    """Keeps a gate for each episode of a run, over the tools that the run serves for it."""

    def __init__(self, link: Link, ledger: Ledger, terms: Terms) -> None:
        self._link, self._ledger, self._terms = link, ledger, terms
        self._gates: dict[str, NilGate] = {}
        self._with_no_tools = self._gate(IdleTools([]), [])

    async def of(self, workspace: str | None) -> NilGate:
        if workspace is None:
            return self._with_no_tools
        if workspace not in self._gates:
            tools = _EpisodeTools(self._link, workspace)
            try:
                gate = self._gate(tools, await tools.list())
            except (NotSentError, UnknownOutcomeError) as error:
                raise RefusedError("UPSTREAM_UNAVAILABLE", str(error)) from None
            # Another request may have made one meanwhile, and the locks are that one's.
            self._gates.setdefault(workspace, gate)
            if len(self._gates) > _KEPT:
                del self._gates[next(iter(self._gates))]
        return self._gates[workspace]

    def _gate(self, tools: Tools, catalog: Sequence[ToolSpec]) -> NilGate:
        return NilGate(catalog, CatalogBinding(tools, catalog), self._ledger, self._terms)
