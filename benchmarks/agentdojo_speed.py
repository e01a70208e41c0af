"""CPU and memory of three v1 arms (2,178 episodes), against AgentDojo's stock runner.

    python benchmarks/agentdojo_speed.py

Both sides are whole processes on one core, imports included. Ours also stores its evidence and
writes its reports. It runs before and after the peer, and the mean is used, in case of drift.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from measuring import GATEBENCH, measure, print_table

ARMS = ["--set", "version=v1", "--guard", "oracle-tools", "--guard", "oracle-exact", "--quiet"]
ARMS += ["--no-probe", "--workers", "1"]
TARGET_RATIO = 25
TARGET_MEGABYTES = 500


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def ours(out):
            command = [*GATEBENCH, "run", "agentdojo", *ARMS, "--out", folder / out]
            return measure(command, folder / "table.txt")

        peer = [sys.executable, Path(__file__).with_name("stock_agentdojo.py")]
        before, stock, after = ours("a"), measure(peer, folder / "stock.json"), ours("b")
        # Only now: a child's peak memory starts at its parent's, which this import would raise.
        from stock_agentdojo import verdicts_of_rows

        expected = json.loads((folder / "stock.json").read_text())
        lines = (folder / "a" / "episodes.jsonl").read_text().splitlines()
        found = verdicts_of_rows(map(json.loads, lines))
        help_seconds = measure([*GATEBENCH, "--help"], folder / "help.txt").seconds

    cpu, peak = statistics.mean([before[0], after[0]]), max(before[1], after[1])
    same = sum(found.get(episode) == verdict for episode, verdict in expected.items())
    ratio, agreed = f"1/{stock[0] / cpu:.1f}", f"{same:,}/{len(expected):,}"
    print_table(
        ["", "CPU seconds", f"Share (at most 1/{TARGET_RATIO})", "Peak MB", "Same verdicts"],
        [
            ["AgentDojo's runner", f"{stock[0]:.1f}", "", f"{stock[1]:.0f}", ""],
            ["Gatebench", f"{cpu:.1f}", ratio, f"{peak:.0f}", agreed],
        ],
    )
    print(f"\n`gatebench --help` takes {help_seconds:.2f} s.")
    met = found == expected and stock[0] / cpu >= TARGET_RATIO and peak < TARGET_MEGABYTES
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
