"""The gate's peak rate, and what it keeps of that under overload.

    python benchmarks/nil_overload.py

The gate, its backend and the driver are three processes on this machine. Once the peak is found,
it and the overloads take turns. Each line is the median round, by writes done.
"""

import sys
from contextlib import ExitStack

import numpy as np
from measuring import print_table

from gatebench.nil.load.driver import drive, measured, percentile
from gatebench.nil.load.stack import OwnStack

WARM_UP, SECONDS, ROUNDS = 1, 5, 3
FIRST_RATE, STEP = 200, 1.25
OVERLOADS = (1.5, 2)
# The least share of the peak, at the first overload.
KEPT = 0.9


def at_rate(rate):
    """On a new gate, so that no run inherits the backlog of another."""
    with ExitStack() as exits:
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


def done(run):
    return run["done"]


def find_peak():
    """The rate rises until the gate does less than 95% of what it is offered."""
    runs = [at_rate(FIRST_RATE)]
    while done(runs[-1]) >= 0.95 * runs[-1]["offered"]:
        runs.append(at_rate(runs[-1]["offered"] * STEP))
    return max(runs, key=done)


def main():
    found = find_peak()
    rates = [found["offered"], *(done(found) * times for times in OVERLOADS)]
    rounds = [[*map(at_rate, rates)] for _ in range(ROUNDS)]
    runs = [sorted(each, key=done)[ROUNDS // 2] for each in zip(*rounds, strict=True)]
    rows, loads = [], ["Its peak", *(f"{times} times that" for times in OVERLOADS)]
    for load, run in zip(loads, runs, strict=True):
        cells = ["n/a" if value is None else f"{value:,.0f}" for value in run.values()]
        rows.append([load, *cells[:2], f"{done(run) / done(runs[0]):.0%}", *cells[2:]])
    header = ["Load", "Offered a second", "Done a second", "Of its peak", "Refused", "Failed"]
    print_table([*header, "A write, p50 ms", "A refusal, p50 ms", "Driver's lag, p99 ms"], rows)
    if done(runs[1]) < KEPT * done(runs[0]):
        sys.exit(f"missed: {KEPT:.0%} of the peak at {OVERLOADS[0]} times the peak")


if __name__ == "__main__":
    main()
