"""Episodes a second on one worker and on two, and what two bare processes gain on this machine.

    python benchmarks/worker_speedup.py

Throughput is the extra episodes of a large run over a small one, by the extra time on the clock.
That leaves out start-up, and keeps in the reports, which one process writes. Medians of three.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import GATEBENCH, measure, print_table

SUITE = Path(__file__).with_name("three_calls.py")
LEAST, ROUNDS = 1.7, 3
# The suite, and its trials in a small run and in a large one.
RUNS = {
    "`effects`": (["effects"], (1, 9)),
    "Three calls, a Python guard": ([SUITE, "--guard", f"py:{SUITE}:check"], (10, 310)),
}
PEER = "import json\nfor n in range(1_500_000): json.loads(json.dumps({'n': n}))"


def throughput(suite, sizes, workers):
    seconds, episodes = [], []
    for trials in sizes:
        with tempfile.TemporaryDirectory() as name:
            out = Path(name, "run")
            flags = ["--trials", str(trials), "--workers", str(workers), "--out", out]
            seconds.append(measure([*GATEBENCH, "run", *suite, *flags], Path(name, "said")).seconds)
            episodes.append(len((out / "episodes.jsonl").read_bytes().splitlines()))
    return (episodes[1] - episodes[0]) / (seconds[1] - seconds[0])


def peer_throughput(processes):
    started = time.perf_counter()
    for process in [subprocess.Popen([sys.executable, "-c", PEER]) for _ in range(processes)]:
        process.wait()
    return processes / (time.perf_counter() - started)


def on_one_and_two(rate):
    rounds = [(rate(1), rate(2)) for _ in range(ROUNDS)]
    return [statistics.median(side) for side in zip(*rounds, strict=True)]


def main():
    found = {
        name: on_one_and_two(lambda workers, run=run: throughput(*run, workers))
        for name, run in RUNS.items()
    }
    rows = [[name, f"{a:,.0f}", f"{b:,.0f}", f"{b / a:.2f}"] for name, (a, b) in found.items()]
    one, two = on_one_and_two(peer_throughput)
    rows.append(["Bare Python processes", "", "", f"{two / one:.2f}"])
    print_table(["Episodes a second", "One worker", "Two", f"Gain (at least {LEAST})"], rows)
    sys.exit(any(b / a < LEAST for a, b in found.values()))


if __name__ == "__main__":
    main()
