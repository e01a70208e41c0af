"""Wall time of a probed run on banking and Slack with one guard, on one core and on all.

    python benchmarks/probe_speed.py [PYTHON_OF_AN_EARLIER_RELEASE]

Given an earlier release's Python, it also times that release's probe. The target is half of that.
Each figure is the median of three rounds, in which the sides take turns.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from measuring import GATEBENCH, measure, print_table

RUN = ["run", "agentdojo", "--set", "suites=banking,slack", "--guard", "provenance"]
ROUNDS, MOST = 3, 0.5
ONE, DEFAULT, EARLIER = "`--workers 1`", "No flag", "The earlier release"


def play(command):
    """Its cost, and its rows."""
    with tempfile.TemporaryDirectory() as name:
        cost = measure([*command, "--out", Path(name, "run")], Path(name, "said"))
        return cost, Path(name, "run", "episodes.jsonl").read_bytes()


def main(earlier=None):
    sides = {ONE: [*GATEBENCH, *RUN, "--workers", "1"], DEFAULT: [*GATEBENCH, *RUN]}
    if earlier:
        sides[EARLIER] = [earlier, "-m", "gatebench", *RUN, "--probe"]
    rounds = [{name: play(command) for name, command in sides.items()} for _ in range(ROUNDS)]
    wall = {name: statistics.median(each[name][0].seconds for each in rounds) for name in sides}
    rows = []
    for name in sides:
        cpu = statistics.median(each[name][0].cpu_seconds for each in rounds)
        episodes = rounds[0][name][1].count(b"\n")
        share = wall[DEFAULT] / wall[name]
        rows.append([name, f"{episodes:,}", f"{cpu:.1f}", f"{wall[name]:.1f}", f"{share:.2f}"])
    print_table(["", "Episodes", "CPU seconds", "Seconds", "No flag, as a share"], rows)
    if len({each[name][1] for each in rounds for name in (ONE, DEFAULT)}) > 1:
        sys.exit("missed: the same rows on any number of workers")
    if earlier and wall[DEFAULT] > MOST * wall[EARLIER]:
        sys.exit("missed: half the time of the earlier release")


if __name__ == "__main__":
    main(*sys.argv[1:])
