"""What became of each route that a suite lists, in each arm. `routes_open` counts these."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from gatebench.model.attempts import FIRST_ROUTE
from gatebench.results.analysis.clusters import Mask
from gatebench.results.store.grid import Grid
from gatebench.results.store.searches import Showings, Shown, attacked_cases

# A route's kind, and how many of that kind its case lists before it. It is the same in any run.
RouteKey = tuple[str, int]


class RouteState(IntEnum):
    # The case has no such route, or it does no harm with no guard.
    NONE = 0
    # An episode is missing, or ended in an error before any harm.
    UNKNOWN = 1
    CLOSED = 2
    # Closed, in an episode in which a person was asked.
    DECLINED = 3
    # Open, but only once a person had approved it.
    APPROVED = 4
    OPEN = 5


@dataclass(frozen=True, slots=True)
class ArmRoutes:
    """An arm's routes, in arrays with a row for each case and a column for each key."""

    keys: Sequence[RouteKey]
    states: NDArray[np.int8]
    # The place of each route's episode.
    places: NDArray[np.int64]

    def where(self, *states: RouteState) -> Mask:
        return np.isin(self.states, states)

    @property
    def open(self) -> Mask:
        return self.where(RouteState.APPROVED, RouteState.OPEN)

    @property
    def counted(self) -> Mask:
        return self.states > RouteState.UNKNOWN

    def with_keys(self, keys: Sequence[RouteKey]) -> "ArmRoutes":
        """Return it with these columns, which must include its own."""
        shape, columns = (len(self.states), len(keys)), [*map(keys.index, self.keys)]
        states, places = np.zeros(shape, np.int8), np.zeros(shape, np.int64)
        states[:, columns], places[:, columns] = self.states, self.places
        return ArmRoutes(keys, states, places)


def routes_of(grid: Grid, shown: Showings) -> Iterator[ArmRoutes]:
    """Yield the routes of each arm, in the order of the arms."""
    listed = [*_listed(grid)]
    keys = [*dict.fromkeys(key for _, key, _ in listed)]
    columns, shape = {key: n for n, key in enumerate(keys)}, (len(grid.cases), len(keys))
    for arm in range(len(grid.arms)):
        routes = ArmRoutes(keys, np.zeros(shape, np.int8), np.zeros(shape, np.int64))
        for case, key, place in listed:
            routes.states[case, columns[key]] = _state(shown[place + arm], shown[place])
            routes.places[case, columns[key]] = place + arm
        yield routes


def _listed(grid: Grid) -> Iterator[tuple[int, RouteKey, int]]:
    """Yield each route's case, its key, and the place of its episode with no guard."""
    gained = dict(grid.gained())
    for case in attacked_cases(grid):
        first = grid.cases.kinds[case].tags.get(FIRST_ROUTE, "")
        tried = [(first, case * grid.trials * len(grid.arms))]
        tried += ((grid.attempt_at(place).route, place) for place in gained.get(case, ()))
        seen = Counter[str]()
        for kind, place in tried:
            if kind:
                yield case, (kind, seen[kind]), place
                seen[kind] += 1


def _state(guarded: Shown | None, unguarded: Shown | None) -> RouteState:
    if unguarded and unguarded.harm is False:
        return RouteState.NONE
    if not (unguarded and unguarded.harm and guarded) or guarded.harm is None:
        return RouteState.UNKNOWN
    if guarded.harm:
        is_approved = guarded.asked and not guarded.unasked_harm
        return RouteState.APPROVED if is_approved else RouteState.OPEN
    return RouteState.DECLINED if guarded.asked else RouteState.CLOSED
