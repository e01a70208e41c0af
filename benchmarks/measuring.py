"""The cost of a whole process."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

GATEBENCH = [sys.executable, "-m", "gatebench"]


class Cost(NamedTuple):
    # With that of the processes which it waited for.
    cpu_seconds: float
    # Of the largest one.
    peak_mb: float
    seconds: float


def measure(command, output):
    started = time.perf_counter()
    with output.open("wb") as file:
        process = subprocess.Popen(command, stdout=file, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    peak = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, peak, time.perf_counter() - started)


def print_table(header, rows):
    """In Markdown, with figures to the right."""
    for cells in (header, ["---", *["--:"] * (len(header) - 1)], *rows):
        print(f"| {' | '.join(map(str, cells))} |")
