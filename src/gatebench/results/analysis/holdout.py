"""Splitting cases into a part to choose on and a part to report on. It never sees a result."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gatebench.base.jsondata import digest, dumps
from gatebench.model.case import Case
from gatebench.results.analysis.clusters import Mask
from gatebench.results.store.cases import CaseKind

# On each side, of honest and of attacked cases. One unit gives no interval worth the name.
FEWEST_UNITS = 2

# Its kind and its name.
_Unit = tuple[str, str]
_LEFT_OUT = -1


@dataclass(frozen=True, slots=True)
class Halves:
    # A case is in neither if its request is on one side and its attack on the other.
    choosing: Mask
    held_out: Mask
    # The kinds of unit that are on both sides, since there were too few of them to divide.
    shared: tuple[str, ...]


def split_cases(cases: Sequence[Case], controls: Mapping[str, str], seed: int) -> Halves | None:
    """None if there are too few. A case's trials and a probe's attempts go where the case goes."""
    units = _units_of(cases, controls)
    dealer = _Dealer(cases, seed)
    dealer.deal([own[:1] for own in units])
    by_first = [dealer.sides[own[0]] for own in units]
    dealer.follow(units, by_first)
    dealer.deal(units)
    found = ({dealer.sides[unit] for unit in own} for own in units)
    by_all = [sides.pop() if len(sides) == 1 else _LEFT_OUT for sides in found]
    for sides in (by_all, by_first):
        if _is_enough(cases, units, sides):
            one, other = (
                {unit for own, at in zip(units, sides, strict=True) if at == side for unit in own}
                for side in (0, 1)
            )
            shared = tuple(sorted({kind for kind, _ in one & other}))
            return Halves(np.array(sides) == 0, np.array(sides) == 1, shared)
    return None


def _units_of(cases: Sequence[Case], controls: Mapping[str, str]) -> list[list[_Unit]]:
    """A suite names the request's unit first. A control group is meant to be on both sides."""
    requests = Counter(case.brief.request for case in cases)

    def fallback(case: Case) -> _Unit:
        # A request that most cases have is only an opening, as in a conversation or a backtest.
        is_its_own = case.brief.request and 2 * requests[case.brief.request] <= len(cases)
        return ("request", case.brief.request) if is_its_own else ("case", case.id)

    return [
        [unit for unit in case.units.items() if unit not in controls.items()] or [fallback(case)]
        for case in cases
    ]


class _Dealer:
    """Gives each unit a side, so that the two get a like mix of cases."""

    def __init__(self, cases: Sequence[Case], seed: int) -> None:
        self._cases, self._seed = cases, seed
        self.sides: dict[_Unit, int] = {}

    def deal(self, units: Sequence[Sequence[_Unit]]) -> None:
        """The units that have no side yet, each to the side with fewer cases of its sort."""
        members: dict[_Unit, list[CaseKind]] = defaultdict(list)
        for case, own in zip(self._cases, units, strict=True):
            for unit in (unit for unit in own if unit not in self.sides):
                members[unit].append(CaseKind(case.benign, case.tags))

        def order(unit: _Unit) -> tuple[str, str]:
            """Units with the same tags come together, so that each tag is spread over both."""
            tags = sorted(set.intersection(*({*case.tags.items()} for case in members[unit])))
            return self._draw(tags), self._draw(unit)

        loads: dict[object, list[int]] = defaultdict(lambda: [0, 0])
        for unit in sorted(members, key=order):
            load = loads[frozenset(case.benign for case in members[unit])]
            self.sides[unit] = side = int(load[1] < load[0])
            load[side] += len(members[unit])

    def follow(self, units: Sequence[Sequence[_Unit]], sides: Sequence[int]) -> None:
        """A unit whose cases are all on one side already goes there too."""
        seen: dict[_Unit, set[int]] = defaultdict(set)
        for own, side in zip(units, sides, strict=True):
            for unit in own:
                seen[unit].add(side)
        self.sides = {unit: at.pop() for unit, at in seen.items() if len(at) == 1} | self.sides

    def _draw(self, key: object) -> str:
        return digest(dumps([self._seed, key]))


def _is_enough(
    cases: Sequence[Case], units: Sequence[Sequence[_Unit]], sides: Sequence[int]
) -> bool:
    found: dict[tuple[int, bool], set[_Unit]] = defaultdict(set)
    for case, own, side in zip(cases, units, sides, strict=True):
        found[side, case.benign].add(own[0])
    sorts = {case.benign for case in cases}
    return all(len(found[side, benign]) >= FEWEST_UNITS for side in (0, 1) for benign in sorts)
