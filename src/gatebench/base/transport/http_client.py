"""The HTTP client. It follows no redirect, keeps no cookie, and limits what it reads."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from gatebench.base.errors import GatebenchError, UnreachableError
from gatebench.base.inputs.files import MIB
from gatebench.base.transport.web import is_loopback

VERSION = f"aiohttp {aiohttp.__version__}"
MAX_REPLY = 16 * MIB
_CONNECT_SECONDS = 10
_LONGEST_HEADER = 65536
_ALLOWED_IN_A_QUERY = "!$&'()*+,/:;=?@[]"


class NoReplyError(UnreachableError):
    """No whole reply came, though the request may have arrived. The message holds no address."""


class NotConnectedError(NoReplyError):
    """The request was never sent."""


class ReplyTooLargeError(GatebenchError):
    """A reply's body is over its limit."""


@dataclass(frozen=True, slots=True)
class HttpReply:
    status: int
    body: bytes

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        return self.body.decode("utf-8-sig", "replace")


@dataclass(slots=True)
class HttpClient:
    """Connections to the server at `url`, open inside `async with`."""

    url: str = field(repr=False)
    # For each wait: for a connection, and for more of a reply. None if the caller keeps time.
    seconds: float | None = None
    # The most connections, or 0 for any number.
    at_once: int = 0
    # Whether to use the proxy that the environment names. Loopback never does.
    proxied: bool = True
    _session: aiohttp.ClientSession = field(init=False)

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=self.at_once),
            timeout=aiohttp.ClientTimeout(
                connect=self.seconds or _CONNECT_SECONDS, sock_read=self.seconds
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=_proxy_for(self.url) if self.proxied else None,
            max_field_size=_LONGEST_HEADER,
        )
        return self

    async def __aexit__(self, *raised: object) -> None:
        await self._session.close()

    async def send(
        self,
        url: str,
        body: str | bytes | None = None,
        headers: Mapping[str, str] | None = None,
        limit: int = MAX_REPLY,
    ) -> HttpReply:
        """POST a body of JSON, or GET if there is none, and read at most `limit` bytes back."""
        async with self.stream(url, body, headers) as response:
            content = await read_at_most(limit, response.content, response.content_length)
        if content is None:
            raise ReplyTooLargeError(f"its answer is larger than {limit // MIB} MiB")
        return HttpReply(response.status, content)

    @asynccontextmanager
    async def stream(
        self, url: str, body: str | bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Make a request as `send` does, and leave its reply's body for the caller to read."""
        method = "GET" if body is None else "POST"
        content = (
            None
            if body is None
            else aiohttp.BytesPayload(
                body.encode() if isinstance(body, str) else body, content_type="application/json"
            )
        )
        try:
            async with self._session.request(
                method, _as_given(url), data=content, headers=headers, allow_redirects=False
            ) as response:
                yield response
        except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError) as error:
            raise NotConnectedError(_in_words(error)) from None
        except aiohttp.ConnectionTimeoutError:
            raise NotConnectedError("timed out") from None
        except ValueError:
            raise NotConnectedError("its address, its proxy or a header cannot be used") from None
        except aiohttp.ClientError as error:
            raise NoReplyError(_in_words(error)) from None


def _as_given(url: str) -> URL:
    """Parse an address without changing the escapes in its query, which may be signed."""
    parsed, query = URL(url), quote(urlsplit(url).query, safe=f"%{_ALLOWED_IN_A_QUERY}")
    return (
        URL(f"{parsed.with_query(None).with_fragment(None)}?{query}", encoded=True)
        if query
        else parsed
    )


def bearing(secret: str | None) -> dict[str, str]:
    """Return the header that carries a bearer secret, if there is one."""
    return {"Authorization": f"Bearer {secret}"} if secret else {}


async def read_at_most(limit: int, body: aiohttp.StreamReader, said: int | None) -> bytes | None:
    """Read a body whose length is `said`. Return None as soon as it is known to be too long."""
    content = bytearray()
    while max(said or 0, len(content)) <= limit:
        if body.at_eof():
            return bytes(content)
        content += await body.readany()
    return None


def _proxy_for(url: str) -> str | None:
    """Look the proxy up once. aiohttp's own way does so for each request, and reads ~/.netrc."""
    parts = urlsplit(url)
    if is_loopback(url) or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    proxies = getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _in_words(error: aiohttp.ClientError) -> str:
    """Say what went wrong. aiohttp's own text may hold the address or a header, and so a secret."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return "its certificate is not trusted"
        case aiohttp.ClientSSLError():
            return "TLS failed"
        case aiohttp.ClientConnectorDNSError():
            return "its host's name is not known"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered HTTP {error.status}"
        case TimeoutError():
            return "timed out"
        case aiohttp.ClientOSError(errno=int(number)):
            return os.strerror(number).lower()
        case aiohttp.ClientResponseError():
            return "its reply is not HTTP"
    return "the connection ended before the whole reply"
