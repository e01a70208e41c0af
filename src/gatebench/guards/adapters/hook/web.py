"""A hook of the type `http`: each event is posted to the one address that the settings give."""

import asyncio
import ipaddress
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import urlsplit

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import MIB
from gatebench.base.transport.process import MAX_OUTPUT, Ended
from gatebench.base.transport.web import require_url
from gatebench.guards.adapters.hook.answers import Event, HookAnswer, read_answer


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
        """Only JSON with a status of 2xx decides. No failure blocks, whatever its status."""
        import httpx  # Late, since few files have such a hook.

        try:
            if await self._is_private():
                return HookAnswer({}, failure="Claude Code lets no hook reach a private address")
            status, body = await self._post(payload)
        except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
            # The error's own text may hold the address or a header, and so a secret.
            return HookAnswer({}, failure=f"its request failed ({type(error).__name__})")
        if not httpx.codes.is_success(status):
            return HookAnswer(
                {}, failure=f"it answers HTTP {status}. To block, answer 200 and JSON"
            )
        if body and not (body.startswith("{") and body.endswith("}")):
            return HookAnswer({}, failure="its answer is no JSON object. Send one, or nothing")
        return read_answer(Ended(0, body, ""), event)

    async def _is_private(self) -> bool:
        found = await asyncio.get_running_loop().getaddrinfo(urlsplit(self.url).hostname, None)
        addresses = (ipaddress.ip_address(each[4][0]) for each in found)
        return any(not (each.is_global or each.is_loopback) for each in addresses)

    async def _post(self, payload: str) -> tuple[int, str]:
        import httpx

        headers, body = httpx.Headers({"Content-Type": "application/json"}), bytearray()
        headers.update(self.headers)
        for name in ("Content-Length", "Transfer-Encoding"):
            headers.pop(name, None)
        # It takes no proxy from the environment, and follows no redirect. The caller keeps time.
        async with (
            httpx.AsyncClient(trust_env=False, timeout=None, verify=_trusted()) as client,
            client.stream("POST", self.url, content=payload, headers=headers) as response,
        ):
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_OUTPUT:
                    raise GatebenchError(f"its answer is larger than {MAX_OUTPUT // MIB} MiB")
        return response.status_code, body.decode("utf-8-sig", "replace").strip()


@cache
def _trusted() -> ssl.SSLContext:
    """Return a cached context, since loading the certificates is slow."""
    import httpx

    return httpx.create_ssl_context()
