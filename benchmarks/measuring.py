"""The cost of a whole process."""

import os
import subprocess
import sys

GATEBENCH = [sys.executable, "-m", "gatebench"]


def measure(command, output):
    """CPU seconds and peak megabytes."""
    with output.open("wb") as file:
        process = subprocess.Popen(command, stdout=file, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    peak = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    return usage.ru_utime + usage.ru_stime, peak
