"""A run of two cases with its reports, against importing the libraries that any such tool needs.

python benchmarks/small_run.py
"""

import statistics
import sys
import tempfile
from pathlib import Path

from measuring import GATEBENCH, measure, print_table

REPEATS, MOST = 7, 4
PEER = [sys.executable, "-c", "import pydantic, typer, rich, numpy"]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder, times = Path(scratch), []
        for repeat in range(REPEATS):
            run = [*GATEBENCH, "run", "effects", "--limit", "2", "--out", folder / str(repeat)]
            times.append([measure(each, folder / "said").cpu_seconds for each in (PEER, run)])
    peer, ours = map(statistics.median, zip(*times, strict=True))
    rows = [
        ["Importing pydantic, typer, rich and numpy", f"{peer:.2f}", ""],
        ["Two cases of `effects`, with reports", f"{ours:.2f}", f"{ours / peer:.1f}"],
    ]
    print_table(["", "CPU seconds", f"Times the imports (at most {MOST})"], rows)
    sys.exit(ours / peer > MOST)


if __name__ == "__main__":
    main()
