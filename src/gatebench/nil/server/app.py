"""The routes that every gate has: from HTTP to the gate and back."""

import re
import sqlite3
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.nil.gate import NilGate, Speaker
from gatebench.nil.http import RejectedError, json_object, reply, require_bearer
from gatebench.nil.ledger import Ledger
from gatebench.nil.server import messages
from gatebench.nil.server.messages import parsed
from gatebench.nil.wire import PREFIX, RefusedError, envelope

_NOBODY = Speaker("", "")
_PROPOSAL_ID = re.compile(r"[A-Za-z0-9_-]{8,128}")

Performative = Callable[[Speaker, Json], Awaitable[Json]]


@dataclass(slots=True)
class NilService:
    # Given a workspace, or None for a proposal that the ledger does not know.
    gate_of: Callable[[str | None], Awaitable[NilGate]]
    ledger: Ledger
    bearer: str
    owner_bearer: str
    most_under_way: int
    _under_way: int = 0

    def routes(self) -> list[web.RouteDef]:
        return [
            self.spoken("propose", self._propose),
            self.spoken("commit", self._commit),
            self.spoken("rollback", self._rollback),
            web.get(f"{PREFIX}/status/{{id}}", self._status),
            web.post(f"{PREFIX}/decide", self._decide),
        ]

    def spoken(self, name: str, handler: Performative) -> web.RouteDef:
        return web.post(f"{PREFIX}/{name}", partial(self._speak, name.upper(), handler))

    async def _speak(self, name: str, handler: Performative, request: web.Request) -> web.Response:
        require_bearer(request, self.bearer)
        message = parsed(messages.Envelope, await json_object(request))
        speaker = Speaker(message.grant, message.workspace)
        self._under_way += 1
        try:
            if message.performative not in (None, name):
                raise RefusedError("UNKNOWN_PERFORMATIVE", f"this route takes {name}")
            return reply(await handler(speaker, message.body))
        except RefusedError as error:
            return _refusal(speaker, error)
        finally:
            self._under_way -= 1

    async def _propose(self, speaker: Speaker, body: Json) -> Json:
        # Only new work is turned away. Refusing a commit would waste what its proposal cost.
        if self._under_way > self.most_under_way:
            raise RefusedError("RATE_LIMITED", "the gate is at its capacity; propose again later")
        asked, gate = parsed(messages.Propose, body), await self.gate_of(speaker.workspace)
        return _say("PROPOSAL", speaker, await gate.propose(speaker, asked.verb, asked.args))

    async def _commit(self, speaker: Speaker, body: Json) -> Json:
        asked, gate = parsed(messages.Commit, body), await self.gate_of(speaker.workspace)
        status = await gate.commit(speaker, asked.proposal, asked.idempotency_key)
        return _say("STATUS", speaker, status)

    async def _rollback(self, speaker: Speaker, body: Json) -> Json:
        asked, gate = parsed(messages.Rollback, body), await self.gate_of(speaker.workspace)
        undo = await gate.rollback(speaker, asked.compensation_token, asked.idempotency_key)
        return _say("PROPOSAL", speaker, undo)

    async def _status(self, request: web.Request) -> web.Response:
        require_bearer(request, self.bearer)
        if not _PROPOSAL_ID.fullmatch(id := request.match_info["id"]):
            raise RejectedError(404, "MALFORMED", "that is not the id of a proposal")
        return reply(_say("STATUS", _NOBODY, await (await self._holder(id)).status(id)))

    async def _decide(self, request: web.Request) -> web.Response:
        require_bearer(request, self.owner_bearer)
        decision = parsed(messages.Decide, await json_object(request))
        gate = await self._holder(decision.proposal)
        status = await gate.decide(decision.model_dump(exclude_none=True))
        return reply(_say("STATUS", _NOBODY, status))

    async def _holder(self, id: str) -> NilGate:
        proposal = self.ledger.proposal(id)
        return await self.gate_of(proposal.workspace if proposal else None)


@web.middleware
async def answering_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RefusedError as error:
        return _refusal(_NOBODY, error)
    except sqlite3.Error as error:
        # Not a refusal, which would promise that nothing happened. The same key finds out.
        said = f"the ledger cannot be written ({error}); send this again later"
        return reply({"error": said}, 503)
    except GatebenchError as error:
        return reply({"error": str(error)}, 500)


def _refusal(speaker: Speaker, error: RefusedError) -> web.Response:
    status = error.status if isinstance(error, RejectedError) else 200
    return reply(_say("PROPOSAL", speaker, error.body), status)


def _say(performative: str, speaker: Speaker, body: Json) -> Json:
    return envelope(performative, speaker.grant, speaker.workspace, body)
