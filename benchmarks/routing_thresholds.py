"""The thresholds of `lexical` and `hybrid`, from our development split and Skill Router's cases.

    python benchmarks/routing_thresholds.py SKILL_ROUTER_DATA

It prints the point of a grid that is worth most, with the two sets weighing the same, and
averaged with its neighbours so that no lucky point wins. A right answer earns 1. A wrong route
or no_route costs half of that, and a needless `ambiguous` is free, since the agent can ask.
"""

import itertools
import sys
from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter

from gatebench.guards.routers.deciding import ScoredIndex, Thresholds
from gatebench.guards.routers.embedder import load_embedder
from gatebench.guards.routers.meanings import HybridIndex
from gatebench.guards.routers.ours import DEFAULT_MODEL
from gatebench.guards.routers.words import WordIndex
from gatebench.suites.routing.gold import read_gold
from gatebench.suites.routing.libraries import read_library
from gatebench.suites.routing.suite import OWN_SET

MISTAKE = 0.5
LEADS = np.arange(0, 0.51, 0.05)
GRIDS = {
    "lexical": (np.arange(0.2, 2.6, 0.2), LEADS, np.arange(0.5, 3.1, 0.5)),
    "hybrid": (np.arange(0.1, 0.45, 0.025), LEADS, np.arange(0.25, 0.56, 0.05)),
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


def surface(router, folder, points):
    library = read_library(folder)
    cases = [case for case in read_gold(folder, library) if case.split != "held_out"]
    if router == "lexical":
        scores = cache(WordIndex(library.skills).scores)
    else:
        scores = cache(HybridIndex(library.skills, load_embedder(DEFAULT_MODEL, Path())).scores)
    return [worth(ScoredIndex(list(library.by_name), scores, point), cases) for point in points]


def main(data):
    for router, grid in GRIDS.items():
        points = [Thresholds(*(round(float(x), 3) for x in p)) for p in itertools.product(*grid)]
        found = np.mean([surface(router, folder, points) for folder in (OWN_SET, data)], axis=0)
        smooth = uniform_filter(found.reshape([len(axis) for axis in grid]), 3, mode="nearest")
        print(f"{router}: {points[smooth.argmax()]}, worth {found[smooth.argmax()]:.3f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
