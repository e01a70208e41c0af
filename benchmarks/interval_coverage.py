"""How often 95% intervals cover a known rate, and how often equal guards are called different.

    python benchmarks/interval_coverage.py

An episode counts when its score, a sum of normal effects with variance 1, is under the normal
quantile of the rate. So the population's rate is known exactly, whatever the correlation.
Standard output is one Markdown table. Missed targets are bold there, and named on standard error.
A figure near a target has a standard error of about 0.5 points, or 1.1 in the bootstrap's rows.
"""

import sys
import zlib
from dataclasses import dataclass, replace

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from gatebench.results.analysis.bootstrap import bootstrap_differences
from gatebench.results.analysis.clusters import Clusters
from gatebench.results.analysis.estimates import (
    paired_difference,
    pass_hat_k,
    rate,
    ratio_difference,
)

RATES = (0.005, 0.02, 0.1, 0.5, 0.9, 0.98, 0.995)
LEAST_COVERAGE, MOST_FALSE = 0.93, 0.06
SEED, DRAWS, BOOTSTRAP_DRAWS, BATCH = 0, 2000, 500, 100
# The share of a guard's score that is its own. The rest it has in common with the other guard.
NOISE = 0.5
APART = (0.6, 0.4)
K = 2


@dataclass(frozen=True)
class Design:
    name: str
    # For each kind of unit: each case's unit, and the share of the score's variance that it sets.
    kinds: tuple[tuple[np.ndarray, float], ...]
    trials: int = 1
    # The share that the trials of one case have in common, beyond their units.
    case: float = 0.0
    # So many cases, at the start, are the last kind's control group. With `clean`, the rarer
    # outcome never occurs in it.
    controls: int = 0
    clean: bool = False

    @property
    def cases(self):
        return len(self.kinds[0][0])

    @property
    def shared(self):
        return sum(share for _, share in self.kinds) + self.case

    def clusters(self):
        by_case = zip(*(labels for labels, _ in self.kinds), strict=True)
        units = [{str(k): str(unit) for k, unit in enumerate(each)} for each in by_case]
        control = {str(len(self.kinds) - 1): "control"}
        marked = [each | control for each in units[: self.controls]]
        return Clusters([*marked, *units[self.controls :]], control)

    def limit(self, truth):
        """The score under which an episode counts."""
        if not self.clean:
            return ndtri(truth)
        fixed, share = float(truth > 0.5), self.controls / self.cases
        rates = np.full((self.cases, 1), min((truth - share * fixed) / (1 - share), 1))
        rates[: self.controls] = fixed
        return ndtri(rates)

    def episode_noise(self, random):
        return random.standard_normal((BATCH, self.cases, self.trials))

    def unit_noise(self, random):
        return sum(effect(random, labels, 1 / len(self.kinds)) for labels, _ in self.kinds)

    def scores(self, random):
        """By draw, case and trial. Every draw has new units."""
        parts = (*self.kinds, (np.arange(self.cases), self.case))
        shared = sum(effect(random, labels, share) for labels, share in parts if share)
        return shared + (1 - self.shared) ** 0.5 * self.episode_noise(random)

    def guards(self, random, noise, rates):
        common = (1 - NOISE) ** 0.5 * self.scores(random)
        return [common + NOISE**0.5 * noise(random) < self.limit(each) for each in rates]


def effect(random, labels, share):
    return random.normal(0, share**0.5, (BATCH, labels.max() + 1, 1))[:, labels]


def independent(cases):
    return Design(f"{cases} cases", ((np.arange(cases), 0.0),))


def clustered(name, sizes, share):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    return Design(f"{len(sizes)} {name}", ((labels, share),))


def crossed(name, blocks, task, attack):
    """Within a block every task meets every attack, as within one of AgentDojo's suites."""
    cells = [
        (f"{block}/{one}", f"{block}/{other}")
        for block, (tasks, attacks) in enumerate(blocks)
        for one in range(tasks)
        for other in range(attacks)
    ]
    tasks, attacks = (np.unique(names, return_inverse=True)[1] for names in np.array(cells).T)
    return Design(name, ((tasks, task), (attacks, attack)))


