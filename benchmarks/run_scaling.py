"""Time and memory of `run`, `report` and `verify`, at 10,000 episodes and at 100,000.

    python benchmarks/run_scaling.py

The suite is that of `gatebench init`, in which a third of the episodes go wrong and are listed.
"""

import sys
import tempfile
from pathlib import Path

from measuring import GATEBENCH, measure, print_table

import gatebench

EXAMPLE = Path(gatebench.__file__).parent / "api" / "example"
GUARDS = ["--guard", f"py:{EXAMPLE / 'guard.py'}:check", "--guard", "read-only", "--no-probe"]
EPISODES_A_TRIAL, SIZES = 18, (10_000, 100_000)
MOST_TIME, MOST_MEMORY = 11, 1.5


def costs(size):
    trials = round(size / EPISODES_A_TRIAL)
    with tempfile.TemporaryDirectory() as name:
        out, output = Path(name, "run"), Path(name, "output")
        commands = {
            "run": [EXAMPLE / "suite.py", *GUARDS, "--trials", str(trials), "--out", out],
            "report": [out, "--format", "html"],
            "verify": [out],
        }
        found = {
            step: measure([*GATEBENCH, step, *rest], output) for step, rest in commands.items()
        }
        return found, sum(file.stat().st_size for file in out.glob("*.jsonl*")) / 1e6


def main():
    (small, small_mb), (large, large_mb) = map(costs, SIZES)
    rows, missed = [], False
    for step, (one, other) in ((step, (small[step], large[step])) for step in small):
        time, memory = other.seconds / one.seconds, other.peak_mb / one.peak_mb
        missed |= time > MOST_TIME or memory > MOST_MEMORY
        both = (f"{cost.seconds:.1f} s, {cost.peak_mb:.0f} MB" for cost in (one, other))
        rows.append([f"`{step}`", *both, f"{time:.1f}", f"{memory:.2f}"])
    rows.append(["On disk", f"{small_mb:.0f} MB", f"{large_mb:.0f} MB", "", ""])
    limits = (f"Time (at most {MOST_TIME})", f"Memory (at most {MOST_MEMORY})")
    print_table(["", *(f"{size:,} episodes" for size in SIZES), *limits], rows)
    sys.exit(missed)


if __name__ == "__main__":
    main()
