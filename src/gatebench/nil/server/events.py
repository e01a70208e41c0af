"""Delivering the ledger's events to a webhook: signed, in order, and at least once."""

import asyncio

import aiohttp

from gatebench.nil.ledger import Ledger
from gatebench.nil.wire import SEQUENCE, SIGNATURE, signature

_IDLE, _LONGEST_PAUSE = 0.05, 5.0


async def deliver_events(
    ledger: Ledger, client: aiohttp.ClientSession, url: str, secret: str
) -> None:
    """Until the outbox is empty. An event leaves it only once the receiver has said 2xx."""
    while events := ledger.undelivered():
        # Or an event might tell of something that a crash then takes back.
        await ledger.durable()
        for id, sequence, event in events:
            content, pause = event.encode(), _IDLE
            headers = {
                "Content-Type": "application/json",
                SIGNATURE: signature(secret, content),
                SEQUENCE: str(sequence),
            }
            while not await _accepted(client, url, content, headers):
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            ledger.delivered(id)
            await ledger.durable()


async def _accepted(
    client: aiohttp.ClientSession, url: str, content: bytes, headers: dict[str, str]
) -> bool:
    try:
        async with client.post(url, data=content, headers=headers, allow_redirects=False) as got:
            return 200 <= got.status < 300
    except aiohttp.ClientError:
        return False
