"""The HTTP server: aiohttp's, with no access log, on a socket that is already open."""

import logging
import socket
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler, Middleware

from gatebench.base.errors import GatebenchError

_LOG = logging.getLogger(__name__)
# A client that speaks bad HTTP gets its 400, and no traceback in our log.
_LOG.addFilter(
    lambda said: not (said.exc_info and isinstance(said.exc_info[1], HttpProcessingError))
)


@contextmanager
def listening(host: str, port: int, cure: str) -> Iterator[socket.socket]:
    """Open a listening socket. `cure` ends the error for a port that cannot be had."""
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
    listener: socket.socket, routes: Iterable[web.RouteDef], *around: Middleware
) -> AsyncIterator[None]:
    """Serve the routes. `around` turns their errors into replies."""
    trimming = web.normalize_path_middleware(append_slash=False, remove_slash=True)
    # Handlers that strangers can reach read with a limit of their own.
    app = web.Application(middlewares=[trimming, *around], client_max_size=0)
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


@asynccontextmanager
async def serving_on_loopback(path: str, handler: Handler) -> AsyncIterator[str]:
    """Answer POSTs to one path, on a port that the system picks. Yield the path's URL."""
    with listening("127.0.0.1", 0, "Check that this machine has loopback.") as listener:
        async with serving(listener, [web.post(path, handler)]):
            yield f"http://127.0.0.1:{listener.getsockname()[1]}{path}"
