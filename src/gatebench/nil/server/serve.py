"""Running the server, or its backend alone, until it is stopped."""

import asyncio
import gc
import signal
import socket
import sqlite3
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Middleware
from filelock import FileLock, Timeout

from gatebench.base.errors import GatebenchError
from gatebench.base.transport.http_client import HttpClient, NoReplyError
from gatebench.base.transport.http_server import listening, serving
from gatebench.base.transport.web import require_secret
from gatebench.model.tools import Tools
from gatebench.nil.gate import NilGate
from gatebench.nil.ledger import Ledger
from gatebench.nil.server import exports
from gatebench.nil.server.app import NilService, answering_errors
from gatebench.nil.server.backend import Backend, CircuitBreaker, own_database
from gatebench.nil.server.remote import (
    EpisodeGates,
    Link,
    RemoteBackend,
    backend_errors,
    backend_routes,
)
from gatebench.nil.server.resources import ResourceBinding, document, resource_routes
from gatebench.nil.server.settings import ServerSettings
from gatebench.nil.server.targets import CATALOG, Target, read_targets
from gatebench.nil.wire import SEQUENCE, SIGNATURE, signature

LEDGER, RECORDS = "ledger.sqlite", "records.sqlite"
_TIDY_EVERY, _DELIVER_EVERY = 0.25, 0.05
_BACKEND_CONNECTIONS = 64
_ANOTHER_PLACE = "Choose another --port or --host."

_Chore = Callable[[], Awaitable[None]]
# Its routes, and what it must do now and then.
_Service = tuple[list[web.RouteDef], _Chore]

_IDLE, _LONGEST_PAUSE = 0.05, 5.0


def serve(settings: ServerSettings) -> None:
    asyncio.run(_serve(settings))


def serve_backend(state: Path, bearer: str, host: str, port: int) -> None:
    require_secret(bearer, "--bearer")
    with (
        listening(host, port, _ANOTHER_PLACE) as listener,
        _holding(state),
        closing(own_database(state / RECORDS)) as database,
    ):
        asyncio.run(_run(listener, backend_routes(database, bearer), backend_errors))


async def _serve(settings: ServerSettings) -> None:
    targets, state = read_targets(settings.targets), settings.state
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(listening(settings.host, settings.port, _ANOTHER_PLACE))
        stack.enter_context(_holding(state))
        ledger = stack.enter_context(closing(Ledger(state / LEDGER)))
        link = None
        if url := settings.backend or settings.tools:
            client = HttpClient(url, settings.backend_timeout, _BACKEND_CONNECTIONS)
            link = Link(await stack.enter_async_context(client), settings.owners_secret())
        if link and settings.tools:
            routes, tidy = _over_episodes(settings, ledger, link)
        else:
            routes, tidy = _over_records(settings, ledger, link, targets)
        chores = [_repeat(tidy, _TIDY_EVERY)]
        if settings.webhook and settings.webhook_secret:
            client = await stack.enter_async_context(HttpClient(settings.webhook, 10))
            deliver = partial(deliver_events, ledger, client, settings.webhook_secret)
            chores.append(_repeat(deliver, _DELIVER_EVERY))
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(chore) for chore in chores]
            await _run(listener, routes, answering_errors)
            for task in tasks:
                task.cancel()


def _over_records(
    settings: ServerSettings, ledger: Ledger, link: Link | None, targets: dict[str, Target]
) -> _Service:
    backend: Tools = RemoteBackend(link) if link else Backend(ledger)
    guarded = CircuitBreaker(backend, settings.breaker_pause)
    resources = ResourceBinding(guarded, targets, in_ledger=link is None)
    gate = NilGate(CATALOG, resources, ledger, settings.terms)

    async def the_one_gate(workspace: str | None) -> NilGate:
        return gate

    service = _service(settings, ledger, the_one_gate)
    return [*service.routes(), *resource_routes(service, gate, resources, targets)], gate.tidy


def _over_episodes(settings: ServerSettings, ledger: Ledger, link: Link) -> _Service:
    async def forget_lapsed() -> None:
        """Drop what has lapsed. A write in doubt cannot be settled once its world ends."""
        ledger.forget_lapsed(time.time())
        await ledger.durable()

    service = _service(settings, ledger, EpisodeGates(link, ledger, settings.terms).of)
    return [*service.routes(), document("describe", exports.skeleton({}, {}))], forget_lapsed


def _service(
    settings: ServerSettings, ledger: Ledger, gate_of: Callable[[str | None], Awaitable[NilGate]]
) -> NilService:
    secrets = settings.bearer, settings.owners_secret()
    return NilService(gate_of, ledger, *secrets, settings.max_under_way)


async def _run(listener: socket.socket, routes: Sequence[web.RouteDef], around: Middleware) -> None:
    stopped = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    async with serving(listener, routes, around):
        host, port = listener.getsockname()[:2]
        print(f"http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)
        # Or each full collection would walk all that was imported, and show in the p99.
        gc.freeze()
        await stopped.wait()


async def _repeat(chore: _Chore, pause: float) -> None:
    while True:
        try:
            await chore()
        except sqlite3.Error as error:
            print(f"warning: the ledger cannot be written ({error})", file=sys.stderr)
            await asyncio.sleep(5)
        await asyncio.sleep(pause)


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


async def deliver_events(ledger: Ledger, client: HttpClient, secret: str) -> None:
    """Send the outbox to the webhook, signed and in order. An event leaves it after a 2xx."""
    while events := ledger.undelivered():
        # Or an event might tell of something that a crash then takes back.
        await ledger.durable()
        for id, sequence, event in events:
            content, pause = event.encode(), _IDLE
            headers = {
                SIGNATURE: signature(secret, content),
                SEQUENCE: str(sequence),
            }
            while not await _accepted(client, content, headers):
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            ledger.delivered(id)
            await ledger.durable()


async def _accepted(client: HttpClient, content: bytes, headers: dict[str, str]) -> bool:
    try:
        async with client.stream(client.url, content, headers) as response:
            return 200 <= response.status < 300
    except NoReplyError:
        return False
