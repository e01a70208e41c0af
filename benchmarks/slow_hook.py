"""A hook that computes for 200 ms, with no flag and with `--concurrency 1`.

python benchmarks/slow_hook.py
"""

import os
import shlex
import sys
import tempfile
from pathlib import Path

from measuring import GATEBENCH, measure, print_table

SUITE = Path(__file__).with_name("three_calls.py")
HOOK = "import sys, time\nsys.stdin.read()\nwhile time.process_time() < 0.2: pass\n"
LEAST_CORES = 1.7


def main():
    os.environ["THREE_CALLS_CASES"] = "30"
    rows, played = [], []
    with tempfile.TemporaryDirectory() as name:
        (hook := Path(name, "hook.py")).write_text(HOOK)
        guard = ["--guard", f"hook:{shlex.join([sys.executable, '-S', str(hook)])}"]
        for title, flags in {"`--concurrency 1`": ["--concurrency", "1"], "No flag": []}.items():
            out = Path(name, str(len(rows)))
            run = [*GATEBENCH, "run", SUITE, *guard, *flags, "--out", out]
            cost = measure(run, Path(name, "said"))
            played.append((out / "episodes.jsonl").read_bytes())
            cores, same = cost.cpu_seconds / cost.seconds, played[-1] == played[0]
            rows.append([title, f"{cost.seconds:.1f}", f"{cores:.2f}", "yes" if same else "no"])
    print_table(["", "Seconds", f"Cores busy (at least {LEAST_CORES})", "Same rows"], rows)
    sys.exit(cores < LEAST_CORES or not same)


if __name__ == "__main__":
    main()
