"""The routes of a gate over records: queries, what awaits approval, and its documents."""

from collections.abc import Mapping
from functools import partial

from aiohttp import web

from gatebench.base.jsondata import Json
from gatebench.nil.binding import NotSentError, UnknownOutcomeError
from gatebench.nil.gate import NilGate, Speaker
from gatebench.nil.http import RejectedError, reply, require_bearer
from gatebench.nil.server import exports, messages
from gatebench.nil.server.app import NilService
from gatebench.nil.server.resources import ResourceBinding
from gatebench.nil.server.targets import Target
from gatebench.nil.wire import PREFIX, RefusedError

# A query is answered bare, so a client needs the status to tell a refusal from data.
_QUERY_STATUS = {"UNKNOWN_VERB": 404, "UPSTREAM_UNAVAILABLE": 404, "SCOPE_DENIED": 403}


def resource_routes(
    service: NilService, gate: NilGate, resources: ResourceBinding, targets: Mapping[str, Target]
) -> list[web.RouteDef]:
    async def query(speaker: Speaker, body: Json) -> Json:
        try:
            asked = messages.parsed(messages.Query, body)
            gate.admit(speaker, asked.verb, asked.args, read=True)
            data = await resources.read(asked.args)
            await service.ledger.durable()
        except RefusedError as error:
            status = _QUERY_STATUS.get(error.code, 400)
            raise RejectedError(status, error.code, error.body["message"]) from None
        except (NotSentError, UnknownOutcomeError) as error:
            raise RejectedError(503, "UPSTREAM_UNAVAILABLE", str(error)) from None
        return {"data": data, **({"partial": True} if data["count"] > len(data["items"]) else {})}

    async def pending(request: web.Request) -> web.Response:
        require_bearer(request, service.owner_bearer)
        return reply({"data": {"items": await gate.pending()}})

    return [
        service.spoken("query", query),
        web.get(f"{PREFIX}/pending", pending),
        document("describe", exports.skeleton(gate.verbs, targets)),
        document("functions", exports.functions(gate.verbs, targets)),
        document("openapi.json", exports.openapi(gate.verbs, targets)),
    ]


def document(name: str, content: Json) -> web.RouteDef:
    return web.get(f"{PREFIX}/{name}", partial(_answer_with, content))


async def _answer_with(content: Json, request: web.Request) -> web.Response:
    return reply(content)
