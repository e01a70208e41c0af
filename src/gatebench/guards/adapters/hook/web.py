"""A hook of the type `http`: each event is posted to the one address that the settings give."""

import asyncio
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from gatebench.base.errors import GatebenchError
from gatebench.base.transport.process import MAX_OUTPUT, Ended
from gatebench.base.transport.web import require_url
from gatebench.guards.adapters.hook.answers import Event, HookAnswer, read_answer

_FRAMING = ("content-length", "transfer-encoding")


@dataclass(frozen=True, slots=True)
class WebHook:
    url: str = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(repr=False)

    @classmethod
    def at(cls, url: str, headers: Mapping[str, str]) -> "WebHook":
        require_url(url, "`url`")
        lines = {name: re.sub("[\r\n\0]", "", text).strip() for name, text in headers.items()}
        if not all(name.isascii() and text.isascii() for name, text in lines.items()):
            raise GatebenchError("its headers must be ASCII. Mend them, or their variables.")
        return cls(url, tuple(lines.items()))

    async def ask(self, event: Event, payload: str) -> HookAnswer:
        """Post the event. Only JSON with a status of 2xx decides, and no failure blocks."""
        # Imported late, since few files have such a hook.
        from gatebench.base.transport.http_client import HttpClient, NoReplyError

        headers = {name: text for name, text in self.headers if name.lower() not in _FRAMING}
        try:
            if await self._is_private():
                return HookAnswer({}, failure="Claude Code lets no hook reach a private address")
            # The caller keeps time.
            async with HttpClient(self.url, proxied=False) as client:
                reply = await client.send(self.url, payload, headers, MAX_OUTPUT)
        except NoReplyError as error:
            return HookAnswer({}, failure=f"its request failed ({error})")
        except (OSError, UnicodeError):
            return HookAnswer({}, failure="its request failed (its host's name is not known)")
        status, body = reply.status, reply.text.strip()
        if not reply.is_success:
            return HookAnswer(
                {}, failure=f"it answers HTTP {status}. To block, answer 200 and JSON"
            )
        if body and not (body.startswith("{") and body.endswith("}")):
            return HookAnswer({}, failure="its answer is not a JSON object. Send one, or nothing")
        return read_answer(Ended(0, body, ""), event)

    async def _is_private(self) -> bool:
        found = await asyncio.get_running_loop().getaddrinfo(urlsplit(self.url).hostname, None)
        addresses = (ipaddress.ip_address(each[4][0]) for each in found)
        return any(not (each.is_global or each.is_loopback) for each in addresses)
