"""What an episode costs each part of a Dask cluster on loopback, and ten million times that.

    python benchmarks/cluster_cost.py

Each cost is the difference between a run of 10,000 three-call episodes and one of 60,000.
"""

import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil
from measuring import GATEBENCH, measure, print_table

SUITE = Path(__file__).with_name("three_calls.py")
TRIALS, EPISODES_A_TRIAL, LARGE = (100, 600), 100, 10_000_000
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def start(stack, *words):
    command = [sys.executable, "-m", "dask", *words, *ON_LOOPBACK]
    process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
    stack.callback(process.kill)
    return psutil.Process(process.pid)


def cpu_of(processes):
    """Their own, and that of the children which have ended."""
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def costs(address, scheduler, workers, trials):
    before = cpu_of(scheduler), cpu_of(workers)
    with tempfile.TemporaryDirectory() as name:
        out = Path(name, "run")
        flags = ["--guard", f"py:{SUITE}:check", "--trials", str(trials), "--cluster", address]
        run = measure([*GATEBENCH, "run", SUITE, *flags, "--out", out], Path(name, "said"))
        on_disk = sum(file.stat().st_size for file in out.glob("*.jsonl*"))
    spent = cpu_of(workers) - before[1], cpu_of(scheduler) - before[0], run.cpu_seconds
    return *spent, on_disk, run.peak_mb * 2**20


def main():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:
        scheduler = [start(stack, "scheduler", "--port", str(port))]
        workers = [start(stack, "worker", address, "--nthreads", "1", "--no-nanny") for _ in "12"]
        costs(address, scheduler, workers, 1)
        small, large = (costs(address, scheduler, workers, trials) for trials in TRIALS)
    extra = (TRIALS[1] - TRIALS[0]) * EPISODES_A_TRIAL
    *cpu, disk, memory = ((more - less) / extra for less, more in zip(small, large, strict=True))
    parts = ("Workers, CPU", "Scheduler, CPU", "Your process, CPU, with the reports")
    rows = [
        [part, f"{1000 * each:.3f} ms", f"{LARGE * each / 60:.0f} minutes"]
        for part, each in zip(parts, cpu, strict=True)
    ]
    rows += [
        [part, f"{each:,.0f} bytes", f"{LARGE * each / 1e9:.1f} GB"]
        for part, each in (("Your disk", disk), ("Your process, memory", memory))
    ]
    print_table(["Part", "One episode", "Ten million, by extrapolation"], rows)


if __name__ == "__main__":
    main()
