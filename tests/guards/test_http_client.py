"""The rules that every HTTP request of ours follows."""

import asyncio
import gzip
import socket

import pytest
from aiohttp import web

from gatebench.base.transport.http_client import (
    HttpClient,
    NoReplyError,
    NotConnectedError,
    ReplyTooLargeError,
)
from gatebench.base.transport.http_server import serving_on_loopback


def asked(handler, times=1, seconds=None, **how):
    async def ask():
        async with serving_on_loopback("/", handler) as url, HttpClient(url, seconds) as client:
            return [await client.send(url, "{}", **how) for _ in range(times)][-1]

    return asyncio.run(ask())


def test_it_follows_no_redirect_and_keeps_no_cookie():
    seen = []

    async def moved(request):
        seen.append((request.content_type, request.headers.get("Cookie")))
        return web.Response(status=307, headers={"Location": "/", "Set-Cookie": "a=b"})

    assert asked(moved, times=2).status == 307
    assert seen == [("application/json", None)] * 2


@pytest.mark.parametrize("packed", [False, True])
def test_the_limit_is_on_the_unpacked_reply(packed):
    async def large(request):
        if packed:
            return web.Response(
                body=gzip.compress(b" " * 5000), headers={"Content-Encoding": "gzip"}
            )
        return web.Response(body=b" " * 5000)

    assert len(asked(large, limit=5000).body) == 5000
    with pytest.raises(ReplyTooLargeError):
        asked(large, limit=4999)


def test_a_request_that_may_have_arrived_is_told_from_one_that_never_left():
    async def hang_up(request):
        request.transport.close()
        return web.Response()

    async def ask(url):
        async with HttpClient(url, 0.05) as client:
            await client.send(f"{url}/?key=hunter2", "{}")

    with pytest.raises(NoReplyError) as cut:
        asked(hang_up)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(NotConnectedError, match=r"^(connection refused|timed out)$"):
            asyncio.run(ask(url))
    assert cut.type is NoReplyError


def test_only_an_address_off_loopback_goes_through_the_environments_proxy(monkeypatch):
    hosts = []

    async def proxy(request):
        hosts.append(request.host)
        return web.Response()

    async def direct(request):
        return web.Response(status=204)

    async def ask():
        async with serving_on_loopback("/", proxy) as at, serving_on_loopback("/", direct) as url:
            monkeypatch.setenv("http_proxy", at)
            monkeypatch.setenv("no_proxy", "")
            for each in (url, "http://service.invalid/"):
                async with HttpClient(each) as client:
                    await client.send(each, "{}")

    asyncio.run(ask())
    assert hosts == ["service.invalid"]
