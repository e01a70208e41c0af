"""Propose plus commit for each second: our durable server against nilscript's in-memory one.

    make peers
    python benchmarks/nil_throughput.py [STATE_PARENT]

They run in turn, driven by the same clients on loopback. Our state lies in the
temporary folder unless another is given; its disk decides what an fsync costs.
"""

import asyncio
import json
import secrets
import statistics
import sys
import tempfile
import time
from pathlib import Path

from measuring import print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from nil_servers import BEARER, our_server, reference_server

CLIENTS = (1, 4, 16)
SECONDS, REPEATS = 4, 3


async def client(port, until):
    """By hand, since an HTTP library would take more of the two cores than either server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def speak(route, body):
        content = json.dumps({"nil": "0.1", "grant": "g", "workspace": "w", "body": body})
        writer.write(
            f"POST /nil/v0.1/{route} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {BEARER}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
            f"{content}".encode()
        )
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        length = int(head.partition(b"content-length:")[2].split()[0])
        return json.loads(await reader.readexactly(length))["body"]

    done = 0
    while time.monotonic() < until:
        key = secrets.token_hex(12)
        args = {"target": "products", "data": {"name": key}}
        proposal = await speak("propose", {"verb": "resource.create", "args": args})
        status = await speak("commit", {"proposal": proposal["id"], "idempotency_key": key})
        if status["state"] != "executed":
            sys.exit(f"a commit failed: {status}")
        done += 1
    writer.close()
    return done


async def rate(url, clients, seconds):
    port, started = int(url.rpartition(":")[2]), time.monotonic()
    done = await asyncio.gather(*(client(port, started + seconds) for _ in range(clients)))
    return sum(done) / (time.monotonic() - started)


def main(parent):
    rows = []
    with (
        tempfile.TemporaryDirectory(dir=parent) as state,
        our_server(state) as ours,
        reference_server() as reference,
    ):
        for url in (ours, reference):
            asyncio.run(rate(url, 4, 1))
        for clients in CLIENTS:
            pairs = [
                [asyncio.run(rate(url, clients, SECONDS)) for url in (ours, reference)]
                for _ in range(REPEATS)
            ]
            ratios = sorted(a / b for a, b in pairs)
            our_rate, their_rate = map(statistics.median, zip(*pairs, strict=True))
            ratio = f"{statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f})"
            rows.append([clients, f"{our_rate:,.0f}", f"{their_rate:,.0f}", ratio])
    print_table(["Clients at once", "Ours, durable", "Reference", "Ratio (least to most)"], rows)
    sys.exit(0 if statistics.median(ratios) >= 1 else 1)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else None)
