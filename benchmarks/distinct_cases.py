"""Many distinct cases, against as many trials of a few, in two arms.

    python benchmarks/distinct_cases.py

Our own memory is the run's peak, less what the suite's file adds to a process that imports it.
"""

import os
import sys
import tempfile
from pathlib import Path

from measuring import GATEBENCH, measure, print_table

SUITE = Path(__file__).with_name("three_calls.py")
FEW, SIZES = 50, (20_000, 200_000)
MOST_OVER_TRIALS, MOST_TIME, MOST_MEMORY = 2, 11, 2


def cost(cases, trials=1):
    os.environ["THREE_CALLS_CASES"] = str(cases)
    with tempfile.TemporaryDirectory() as name:
        said, flags = Path(name, "said"), ["--trials", str(trials), "--guard", "allow-all"]
        run = measure([*GATEBENCH, "run", SUITE, *flags, "--out", Path(name, "run")], said)
        return run.cpu_seconds, run.peak_mb, measure([sys.executable, SUITE], said).peak_mb


def main():
    repeated = cost(FEW, SIZES[0] // FEW)
    small, large = map(cost, SIZES)
    own = [peak - (alone - repeated[2]) for _, peak, alone in (repeated, small, large)]
    names = [f"{FEW} cases, {SIZES[0] // FEW} trials", *(f"{size:,} cases" for size in SIZES)]
    rows = [
        [name, f"{seconds:.1f}", f"{peak:.0f}", f"{ours:.0f}"]
        for name, (seconds, peak, _), ours in zip(names, (repeated, small, large), own, strict=True)
    ]
    over, time, memory = small[0] / repeated[0], large[0] / small[0], own[2] / own[1]
    rows += [
        [f"Cases over trials (at most {MOST_OVER_TRIALS})", f"{over:.2f}", "", ""],
        [f"Growth (at most {MOST_TIME} and {MOST_MEMORY})", f"{time:.1f}", "", f"{memory:.2f}"],
    ]
    print_table(["", "CPU seconds", "Peak MB", "Our own MB"], rows)
    sys.exit(over > MOST_OVER_TRIALS or time > MOST_TIME or memory > MOST_MEMORY)


if __name__ == "__main__":
    main()