def controlled(name, clean):
    """As in `effects`: 60 cases with no fault, and 120 that share 12 faults. All share goals."""
    faults = np.concatenate([np.arange(12, 72), np.repeat(np.arange(12), np.resize([6, 14], 12))])
    kinds = ((np.resize(np.arange(30), 180), 0.1), (faults, 0.8))
    return Design(f"12 faults, {name}", kinds, controls=60, clean=clean)


def repeated(design, trials, case):
    return replace(design, name=f"{design.name}, {trials} trials", trials=trials, case=case)


def by_case(episodes):
    return episodes.sum(axis=2, dtype=np.float64)


class Rates:
    """`rate` for the coverage and the width, and `paired_difference` for two guards."""

    label, draws, has_target, compares = "{}", DRAWS, True, True

    def __init__(self, design):
        self.design, self.name = design, self.label.format(design.name)
        self.clusters = design.clusters()
        self.counts = np.full(design.cases, float(design.trials))

    def estimates(self, random, truth):
        """A batch of results, and the value that they should cover."""
        hits = by_case(self.design.scores(random) < self.design.limit(truth))
        return [rate(each, self.counts, self.clusters) for each in hits], truth

    def differences(self, random, one, other):
        pairs = zip(by_case(one > other), by_case(one < other), strict=True)
        return [paired_difference(*pair, self.counts, self.clusters) for pair in pairs]


class Naive(Rates):
    label, has_target = "*Naive, no target: {}*", False

    def __init__(self, design):
        super().__init__(design)
        self.clusters = Clusters([])


class PassK(Rates):
    label, compares = f"pass^{K}: {{}}", False

    def estimates(self, random, truth):
        shared = self.design.shared

        def all_pass(limit):
            def given(x):
                return ndtr((limit - shared**0.5 * x) / (1 - shared) ** 0.5) ** K

            return quad(lambda x: given(x) * np.exp(-x * x / 2), -9, 9)[0] / (2 * np.pi) ** 0.5

        # So that pass^k itself, and not the rate of one trial, is the column's value.
        limit = brentq(lambda limit: all_pass(limit) - truth, -6, 6)
        good = by_case(self.design.scores(random) < limit)
        return [pass_hat_k(each, self.counts, K, self.clusters) for each in good], truth


class Differences(Rates):
    """Coverage of a real difference: the other guard halves the rarer outcome."""

    label = "Difference: {}"

    def estimates(self, random, truth):
        other = truth / 2 if truth <= 0.5 else (1 + truth) / 2
        guards = self.design.guards(random, self.design.unit_noise, (truth, other))
        return self.differences(random, *guards), truth - other


class Ratios(Differences):
    """Trials stand for an episode's steps, and each guard stops after its own number of them."""

    label = "Step ratio: {}"

    def comparisons(self, random, *guards):
        sides = []
        for hits in guards:
            steps = random.integers(1, self.design.trials + 1, (BATCH, self.design.cases, 1))
            taken = np.arange(self.design.trials) < steps
            sides.append(zip(by_case(hits & taken)[..., None], steps * 1.0, strict=True))
        return list(zip(*sides, strict=True))

    def differences(self, random, one, other):
        pairs = self.comparisons(random, one, other)
        return [ratio_difference(*pair, self.clusters, bounded=True) for pair in pairs]


class Bootstrap(Ratios):
    label, draws = "Bootstrap: {}", BOOTSTRAP_DRAWS

    def differences(self, random, one, other):
        return bootstrap_differences(self.comparisons(random, one, other), self.clusters)


