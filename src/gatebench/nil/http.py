"""HTTP for the servers and the arm: routes, requests that nobody has vouched for, and a client."""

import hmac
import json
import logging
import socket
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager

import aiohttp
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Middleware

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import MIB
from gatebench.base.jsondata import MAX_DEPTH, Json, dumps, plain
from gatebench.base.transport.web import is_loopback
from gatebench.nil.wire import RefusedError

MAX_BODY = MIB
_LOG = logging.getLogger(__name__)
# A client that speaks bad HTTP gets its 400, and no traceback in our log.
_LOG.addFilter(
    lambda said: not (said.exc_info and isinstance(said.exc_info[1], HttpProcessingError))
)


class RejectedError(RefusedError):
    """A request that never became a NIL message, so its refusal has an HTTP status of its own."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(code, message)
        self.status = status


def reply(content: Json, status: int = 200) -> web.Response:
    headers = {"Content-Type": "application/json", "Server": "gatebench"}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    response = web.Response(body=dumps(content).encode(), status=status, headers=headers)
    if status == 413:  # What is left of the body must not be taken for the next request.
        response.force_close()
    return response


def require_bearer(request: web.Request, secret: str) -> None:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    is_right = hmac.compare_digest(given.encode(errors="replace"), secret.encode())
    if scheme.lower() != "bearer" or not is_right:
        raise RejectedError(401, "CAPABILITY_DENIED", "the bearer secret is wrong or absent")


async def json_object(request: web.Request, limit: int = MAX_BODY) -> dict[str, Json]:
    try:
        body = await read_at_most(limit, request.content, request.content_length)
        if body is None:
            raise RejectedError(413, "MALFORMED", f"the body is larger than {limit // MIB} MiB")
        content = plain(json.loads(body))
    except (ValueError, RecursionError, ConnectionError, web.RequestPayloadError):
        message = f"the body is not JSON, or is nested more than {MAX_DEPTH} deep"
        raise RejectedError(400, "MALFORMED", message) from None
    if not isinstance(content, dict):
        raise RejectedError(400, "MALFORMED", "the body is not a JSON object")
    return content


async def read_at_most(limit: int, body: aiohttp.StreamReader, said: int | None) -> bytes | None:
    """None as soon as it is known to be longer."""
    content = bytearray()
    while max(said or 0, len(content)) <= limit:
        if body.at_eof():
            return bytes(content)
        content += await body.readany()
    return None


@contextmanager
def listening(host: str, port: int, cure: str) -> Iterator[socket.socket]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # With its protocol named, or asyncio would leave Nagle's delay on for its connections.
    with socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((host, port))
            listener.listen()
        except (OSError, OverflowError) as error:
            raise GatebenchError(
                f"cannot listen on {host}, port {port} ({error}). {cure}"
            ) from None
        yield listener


@asynccontextmanager
async def serving(
    listener: socket.socket, routes: Iterable[web.RouteDef], around: Middleware
) -> AsyncIterator[None]:
    """`around` turns the routes' errors into replies."""
    app = web.Application(
        middlewares=[web.normalize_path_middleware(append_slash=False, remove_slash=True), around]
    )
    app.add_routes(routes)
    runner = web.AppRunner(
        app, access_log=None, logger=_LOG, auto_decompress=False, shutdown_timeout=5
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=2048).start()
        yield
    finally:
        await runner.cleanup()


def client(url: str, seconds: float | None, at_once: int = 0) -> aiohttp.ClientSession:
    """`seconds` bounds each wait: for a turn and a connection, and for the reply."""
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=at_once),
        timeout=aiohttp.ClientTimeout(connect=seconds, sock_read=seconds),
        cookie_jar=aiohttp.DummyCookieJar(),
        json_serialize=dumps,
        trust_env=not is_loopback(url),
    )


def bearing(secret: str | None) -> dict[str, str]:
    return {"Authorization": f"Bearer {secret}"} if secret else {}
