"""The gate's peak rate, and what it keeps of that under overload, against an earlier release.

    python benchmarks/nil_overload.py [COMMIT]

Each release's gate and backend run as two processes, under today's driver, which shares the
machine. The earlier one comes from git, and needs starlette and uvicorn.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from measuring import print_table

from gatebench.nil.load.driver import drive, measured, percentile
from gatebench.nil.load.stack import OwnStack

ROOT = Path(__file__).parents[1]
EARLIER = "2d6f53b"
WARM_UP, SECONDS, STEP = 1, 4, 1.25
OVERLOADS = (1.5, 2)
GAIN, KEPT = 2, 0.9


def at_rate(source, rate):
    """On a new gate, so that no run inherits the backlog of another."""
    with ExitStack() as exits, patch.dict(os.environ, PYTHONPATH=str(source)):
        stack = OwnStack(exits)
        run = drive(stack.gated, stack.table, round(rate), WARM_UP, SECONDS)
    found = measured([run], SECONDS)
    ended = {end: np.sort(run.ms[run.ends == end]) for end in ("ok", "refused")}
    return {
        "offered": round(rate),
        "done": found["throughput"],
        "refused": len(ended["refused"]),
        "failed": found["failed"] - len(ended["refused"]) + run.dropped,
        **{f"{end} ms": percentile(times, 50) for end, times in ended.items()},
        "lag": found["driver_lag_ms"]["p99"],
    }


def peak_of(source):
    """The rate rises until the gate does less than 95% of what it is offered."""
    runs = [at_rate(source, 100)]
    while runs[-1]["done"] >= 0.95 * runs[-1]["offered"]:
        runs.append(at_rate(source, runs[-1]["offered"] * STEP))
    return max(runs, key=lambda run: run["done"])


def main(commit):
    rows, peaks, kept = [], {}, {}
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for name, source in {commit: Path(folder, "src"), "This release": ROOT / "src"}.items():
            peak = peak_of(source)
            runs = [at_rate(source, peak["done"] * times) for times in OVERLOADS]
            peaks[name], kept[name] = peak["done"], min(r["done"] for r in runs) / peak["done"]
            for run in (peak, *runs):
                cells = ["n/a" if value is None else f"{value:,.0f}" for value in run.values()]
                rows.append([name, *cells[:2], f"{run['done'] / peak['done']:.0%}", *cells[2:]])
    header = ["Gate", "Offered a second", "Done a second", "Of its peak", "Refused", "Failed"]
    print_table([*header, "A write, p50 ms", "A refusal, p50 ms", "Driver's lag, p99 ms"], rows)
    gain = peaks["This release"] / peaks[commit]
    print(f"\nThe peak is {gain:.1f} times that of {commit}.")
    missed = {"twice the peak": gain < GAIN, "90% under overload": kept["This release"] < KEPT}
    for target in filter(missed.get, missed):
        print(f"missed: {target}", file=sys.stderr)
    sys.exit(any(missed.values()))


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else EARLIER)