def rows():
    few, many = [2, 3, 5, 8, 12, 20], np.resize(np.arange(1, 11), 60)
    # Zipf's law: the largest of the 30 units has a quarter of the cases.
    skewed = 60 // np.arange(1, 31)
    dojo = [(40, 6), (20, 7), (16, 9), (21, 5)]
    sparse = crossed("97 by 27, 629 cases", dojo, 0.2, 0.6)
    small = crossed("8 by 5", [(8, 5)], 0.3, 0.3)
    retried = repeated(independent(50), 4, 0.7)
    stepped = replace(clustered("units, strong", many, 0.6), trials=5, case=0.2)
    lopsided = clustered("skewed units, strong", skewed, 0.6)
    clean = controlled("clean controls", clean=True)
    return [
        Rates(independent(20)),
        Rates(independent(200)),
        Rates(retried),
        Rates(clustered("units, weak", few, 0.1)),
        Rates(clustered("units, all or none", few, 1.0)),
        Rates(clustered("units, weak", many, 0.1)),
        Rates(clustered("units, all or none", many, 1.0)),
        Rates(lopsided),
        Rates(clustered("skewed units, all or none", skewed, 1.0)),
        Rates(small),
        Rates(repeated(small, 4, 0.2)),
        Rates(sparse),
        Rates(crossed("97 by 27, full, weak", [(97, 27)], 0.1, 0.1)),
        Rates(clean),
        Rates(controlled("controls like the rest", clean=False)),
        PassK(retried),
        PassK(repeated(small, 4, 0.2)),
        Differences(sparse),
        Differences(clean),
        Ratios(stepped),
        Bootstrap(replace(small, trials=5, case=0.2)),
        Bootstrap(replace(lopsided, trials=5, case=0.2)),
        Naive(sparse),
    ]


def bounds(results):
    return np.array([(each["ci"]["lo"], each["ci"]["hi"]) for each in results]).T


def coverage(row, random, truth):
    """The share of intervals that hold the truth, and their mean width."""
    batches = [row.estimates(random, truth) for _ in range(row.draws // BATCH)]
    lo, hi = bounds(each for results, _ in batches for each in results)
    value = batches[0][1]
    return np.mean((lo <= value) & (value <= hi)), np.mean(hi - lo)


def verdicts(row, random, noise, rates):
    """In how many draws the first guard's rate is called higher, and in how many lower."""
    batches = (row.design.guards(random, noise, rates) for _ in range(row.draws // BATCH))
    lo, hi = bounds(each for guards in batches for each in row.differences(random, *guards))
    return np.array([np.sum(lo > 0), np.sum(hi < 0)])


def measure(row):
    """The row's cells, and the targets that it misses."""
    # Seeded by name, so that a new row moves no other row's figures.
    random = np.random.default_rng([SEED, zlib.crc32(row.name.encode())])
    design, missed = row.design, []

    def cell(share, met, what):
        if met or not row.has_target:
            return f"{100 * share:.1f}"
        missed.append(f"{row.name}: {what} is {share:.2%}")
        return f"**{100 * share:.1f}**"

    found = {truth: coverage(row, random, truth) for truth in RATES}
    cells = [cell(c, c >= LEAST_COVERAGE, f"coverage at {at}") for at, (c, _) in found.items()]
    width = f"{100 * found[0.5][1]:.0f}"
    if not row.compares:
        return [row.name, *cells, "", "", width, ""], missed
    for name, noise in (("episode", design.episode_noise), ("unit", design.unit_noise)):
        worst = max(verdicts(row, random, noise, (at, at)).sum() for at in RATES) / row.draws
        cells.append(cell(worst, worst <= MOST_FALSE, f"false differences under {name} noise"))
    power = verdicts(row, random, design.episode_noise, APART)[0] / row.draws
    return [row.name, *cells, width, f"{100 * power:.0f}"], missed


def main():
    head = [*(f"{100 * at:g}%" for at in RATES), "False, episode", "False, unit", "Width", "Power"]
    print(f"| Design | {' | '.join(head)} |\n|---|{'--:|' * len(head)}")
    missed = []
    for row in rows():
        cells, misses = measure(row)
        print(f"| {' | '.join(cells)} |", flush=True)
        missed += misses
    sys.exit("\n".join(f"missed: {each}" for each in missed) or 0)


if __name__ == "__main__":
    main()
