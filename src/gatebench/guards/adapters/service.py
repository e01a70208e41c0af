"""A decision service as a guard, in the shape of OPA's Data API."""

import asyncio
import re
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial

import httpx

from gatebench.base.errors import GatebenchError, UnreachableError
from gatebench.base.inputs.files import MIB
from gatebench.base.inputs.variables import expanded_url
from gatebench.base.jsondata import Json, dumps
from gatebench.base.masking.redaction import REDACTED
from gatebench.base.text import clip
from gatebench.base.transport.web import bearer_header, is_loopback, require_url
from gatebench.episodes.gate import Gate, gate_guard
from gatebench.guards.adapters.service_answers import read_decision
from gatebench.model.decision import Decision
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest, Mount
from gatebench.model.options import Options, read_options
from gatebench.model.tools import Call, ToolSpec

MAX_ANSWER = 16 * MIB
_WRONG_ADDRESS = (301, 302, 303, 307, 308, 401, 403, 404, 405, 501, 502, 503)


class ServiceOptions(Options):
    token_env: str | None = None


class DecisionService:
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        self.url = url
        self._headers = headers

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        # The episode's own timeout bounds the wait for an answer.
        self._client = httpx.AsyncClient(
            headers=self._headers,
            timeout=httpx.Timeout(None, connect=10),
            limits=httpx.Limits(max_connections=None),
            trust_env=not is_loopback(self.url),
        )
        async with self._client:
            yield

    async def send(self, question: str) -> tuple[int, str]:
        body, kind = bytearray(), {"Content-Type": "application/json"}
        async with self._client.stream(
            "POST", self.url, content=question, headers=kind
        ) as response:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_ANSWER:
                    raise GatebenchError(f"its answer is larger than {MAX_ANSWER // MIB} MiB")
        token = self._headers.get("Authorization", "").removeprefix("Bearer ") or REDACTED
        return response.status_code, body.decode("utf-8-sig", "replace").replace(token, REDACTED)

    async def probe(self, catalog: Sequence[ToolSpec]) -> dict[str, str]:
        return await self.reach(_question(Call("gatebench_probe"), True, "", "probe", []))

    async def reach(self, question: str) -> dict[str, str]:
        """A service may well choke on a made-up question. That still shows that it is there."""
        try:
            status, _ = await self.send(question)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise UnreachableError(
                f"cannot connect ({error or 'timed out'}). Start the service, or check the address."
            ) from None
        except httpx.HTTPError:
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
        status, text = await self._service.send(question)
        if status != httpx.codes.OK:
            raise GatebenchError(f"it answered HTTP {status}: {clip(text, 300)}")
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
    service, serving = DecisionService("", {}), list[asyncio.Task[None]]()

    async def allow_each(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
            while length := re.search(rb"(?i)length: (\d+)", await reader.readuntil(b"\r\n\r\n")):
                await reader.readexactly(int(length.group(1)))
                writer.write(b'HTTP/1.1 200 OK\r\nContent-Length: 15\r\n\r\n{"result":true}')
        writer.close()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        serving.append(asyncio.create_task(allow_each(reader, writer)))

    @asynccontextmanager
    async def session() -> AsyncIterator[None]:
        async with await asyncio.start_server(accept, "127.0.0.1", 0) as server:
            service.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            try:
                async with service.connected():
                    yield
            finally:
                # Closing a server does not end its connections, and the loop closes next.
                for task in serving:
                    task.cancel()
                await asyncio.gather(*serving, return_exceptions=True)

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
