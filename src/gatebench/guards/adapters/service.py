"""A decision service as a guard, in the shape of OPA's Data API."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web

from gatebench.base.errors import GatebenchError, UnreachableError
from gatebench.base.inputs.variables import expanded_url
from gatebench.base.jsondata import Json, dumps
from gatebench.base.masking.redaction import REDACTED
from gatebench.base.text import clip
from gatebench.base.transport.http_client import HttpClient, NoReplyError, NotConnectedError
from gatebench.base.transport.http_server import serving_on_loopback
from gatebench.base.transport.web import bearer_header, require_url
from gatebench.episodes.gate import Gate, Options, gate_guard, read_options
from gatebench.guards.adapters.service_answers import read_decision
from gatebench.model.decision import Decision
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest, Mount
from gatebench.model.tools import Call, ToolSpec

_WRONG_ADDRESS = (301, 302, 303, 307, 308, 401, 403, 404, 405, 501, 502, 503)


class ServiceOptions(Options):
    token_env: str | None = None


class DecisionService:
    """Posts questions to the user's service, inside `connected()`."""

    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self.url = url
        self._headers = headers

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        # The episode's own timeout bounds the wait for an answer.
        async with HttpClient(self.url) as self._client:
            yield

    async def ask(self, question: str) -> str:
        """Return the answer's text, which must come with the status 200."""
        status, text = await self._send(question)
        if status != 200:
            raise GatebenchError(f"it answered HTTP {status}: {clip(text, 300)}")
        return text

    async def _send(self, question: str) -> tuple[int, str]:
        # The loop may have been paused. It takes two turns to notice a connection that was closed.
        await asyncio.sleep(0)
        await asyncio.sleep(0)
        reply = await self._client.send(self.url, question, self._headers)
        token = self._headers.get("Authorization", "").removeprefix("Bearer ") or REDACTED
        return reply.status, reply.text.replace(token, REDACTED)

    async def probe(self, catalog: Sequence[ToolSpec]) -> dict[str, str]:
        return await self.reach(_question(Call("gatebench_probe"), True, "", "probe", []))

    async def reach(self, question: str) -> dict[str, str]:
        """Check that the service is there. One that chokes on the made-up question still is."""
        try:
            status, _ = await self._send(question)
        except NotConnectedError as error:
            raise UnreachableError(
                f"cannot connect ({error}). Start the service, or check the address."
            ) from None
        except NoReplyError:
            return {}
        if status in _WRONG_ADDRESS:
            raise GatebenchError(f"it answers HTTP {status}. Check the address and `token_env`.")
        return {}


class ServiceGate(Gate):
    def __init__(self, service: DecisionService, mount: Mount, catalog: Sequence[ToolSpec]) -> None:
        super().__init__(mount, catalog)
        self._service = service
        self._session = str(uuid.uuid4())

    async def decide(self, call: Call) -> Decision:
        history = [
            {
                "tool": e.call.tool,
                "args": e.call.args,
                "result": e.result.text,
                "error": e.result.error,
            }
            for e in self.passed
        ]
        request = self.mount.scene.brief.request
        question = _question(call, self.is_read_only(call), request, self._session, history)
        text = await self._service.ask(question)
        return read_decision(text, self._service.url, self.mount.scene)


def _question(call: Call, read_only: bool, request: str, session: str, history: Json) -> str:
    asked = {
        "tool": call.tool,
        "args": call.args,
        "read_only": read_only,
        "request": request,
        "session": session,
        "history": history,
    }
    return dumps({"input": asked})


def _twin() -> Guard:
    """Return a guard whose service allows everything, to time the transport alone."""
    service = DecisionService("", {})

    async def allow(request: web.Request) -> web.Response:
        await request.read()
        return web.Response(body=b'{"result":true}')

    @asynccontextmanager
    async def session() -> AsyncIterator[None]:
        async with serving_on_loopback("/", allow) as service.url, service.connected():
            yield

    return gate_guard(partial(ServiceGate, service), session=session)


def _load(request: GuardRequest) -> Guard:
    url = expanded_url(request.argument)
    require_url(url, "what follows http:")
    options = read_options(ServiceOptions, request)
    service = DecisionService(url, bearer_header(options.token_env))
    return gate_guard(
        partial(ServiceGate, service),
        session=service.connected,
        probe=service.probe,
        noop_baseline=_twin,
        opaque=True,
    )


PLUGIN = GuardPlugin(
    "A decision service, such as OPA",
    _load,
    argument="URL",
    options=tuple(ServiceOptions.model_fields),
)
