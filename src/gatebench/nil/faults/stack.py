"""The processes and proxies of a fault run, and the faults that can be set on them."""

import hmac
import json
import random
import secrets
import shlex
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web
from anyio.from_thread import start_blocking_portal

from gatebench.base.errors import GatebenchError
from gatebench.base.transport.http_server import serving_on_loopback
from gatebench.nil.faults.proxy import Proxy, Trap
from gatebench.nil.processes import ServerProcess, free_port, own_command
from gatebench.nil.wire import SIGNATURE, signature

_COMMIT, _WRITE, _EXECUTED = b"/commit ", b"POST /resource.", b'"executed"'

Fault = Callable[[random.Random], tuple[Proxy, Trap]]


class Stack:
    """A server with a proxy on each link: from the client, to the backend and to the webhook.

    Someone else's server has no backend of ours, and a webhook only if its command takes one.
    """

    def __init__(self, exits: ExitStack, folder: Path, command: str | None) -> None:
        self.bearer, owner, signing = (secrets.token_hex(12) for _ in range(3))
        self.receiver = Receiver(exits, signing)
        self._to_webhook = exits.enter_context(closing(Proxy(self.receiver.port)))
        self.sends_events = command is None or "{webhook}" in command
        self.backend: ServerProcess | None = None
        port, state, webhook = free_port(), folder / "server", f"{self._to_webhook.url}/events"
        secret_values = {"NIL_BEARER": self.bearer, "NIL_WEBHOOK_SECRET": signing}
        if command is None:
            at = free_port()
            backend = own_command("backend", at, folder / "backend")
            self.backend = ServerProcess(backend, at, folder / "backend.log", {"NIL_BEARER": owner})
            exits.callback(self.backend.kill)
            self._to_backend = exits.enter_context(closing(Proxy(at)))
            flags = ["--webhook", webhook, "--backend", self._to_backend.url]
            argv = own_command("serve", port, state, *flags, "--breaker-pause", "0.2")
            secret_values["NIL_OWNER_BEARER"] = owner
        else:
            state.mkdir()
            values = {"port": port, "state": state, "bearer": self.bearer, "webhook": webhook}
            argv = _filled(command, {**values, "secret": signing})
        self.server = ServerProcess(argv, port, folder / "server.log", secret_values)
        exits.callback(self.server.kill)
        self.door = exits.enter_context(closing(Proxy(port)))
        self.heal()

    def heal(self) -> None:
        if self.backend is not None:
            self.backend.start()
        self.server.start()

    def faults(self) -> dict[str, Fault]:
        door, kill, hook = self.door, self.server.kill, self._to_webhook
        faults: dict[str, Fault] = {
            "kill_mid_commit": lambda r: (door, Trap(_COMMIT, "midway", kill, r.uniform(0, 0.01))),
            "kill_before_reply": lambda _: (door, Trap(_COMMIT, "reply", kill)),
            "restart": lambda _: (door, Trap(_COMMIT, "midway", self.server.stop)),
            "cut_request": lambda _: (door, Trap(_COMMIT, "request")),
            "cut_reply": lambda _: (door, Trap(_COMMIT, "reply")),
        }
        if self.sends_events:
            faults |= {
                "dropped_event": lambda _: (hook, Trap(_EXECUTED, "request")),
                "kill_before_event": lambda _: (hook, Trap(_EXECUTED, "request", kill)),
            }
        if (backend := self.backend) is not None:
            link = self._to_backend
            faults |= {
                "lost_backend_request": lambda _: (link, Trap(_WRITE, "request")),
                "lost_backend_reply": lambda _: (link, Trap(_WRITE, "reply")),
                "kill_before_write": lambda _: (link, Trap(_WRITE, "request", kill)),
                "kill_after_write": lambda _: (link, Trap(_WRITE, "reply", kill)),
                "kill_backend": lambda r: (
                    link,
                    Trap(_WRITE, "midway", backend.kill, r.uniform(0, 0.003)),
                ),
            }
        return faults


def _filled(command: str, values: dict[str, object]) -> list[str]:
    """Split a command and then fill in its values, so that no shell ever reads one."""
    try:
        argv = shlex.split(command)
    except ValueError as error:
        raise GatebenchError(f"--command cannot be read ({error}). Check its quotes.") from None
    if "{port}" not in command:
        raise GatebenchError("--command must hold {port}, where the server is to listen.")
    for name, value in values.items():
        argv = [part.replace(f"{{{name}}}", str(value)) for part in argv]
    return argv


class Receiver:
    """A webhook that notes which proposals were executed. It serves until `exits` is closed."""

    def __init__(self, exits: ExitStack, secret: str) -> None:
        self.executed, self._secret = set[str](), secret
        loop = exits.enter_context(start_blocking_portal())
        server = loop.wrap_async_context_manager(serving_on_loopback("/events", self._receive))
        self.port = urlsplit(exits.enter_context(server)).port or 0

    async def _receive(self, request: web.Request) -> web.Response:
        with suppress(OSError, ValueError, LookupError, TypeError):
            content, signed = await request.read(), request.headers.get(SIGNATURE, "")
            if not hmac.compare_digest(signed, signature(self._secret, content)):
                return web.Response(status=401)
            if (body := json.loads(content)["body"])["event"] == "executed":
                self.executed.add(body["proposal"])
            return web.Response(status=204)
        return web.Response(status=400)
