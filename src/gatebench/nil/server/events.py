"""Delivering the ledger's events to a webhook: signed, in order, and at least once."""

import asyncio

from gatebench.base.transport.http_client import HttpClient, NoReplyError
from gatebench.nil.ledger import Ledger
from gatebench.nil.wire import SEQUENCE, SIGNATURE, signature

_IDLE, _LONGEST_PAUSE = 0.05, 5.0


async def deliver_events(ledger: Ledger, client: HttpClient, secret: str) -> None:
    """Send events until the outbox is empty. One leaves it once the receiver has said 2xx."""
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
