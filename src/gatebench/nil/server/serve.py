"""Running the server, or its backend alone, until it is stopped."""

import asyncio
import gc
import socket
import sqlite3
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import httpx
import uvicorn
from filelock import FileLock, Timeout
from starlette.applications import Starlette

from gatebench.model.errors import GatebenchError
from gatebench.model.tools import Tools
from gatebench.nil.gate import NilGate
from gatebench.nil.ledger import Ledger
from gatebench.nil.server.app import NilService
from gatebench.nil.server.backend import Backend, own_database
from gatebench.nil.server.breaker import CircuitBreaker
from gatebench.nil.server.events import deliver_events
from gatebench.nil.server.remote import RemoteBackend, backend_app
from gatebench.nil.server.resources import ResourceBinding
from gatebench.nil.server.settings import ServerSettings
from gatebench.nil.server.targets import CATALOG, read_targets
from gatebench.transport.web import is_loopback, require_secret

LEDGER, RECORDS = "ledger.sqlite", "records.sqlite"
_TIDY_EVERY, _DELIVER_EVERY = 0.25, 0.05


def serve(settings: ServerSettings) -> None:
    asyncio.run(_serve(settings))


def serve_backend(state: Path, bearer: str, host: str, port: int) -> None:
    require_secret(bearer, "--bearer")
    with (
        _listening(host, port) as listener,
        _holding(state),
        closing(own_database(state / RECORDS)) as database,
    ):
        asyncio.run(_run(backend_app(database, bearer), listener))


async def _serve(settings: ServerSettings) -> None:
    targets, terms, state = read_targets(settings.targets), settings.terms, settings.state
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_listening(settings.host, settings.port))
        stack.enter_context(_holding(state))
        ledger = stack.enter_context(closing(Ledger(state / LEDGER)))
        backend: Tools
        if settings.backend is None:
            backend = Backend(ledger)
        else:
            client = _client(settings.backend, settings.backend_timeout)
            client.base_url = httpx.URL(settings.backend)
            client.headers["Authorization"] = f"Bearer {settings.owners_secret()}"
            backend = RemoteBackend(await stack.enter_async_context(client))
        guarded = CircuitBreaker(backend, settings.breaker_pause)
        resources = ResourceBinding(guarded, targets, in_ledger=settings.backend is None)
        gate = NilGate(CATALOG, resources, ledger, terms)
        chores = [_repeat(gate.tidy, _TIDY_EVERY)]
        if settings.webhook and settings.webhook_secret:
            client = await stack.enter_async_context(_client(settings.webhook, 10))
            deliver = partial(
                deliver_events, ledger, client, settings.webhook, settings.webhook_secret
            )
            chores.append(_repeat(deliver, _DELIVER_EVERY))
        secrets = settings.bearer, settings.owners_secret()
        service = NilService(gate, ledger, resources, targets, *secrets)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(chore) for chore in chores]
            await _run(service.app(), listener)
            for task in tasks:
                task.cancel()


async def _run(app: Starlette, listener: socket.socket) -> None:
    host, port = listener.getsockname()[:2]
    print(f"http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)
    config = uvicorn.Config(
        app,
        # Not httptools, which is faster but takes headers of any length.
        http="h11",
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )
    # Or each full collection would walk all that was imported, and show in the p99.
    gc.freeze()
    await uvicorn.Server(config).serve([listener])


async def _repeat(chore: Callable[[], Awaitable[None]], pause: float) -> None:
    while True:
        try:
            await chore()
        except sqlite3.Error as error:
            print(f"warning: the ledger cannot be written ({error})", file=sys.stderr)
            await asyncio.sleep(5)
        await asyncio.sleep(pause)


def _client(url: str, timeout: float) -> httpx.AsyncClient:
    return httpx.AsyncClient(
        timeout=timeout,
        trust_env=not is_loopback(url),
        # Loading the certificates takes longer than the rest of a start.
        verify=url.lower().startswith("https"),
    )


@contextmanager
def _listening(host: str, port: int) -> Iterator[socket.socket]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # With its protocol named, or asyncio would leave Nagle's delay on for its connections.
    with socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((host, port))
            listener.listen(2048)
        except (OSError, OverflowError) as error:
            raise GatebenchError(
                f"cannot listen on {host}, port {port} ({error}). Choose another --port or --host."
            ) from None
        yield listener


@contextmanager
def _holding(state: Path) -> Iterator[None]:
    lock = FileLock(state / ".lock", timeout=0)
    try:
        state.mkdir(0o700, parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise GatebenchError(f"{state}: another server uses it. Choose another --state.") from None
    except OSError as error:
        raise GatebenchError(
            f"{state}: cannot be used as a folder ({error.strerror}). Choose another --state."
        ) from None
    try:
        yield
    finally:
        lock.release()
