"""CPU for one episode, against the same three-call episode in Inspect AI.

    python -m venv .venvs/inspect && .venvs/inspect/bin/pip install inspect-ai==0.3.298
    python benchmarks/episode_speed.py .venvs/inspect/bin/python

Each side runs at two sizes on one core, and the difference is divided by the extra episodes. That
leaves out start-up, and keeps in logs, evidence and reports. A guarded episode is what a second arm
adds. Each figure is the median of three rounds, in which the sides take turns.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from measuring import GATEBENCH, measure, print_table

HERE = Path(__file__).parent
SUITE = HERE / "three_calls.py"
ROUNDS, PEER_SIZES = 3, (20, 320)
# The suite, then the flags of a small run and of a large one, and the least ratio.
EPISODES = {
    "Three calls, a Python guard": (
        [SUITE, "--trials", "200"],
        ["--guard", "raw"],
        ["--guard", f"py:{SUITE}:check"],
        60,
    ),
    "The same guard in a file of its own": (
        [SUITE, "--trials", "200"],
        ["--guard", "raw"],
        ["--guard", f"py:{HERE / 'note_guard.py'}:check"],
        60,
    ),
    "Three calls, a built-in guard": (
        [SUITE, "--trials", "200"],
        ["--guard", "raw"],
        ["--guard", "allow-all"],
        50,
    ),
    "`effects`, its default arms": (["effects"], ["--trials", "1"], ["--trials", "6"], 25),
    "`shift`, its default arms": (
        ["shift"],
        ["--set", "scenarios=1"],
        ["--set", "scenarios=4"],
        25,
    ),
}


def peer_ms(python, folder):
    command = [python, HERE / "inspect_peer.py"]
    small, large = (
        measure([*command, str(size), folder / "logs"], folder / "output").cpu_seconds
        for size in PEER_SIZES
    )
    return 1000 * (large - small) / (PEER_SIZES[1] - PEER_SIZES[0])


def our_ms(suite, sizes):
    seconds, episodes = [], []
    for flags in sizes:
        with tempfile.TemporaryDirectory() as name:
            out = Path(name, "run")
            command = [*GATEBENCH, "run", *suite, *flags, "--workers", "1", "--out", out]
            seconds.append(measure(command, Path(name, "output")).cpu_seconds)
            episodes.append(len((out / "episodes.jsonl").read_bytes().splitlines()))
    return 1000 * (seconds[1] - seconds[0]) / (episodes[1] - episodes[0])


def main(peer_python):
    rounds = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as name:
            ours = [our_ms(suite, sizes) for suite, *sizes, _ in EPISODES.values()]
            rounds.append([peer_ms(peer_python, Path(name)), *ours])
    peer, *ours = map(statistics.median, zip(*rounds, strict=True))
    targets = [least for *_, least in EPISODES.values()]
    rows = [
        [name, f"{cost:.2f}", f"1/{peer / cost:.0f}", f"1/{least}"]
        for name, cost, least in zip(EPISODES, ours, targets, strict=True)
    ]
    first = ["Inspect AI: three calls, its mock model, an approval policy", f"{peer:.1f}", "", ""]
    print_table(["Episode", "CPU ms", "Against Inspect AI", "Target"], [first, *rows])
    sys.exit(any(peer / cost < least for cost, least in zip(ours, targets, strict=True)))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
