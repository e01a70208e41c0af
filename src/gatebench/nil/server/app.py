"""The routes: from HTTP to the gate and back."""

import re
import sqlite3
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gatebench.model.jsondata import Json
from gatebench.nil.binding import NotSentError, UnknownOutcomeError
from gatebench.nil.gate import NilGate, Speaker
from gatebench.nil.ledger import Ledger
from gatebench.nil.server import exports, messages
from gatebench.nil.server.messages import parsed
from gatebench.nil.server.requests import RejectedError, json_object, reply, require_bearer
from gatebench.nil.server.resources import ResourceBinding
from gatebench.nil.server.targets import Target
from gatebench.nil.wire import PREFIX, RefusedError, envelope

_NOBODY = Speaker("", "")
_PROPOSAL_ID = re.compile(r"[A-Za-z0-9_-]{8,128}")
# A query is answered bare, so a client needs the status to tell a refusal from data.
_QUERY_STATUS = {"UNKNOWN_VERB": 404, "UPSTREAM_UNAVAILABLE": 404, "SCOPE_DENIED": 403}

Handler = Callable[[Speaker, Json], Awaitable[Json]]


@dataclass(frozen=True, slots=True)
class NilService:
    gate: NilGate
    ledger: Ledger
    resources: ResourceBinding
    targets: Mapping[str, Target]
    bearer: str
    owner_bearer: str

    def app(self) -> Starlette:
        verbs = self.gate.verbs
        spoken = {
            "propose": self._propose,
            "commit": self._commit,
            "query": self._query,
            "rollback": self._rollback,
        }
        documents = {
            "describe": exports.skeleton(verbs, self.targets),
            "functions": exports.functions(verbs, self.targets),
            "openapi.json": exports.openapi(verbs, self.targets),
        }
        routes = [
            *(
                Route(f"{PREFIX}/{name}", partial(self._speak, name, handler), methods=["POST"])
                for name, handler in spoken.items()
            ),
            Route(f"{PREFIX}/status/{{id}}", self._status),
            Route(f"{PREFIX}/decide", self._decide, methods=["POST"]),
            Route(f"{PREFIX}/pending", self._pending),
            *(
                Route(f"{PREFIX}/{name}", partial(_document, doc))
                for name, doc in documents.items()
            ),
        ]
        handlers: Json = {RefusedError: _refused, sqlite3.Error: _ledger_failed}
        return Starlette(routes=routes, exception_handlers=handlers)

    async def _speak(self, name: str, handler: Handler, request: Request) -> Response:
        require_bearer(request, self.bearer)
        message = parsed(messages.Envelope, await json_object(request))
        request.state.speaker = speaker = Speaker(message.grant, message.workspace)
        if message.performative not in (None, name.upper()):
            raise RefusedError("UNKNOWN_PERFORMATIVE", f"this route takes {name.upper()}")
        return reply(await handler(speaker, message.body))

    async def _propose(self, speaker: Speaker, body: Json) -> Json:
        asked = parsed(messages.Propose, body)
        return _say("PROPOSAL", speaker, await self.gate.propose(speaker, asked.verb, asked.args))

    async def _commit(self, speaker: Speaker, body: Json) -> Json:
        asked = parsed(messages.Commit, body)
        status = await self.gate.commit(speaker, asked.proposal, asked.idempotency_key)
        return _say("STATUS", speaker, status)

    async def _rollback(self, speaker: Speaker, body: Json) -> Json:
        asked = parsed(messages.Rollback, body)
        undo = await self.gate.rollback(speaker, asked.compensation_token, asked.idempotency_key)
        return _say("PROPOSAL", speaker, undo)

    async def _query(self, speaker: Speaker, body: Json) -> Json:
        try:
            asked = parsed(messages.Query, body)
            self.gate.admit(speaker, asked.verb, asked.args, read=True)
            data = await self.resources.read(asked.args)
            await self.ledger.durable()
        except RefusedError as error:
            status = _QUERY_STATUS.get(error.code, 400)
            raise RejectedError(status, error.code, error.body["message"]) from None
        except (NotSentError, UnknownOutcomeError) as error:
            raise RejectedError(503, "UPSTREAM_UNAVAILABLE", str(error)) from None
        return {"data": data, **({"partial": True} if data["count"] > len(data["items"]) else {})}

    async def _status(self, request: Request) -> Response:
        require_bearer(request, self.bearer)
        if not _PROPOSAL_ID.fullmatch(id := request.path_params["id"]):
            raise RejectedError(404, "MALFORMED", "that is not the id of a proposal")
        return reply(_say("STATUS", _NOBODY, await self.gate.status(id)))

    async def _decide(self, request: Request) -> Response:
        require_bearer(request, self.owner_bearer)
        decision = parsed(messages.Decide, await json_object(request))
        status = await self.gate.decide(decision.model_dump(exclude_none=True))
        return reply(_say("STATUS", _NOBODY, status))

    async def _pending(self, request: Request) -> Response:
        require_bearer(request, self.owner_bearer)
        return reply({"data": {"items": await self.gate.pending()}})


def _say(performative: str, speaker: Speaker, body: Json) -> Json:
    return envelope(performative, speaker.grant, speaker.workspace, body)


async def _document(content: Json, request: Request) -> Response:
    return reply(content)


async def _refused(request: Request, error: RefusedError) -> Response:
    speaker = getattr(request.state, "speaker", _NOBODY)
    status = error.status if isinstance(error, RejectedError) else 200
    return reply(_say("PROPOSAL", speaker, error.body), status)


async def _ledger_failed(request: Request, error: Exception) -> Response:
    """Not a refusal, which would promise that nothing happened. The same key finds out."""
    return reply({"error": f"the ledger cannot be written ({error}); send this again later"}, 503)
