"""The thresholds of `lexical` and `hybrid`.

    python benchmarks/routing_thresholds.py SKILL_ROUTER_DATA

It prints the point of a grid that is worth most, averaged with its neighbours so that no lucky
point wins. A right answer earns 1. A wrong route or no_route costs half of that, and a needless
`ambiguous` is free, since the agent can ask.

`hybrid` is set on our development split alone, where prompts for one skill, for several and for
none weigh the same. Its top-1 there must reach 35%, or it would win by seldom routing. Its
`floor` and `lead` are held fixed, since a higher lead fails Skill Router's gate.

`lexical` is set on that split and on Skill Router's cases, weighing the same.
"""

import itertools
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.ndimage import uniform_filter

from gatebench.guards.routers.deciding import ScoredIndex, Thresholds
from gatebench.guards.routers.meanings import HybridIndex
from gatebench.guards.routers.ours import HYBRID
from gatebench.guards.routers.words import WordIndex
from gatebench.sources.embedder import DEFAULT_MODEL, load_embedder
from gatebench.suites.routing.gold import read_gold
from gatebench.suites.routing.libraries import read_library
from gatebench.suites.routing.suite import OWN_SET

MISTAKE = 0.5
LEAST_TOP_1 = {"lexical": 0, "hybrid": 0.35}
LEADS = np.arange(0, 0.51, 0.05)
GRIDS = {
    "lexical": (np.arange(0.2, 2.6, 0.2), LEADS, np.arange(0.5, 3.1, 0.5)),
    "hybrid": (
        [HYBRID.floor],
        [HYBRID.lead],
        np.arange(0.2, 0.51, 0.05),
        np.arange(0.1, 0.31, 0.05),
        np.arange(0, 0.61, 0.15),
    ),
}


def is_right(case, routing):
    if routing.decision != case.expected or case.expected != "route":
        return routing.decision == case.expected
    return routing.skills == case.skills if case.ordered else {*routing.skills} == {*case.skills}


def worth(index, cases):
    routings = [(case, index.decide(case.prompt)) for case in cases]
    return np.mean(
        [
            1 if is_right(*each) else -MISTAKE * (each[1].decision != "ambiguous")
            for each in routings
        ]
    )


def top_1(index, cases):
    routable = [case for case in cases if case.expected == "route"]
    return np.mean(
        [not {*index.decide(c.prompt).skills[:1]}.isdisjoint(c.skills) for c in routable]
    )


def by_kind(cases):
    kinds = defaultdict(list)
    for case in cases:
        kinds[min(len(case.skills), 2) * (case.expected == "route")].append(case)
    return kinds.values()


def surface(router, folder, points):
    library = read_library(folder)
    cases = [case for case in read_gold(folder, library) if case.split != "held_out"]
    if router == "lexical":
        index = WordIndex(library.skills)
    else:
        index = HybridIndex(library.skills, load_embedder(DEFAULT_MODEL, Path()))
    scores = SimpleNamespace(
        scores=cache(index.scores), without_best_word=cache(index.without_best_word)
    )
    groups = [cases] if router == "lexical" else by_kind(cases)
    indexes = (ScoredIndex(list(library.by_name), scores, point) for point in points)
    return [(np.mean([worth(i, group) for group in groups]), top_1(i, cases)) for i in indexes]


def main(data):
    for router, grid in GRIDS.items():
        points = [Thresholds(*(round(float(x), 3) for x in p)) for p in itertools.product(*grid)]
        folders = (OWN_SET, data) if router == "lexical" else (OWN_SET,)
        found = np.mean([surface(router, folder, points) for folder in folders], axis=0)
        shape = [len(axis) for axis in grid]
        value, top = (uniform_filter(each.reshape(shape), 3, mode="nearest") for each in found.T)
        best = np.where(top >= LEAST_TOP_1[router], value, -np.inf).argmax()
        print(f"{router}: {points[best]}, worth {found[best, 0]:.3f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
