"""A gate over records: its binding for the `resource.*` verbs, and the routes that it adds."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from aiohttp import web

from gatebench.base.jsondata import Json
from gatebench.base.text import clip
from gatebench.model.tools import Call, Tools
from gatebench.nil.binding import NotSentError, UnknownOutcomeError, WriteOutcome
from gatebench.nil.gate import NilGate, Speaker
from gatebench.nil.http import RejectedError, reply, require_bearer
from gatebench.nil.server import exports, messages
from gatebench.nil.server.app import NilService
from gatebench.nil.server.backend import FIND, GET, SETTLE
from gatebench.nil.server.targets import Target
from gatebench.nil.verbs import require_fit
from gatebench.nil.wire import CREATE, DELETE, PREFIX, READ, UPDATE, RefusedError, Reversibility

_UNDOABLE: dict[str, Reversibility] = {
    CREATE: "REVERSIBLE",
    UPDATE: "COMPENSABLE",
    DELETE: "COMPENSABLE",
}

# A query is answered bare, so a client needs the status to tell a refusal from data.
_QUERY_STATUS = {"UNKNOWN_VERB": 404, "UPSTREAM_UNAVAILABLE": 404, "SCOPE_DENIED": 403}


class ResourceBinding:
    undoable = _UNDOABLE

    def __init__(self, backend: Tools, targets: Mapping[str, Target], in_ledger: bool) -> None:
        self.in_ledger = in_ledger
        self._backend = backend
        self._targets = targets

    async def read(self, args: Json) -> Json:
        self._target(args)
        return await self._ask(READ, **args)

    async def resolve(self, call: Call) -> dict[str, Json]:
        target = self._target(call.args)
        if "data" in call.args:
            require_fit(target.checks[call.tool], call.args["data"], "data")
        if "id" not in call.args:
            return call.args
        name = call.args["id"]
        ids = await self._ask(FIND, target=target.name, id=name)
        if not ids:
            raise RefusedError("UNRESOLVED", f"no record goes by '{clip(name, 100)}'", field="id")
        if len(ids) > 1:
            candidates = [{"id": id, "name": name} for id in ids]
            message = "several records go by that name"
            raise RefusedError("AMBIGUOUS", message, field="id", candidates=candidates)
        return {**call.args, "id": ids[0]}

    async def prepare(self, call: Call) -> Json:
        """Store nothing, since the backend keeps the record's states with the write."""

    async def write(self, call: Call, attempt: str, before: Json) -> WriteOutcome:
        if (outcome := await self._ask(call.tool, **call.args, attempt=attempt)) is None:
            raise UnknownOutcomeError("the attempt was barred")
        return await self._written(call, outcome)

    async def reconcile(self, call: Call, attempt: str, before: Json) -> WriteOutcome | None:
        outcome = await self._ask(SETTLE, attempt=attempt)
        return None if outcome is None else await self._written(call, outcome)

    async def _written(self, call: Call, outcome: Json) -> WriteOutcome:
        if "problem" in outcome:
            return WriteOutcome(False, problem=outcome["problem"])
        place = {"target": call.args["target"], "id": outcome["id"]}
        before, verified = outcome["before"], None
        # If another write has come since, this one happened all the same, and is not verified.
        with suppress(NotSentError, UnknownOutcomeError):
            verified = await self._ask(GET, **place) == outcome["after"] or None
        if call.tool == CREATE:
            undo = Call(DELETE, place)
        elif call.tool == UPDATE:
            undo = Call(UPDATE, {**place, "data": {k: before.get(k) for k in call.args["data"]}})
        else:
            undo = Call(CREATE, {**place, "data": before})
        return WriteOutcome(True, verified, {"type": place["target"], "id": place["id"]}, undo)

    def _target(self, args: Json) -> Target:
        target = self._targets.get(args["target"])
        if target is None or not target.fields:
            problem = "is not provisioned" if target else "is not declared"
            message = f"the target '{clip(args['target'], 100)}' {problem}"
            raise RefusedError("UPSTREAM_UNAVAILABLE", message, field="target")
        return target

    async def _ask(self, tool: str, /, **args: Json) -> Json:
        return (await self._backend.call(Call(tool, args))).data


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
