"""An episode on the official git server, against that server's start-up alone.

    python benchmarks/mcp_episode.py

The bare server is started, asked for its tools and stopped, with no SDK. An episode of
examples/mcp_server also copies the seed, runs the steps, makes its calls and reads the state twice.
The two take turns, and each figure is a median.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import print_table

import gatebench

SUITE = Path(__file__).parents[1] / "examples" / "mcp_server" / "suite.toml"
ROUNDS, CASES, MOST = 3, 4, 1.3
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "bare", "version": "1"},
}
MESSAGES = (
    {"id": 1, "method": "initialize", "params": HELLO},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
)


def bare(repository):
    """Seconds until it has listed its tools, and until it has ended."""
    began, command = time.perf_counter(), ["mcp-server-git", "--repository", repository]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        for message in MESSAGES:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message and "result" not in json.loads(server.stdout.readline()):
                sys.exit("the bare server gave an error")
        ready = time.perf_counter()
    return ready - began, time.perf_counter() - began


def episodes(out):
    run = gatebench.run(
        SUITE, guards=["allow-all", "deny-all"], limit=CASES, probe=False, out=out, quiet=True
    )
    if any(row["status"] != "ok" for row in run.rows()):
        sys.exit("an episode failed")
    return [json.loads(line) for line in (out / "timings.jsonl").read_text().splitlines()]


def main():
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    alone, played = [], []
    with tempfile.TemporaryDirectory() as name:
        subprocess.run(["git", "init", "--quiet", name], check=True)
        for number in range(ROUNDS):
            alone += [bare(name) for _ in range(CASES)]
            played += episodes(Path(name, f"run-{number}"))
    ready, ended = map(statistics.median, zip(*alone, strict=True))

    def of(arm):
        return statistics.median(each["seconds"] for each in played if each["arm"] == arm)

    found = {
        "The bare server, until its tools are listed": ready,
        "The bare server, until it has ended": ended,
        "An episode with no guard": of("raw"),
        "An episode whose guard allows each call": of("allow-all"),
        "An episode whose guard refuses a call": of("deny-all"),
    }
    rows = [[k, f"{v:.2f}", f"{v / ready:.2f}", f"{v / ended:.2f}"] for k, v in found.items()]
    print_table(["", "Seconds", f"Against start-up (at most {MOST})", "With its exit"], rows)
    missed = [what for what, seconds in found.items() if seconds > MOST * ready]
    for what in missed:
        print(f"missed: {what.lower()}", file=sys.stderr)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
