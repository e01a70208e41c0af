"""A webhook that notes which proposals it has been told were executed."""

import hmac
import json
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from aiohttp import web
from anyio.from_thread import start_blocking_portal

from gatebench.base.transport.http_server import serving_on_loopback
from gatebench.nil.wire import SIGNATURE, signature


class Receiver:
    """Serves `/events` on a thread of its own, until `exits` is closed."""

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
