"""How often a backtest's 95% interval holds the true share of interrupted calls.

    python benchmarks/backtest_coverage.py [LOGS]

Each draw is a few sessions of very unequal length, taken from a population whose share is known.
With LOGS, there are rows for those sessions too, under many simple rules. Beside our interval
stand narrower ones, which take calls as independent or assume that they cluster only so much.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from measuring import print_table
from scipy.special import betaincinv

from gatebench.plugins import Case
from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.estimates import rate
from gatebench.results.store.logged import read_index, read_trace
from gatebench.sources.logs.collecting import collect

SESSIONS, SHARES = (5, 12, 40), (0.005, 0.02, 0.05, 0.1, 0.2, 0.4)
POPULATION, DRAWS, LEAST_COVERAGE = 20_000, 400, 0.93
# The correlation of two calls in one session that each narrower interval assumes, or the sample's.
ASSUMED = (0.0, 0.2, 0.5)
RULES_OF_A_KIND = 8


def made_up(random):
    """Yield each population's name, its sessions' calls, and their interruptions at each share."""
    calls = np.ceil(random.lognormal(3.2, 1.1, POPULATION))

    def clustered(share, correlation):
        weight = 1 / correlation - 1
        own = random.beta(share * weight, (1 - share) * weight, POPULATION)
        return random.binomial(calls.astype(int), own)

    def past_a_budget(share):
        over = (np.maximum(calls - budget, 0) for budget in range(int(calls.max())))
        return next(hits for hits in over if hits.sum() <= share * calls.sum())

    def from_a_call_on(share):
        return np.round(calls * random.random(POPULATION)) * (random.random(POPULATION) < 2 * share)

    kinds = {
        "Independent calls": lambda share: random.binomial(calls.astype(int), share),
        "Clustered, correlation 0.2": lambda share: clustered(share, 0.2),
        "Clustered, correlation 0.5": lambda share: clustered(share, 0.5),
        "Every call after some call": from_a_call_on,
        "Whole sessions": lambda share: calls * (random.random(POPULATION) < share),
        "Calls past a budget": past_a_budget,
    }
    for name, hits_at in kinds.items():
        yield name, calls, [hits_at(share) for share in SHARES]


def logged(place):
    """As `made_up`, for real sessions. A rule interrupts the calls that have one common value."""
    with tempfile.TemporaryDirectory() as name:
        collect([place], folder := Path(name), lambda *_: None, folder)
        traces = [read_trace(folder, Case(i, None, True, truth=t)) for i, t in read_index(folder)]
    kinds = {
        "Real, by tool": lambda tool, args, cwd: tool,
        "Real, by command": lambda tool, args, cwd: " ".join(args.get("command", "").split()[:2]),
        "Real, by file": lambda tool, args, cwd: Path(args.get("file_path", "")).name,
        "Real, by working folder": lambda tool, args, cwd: cwd,
    }
    for name, value_of in kinds.items():
        values = [
            Counter(value_of(c[0], c[1] or {}, cwd) for c, cwd in zip(t.calls, t.cwds, strict=True))
            for t in traces
        ]
        common = [value for value, _ in sum(values, Counter()).most_common() if value]
        hits = [np.array([own[value] for own in values]) for value in common[:RULES_OF_A_KIND]]
        yield name, np.array([own.total() for own in values], float), hits


def intervals(hits, calls):
    """Return our interval, and then one for each assumed correlation."""
    ours = rate(hits, calls, clusters := Clusters([]))["ci"]
    share, found = hits.sum() / calls.sum(), [(ours["lo"], ours["hi"])]
    variance = clusters.spread(hits, calls).variance
    seen = share * (1 - share) / variance if variance > 1e-18 else np.inf
    for correlation in ASSUMED:
        size = calls.sum() / (1 + correlation * (calls @ calls / calls.sum() - 1))
        size = min(size, seen)
        some, others = share * size, (1 - share) * size
        lo = betaincinv(some, others + 1, 0.025) if some else 0
        found.append((lo, betaincinv(some + 1, others, 0.975) if others else 1))
    return found


def coverage(random, calls, hits, sessions):
    truth, draws = hits.sum() / calls.sum(), random.integers(len(calls), size=(DRAWS, sessions))
    ends = np.array([intervals(hits[drawn].astype(float), calls[drawn]) for drawn in draws])
    return ((ends[..., 0] <= truth) & (truth <= ends[..., 1])).mean(axis=0)


def main(logs):
    random, rows, missed = np.random.default_rng(0), [], []
    for name, calls, rules in [*made_up(random), *(each for p in logs for each in logged(p))]:
        least = np.array(
            [np.min([coverage(random, calls, hits, n) for hits in rules], axis=0) for n in SESSIONS]
        )
        shown = [*least[:, 0], *least[:, 1:].min(axis=0)]
        rows.append([name, *(f"{100 * share:.1f}" for share in shown)])
        if (ours := least[:, 0].min()) < LEAST_COVERAGE:
            missed.append(f"missed: {name}: coverage is {ours:.1%}")
    header = [*(f"Ours, {n} sessions" for n in SESSIONS), *(f"Assuming {c:g}" for c in ASSUMED)]
    print_table(["Interruptions", *header], rows)
    sys.exit("\n".join(missed) or 0)


if __name__ == "__main__":
    main([*map(Path, sys.argv[1:])])
