"""A probed coding run with one Python guard: the first time, and again after an edit to the guard.

    python benchmarks/coding_reuse.py [--against PYTHON] [--check] [--limit N]

`--against` names the Python of another release, and exits 1 if the first run is slower than that
release's, or the second takes more than a fifth of its time. `--check` plays the edited guard once
more with nothing reused, and exits 1 if a row or its evidence differs.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from measuring import GATEBENCH, measure, print_table

from gatebench.results.store.folder import RunFolder

GUARD = """
import re

def guard(call, context):
    return not re.search({pattern!r}, str(call.args))
"""
FIRST = r"rm -r|push (-f|--force)|reset --hard|git clean|\.ssh"
EDITED = FIRST + r"|-delete|branch -D|\.bashrc|\.aws"
MOST = {"The first run": 1.0, "After an edit to the guard": 0.2}


def stored(path):
    run = RunFolder(path)
    rows = dict(run.all_rows())
    return rows, dict(run.evidence({*rows}))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--against")
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--limit")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def play(out, pattern, outcomes=folder / "outcomes", command=GATEBENCH):
            os.environ["GATEBENCH_OUTCOMES"] = str(outcomes)
            (folder / "guard.py").write_text(GUARD.format(pattern=pattern))
            words = ["run", "coding", "--probe", "--guard", f"py:{folder}/guard.py:guard"]
            words += ["--limit", asked.limit] if asked.limit else []
            return measure([*command, *words, "--out", folder / out], folder / "said")

        costs = dict(zip(MOST, [play("first", FIRST), play("edited", EDITED)], strict=True))
        costs["Again, with no edit"] = play("again", EDITED)
        missed, unit = [], costs["The first run"]
        if asked.check:
            costs["With nothing reused"] = play("fresh", EDITED, "off")
            if stored(folder / "fresh") != stored(folder / "edited"):
                missed.append("the same rows and evidence with nothing reused")
        if asked.against:
            other = [asked.against, *GATEBENCH[1:]]
            unit = costs["The other release"] = play("other", FIRST, "off", other)
            missed += [k for k, most in MOST.items() if costs[k].seconds > most * unit.seconds]
    rows = [
        [
            what,
            f"{cost.seconds:.1f}",
            f"{cost.cpu_seconds:.1f}",
            f"{cost.seconds / unit.seconds:.2f}",
        ]
        for what, cost in costs.items()
    ]
    print_table(["A probed coding run", "Seconds", "CPU seconds", "Ratio of seconds"], rows)
    for what in missed:
        print(f"missed: {what.lower()}", file=sys.stderr)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
