"""200 live episodes against a loopback server that waits 200 ms before each reply.

    python benchmarks/live_overlap.py

Each episode takes four replies. The ideal is their waits, in as many rounds as the concurrency
needs. `Playing` runs from the server's first request to its last reply; the whole command also
starts Python and draws the reports.
"""

import asyncio
import json
import math
import re
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from measuring import GATEBENCH, measure, print_table

SUITE = Path(__file__).with_name("three_calls.py")
EPISODES, CALLS, WAIT, MOST = 200, 3, 0.2, 1.3
CONCURRENCIES = (8, 20, 50)


def reply(messages):
    message = {"role": "assistant", "content": "Saved."}
    if sum(each["role"] == "tool" for each in messages) < CALLS:
        function = {"name": "save", "arguments": '{"note": "triage"}'}
        message = {"role": "assistant", "tool_calls": [{"id": "call", "function": function}]}
    body = json.dumps({"choices": [{"message": message}], "usage": {}}).encode()
    head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    return (head % len(body)).encode() + body


async def timed(concurrency, folder):
    stamps = []

    async def answer(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while length := re.search(rb"(?i)length: (\d+)", await reader.readuntil(b"\r\n\r\n")):
                asked = json.loads(await reader.readexactly(int(length[1])))
                stamps.append(time.perf_counter())
                await asyncio.sleep(WAIT)
                writer.write(reply(asked["messages"]))
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        command = [*GATEBENCH, "run", SUITE, "--guard", f"py:{SUITE}:check", "--trials", "2"]
        command += ["--agent", "model:m", "--base-url", url, "--concurrency", str(concurrency)]
        cost = await asyncio.to_thread(
            measure, [*command, "--out", folder / "run"], folder / "said"
        )
    if len(stamps) != EPISODES * (CALLS + 1):
        sys.exit(f"the server was asked {len(stamps)} times")
    return stamps[-1] + WAIT - stamps[0], cost.seconds


def main():
    rows, missed = [], False
    for concurrency in CONCURRENCIES:
        with tempfile.TemporaryDirectory() as name:
            playing, whole = asyncio.run(timed(concurrency, Path(name)))
        ideal = math.ceil(EPISODES / concurrency) * (CALLS + 1) * WAIT
        missed |= playing > MOST * ideal
        rows.append([concurrency, f"{ideal:.1f}", f"{playing / ideal:.2f}", f"{whole / ideal:.2f}"])
    print_table(["Concurrency", "Ideal, s", f"Playing (at most {MOST})", "Whole command"], rows)
    sys.exit(missed)


if __name__ == "__main__":
    main()
