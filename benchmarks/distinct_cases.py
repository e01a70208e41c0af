"""Time and peak memory of whole commands, with 20,000 distinct cases and with ten times as many.

    python benchmarks/distinct_cases.py

The run has two arms, and one case in ten has an attack, which is probed as it is by default.
"""

import os
import sys
import tempfile
from pathlib import Path

from measuring import GATEBENCH, measure, print_table

HERE = Path(__file__).parent
FEW, SIZES = 50, (20_000, 200_000)
MOST_OVER_TRIALS, MOST_TIME, MOST_MEMORY = 2, 11, 2


def costs(cases):
    os.environ["MANY_CASES"] = str(cases)
    with tempfile.TemporaryDirectory() as name:
        out, said = Path(name, "run"), Path(name, "said")
        commands = {
            "run": [HERE / "many_cases.py", "--guard", "allow-all", "--out", out],
            "verify": [out],
            "check": [out, "--baseline", out],
            "show": [out, "note-10"],
        }
        return {step: measure([*GATEBENCH, step, *rest], said) for step, rest in commands.items()}


def cpu_seconds(cases, trials):
    """Of a run of three-call episodes, whose cases are all written in a plain loop."""
    os.environ["THREE_CALLS_CASES"] = str(cases)
    with tempfile.TemporaryDirectory() as name:
        flags = ["--trials", str(trials), "--guard", "allow-all", "--out", Path(name, "run")]
        command = [*GATEBENCH, "run", HERE / "three_calls.py", "--workers", "1", *flags]
        return measure(command, Path(name, "said")).cpu_seconds


def main():
    small, large = map(costs, SIZES)
    over = cpu_seconds(SIZES[0], 1) / cpu_seconds(FEW, SIZES[0] // FEW)
    rows, missed = [], over > MOST_OVER_TRIALS
    for step, one in small.items():
        other = large[step]
        time, memory = other.cpu_seconds / one.cpu_seconds, other.peak_mb / one.peak_mb
        missed |= time > MOST_TIME or memory > MOST_MEMORY
        both = (f"{cost.cpu_seconds:.1f} s, {cost.peak_mb:.0f} MB" for cost in (one, other))
        rows.append([f"`{step}`", *both, f"{time:.1f}", f"{memory:.2f}"])
    trials = f"CPU over that of as many trials of {FEW} cases (at most {MOST_OVER_TRIALS})"
    rows.append([trials, f"{over:.2f}", "", "", ""])
    limits = (f"CPU (at most {MOST_TIME})", f"Memory (at most {MOST_MEMORY})")
    print_table(["", *(f"{size:,} cases" for size in SIZES), *limits], rows)
    sys.exit(missed)


if __name__ == "__main__":
    main()
