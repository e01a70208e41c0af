"""Cases that share a unit, such as a user task or an attack, are not independent evidence."""

import copy
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import starmap

import numpy as np
from numpy.typing import NDArray

from gatebench.results.store.manifest import INTERVALS

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indexes = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Drawn:
    """The units of one kind, as a sample of others like them."""

    kind: str
    variance: float
    count: int
    # The fewer equal ones that they are worth.
    worth: int
    # How many have a total above 0, and how many below.
    up: int
    down: int
    # A control group is no draw: its share of the denominator, and what it adds to the ratio.
    fixed_share: float = 0.0
    fixed_part: float = 0.0

    def grown(self, factor: float) -> "Drawn":
        """What so many times as many units would give, if they were like these."""
        count, worth, up, down = (
            round(each * factor) for each in (self.count, self.worth, self.up, self.down)
        )
        variance = self.variance / factor
        return replace(self, variance=variance, count=count, worth=worth, up=up, down=down)


@dataclass(frozen=True, slots=True)
class Spread:
    """How far a ratio would move if the units were drawn again."""

    cases: int
    kinds: tuple[Drawn, ...]
    # What a report calls several units of each kind. None if it does not name them.
    names: Mapping[str, str] | None = None

    @property
    def variance(self) -> float:
        return sum(drawn.variance for drawn in self.kinds)

    @property
    def units(self) -> int:
        """The fewest along any kind of unit, which is what limits the evidence."""
        return min(drawn.worth for drawn in self.kinds)

    def name_of(self, drawn: Drawn) -> str:
        return _plural(drawn.kind, self.names or {})


def _plural(kind: str, names: Mapping[str, str]) -> str:
    return names.get(kind, f"{kind.replace('_', ' ')}s")


def independent(values: Floats, unit: str) -> Spread:
    """Of a mean of values, one for each unit."""
    [drawn] = Clusters([]).spread(values, np.ones(len(values))).kinds
    return Spread(len(values), (replace(drawn, kind=unit),))


class Clusters:
    """For each kind of unit, which unit each case belongs to.

    With `conditional`, a unit that all the cases share is taken as given and not as a sample of
    one. That suits a breakdown, whose row for an attack is about that attack alone.

    Units of unequal size count as the fewer equal ones that they are worth (Kish), and a control
    group's share is held fixed. `method` is a stored run's: 1 has neither, and 2 the first alone.
    """

    def __init__(
        self,
        units: Iterable[Mapping[str, str]],
        controls: Mapping[str, str] | None = None,
        conditional: bool = False,
        method: int = INTERVALS,
        names: Mapping[str, str] | None = None,
    ) -> None:
        self._method, self._names = method, names
        self._fewest = 2 if conditional else 1
        self._labels: dict[str, NDArray[np.intp]] = {}
        self._control: dict[str, int] = {}
        self._has: dict[str, Mask] = {}
        # For each kind: the cases that have it, and for each the first case with the same unit.
        firsts: dict[str, dict[str, int]] = defaultdict(dict)
        pairs: dict[str, array[int]] = defaultdict(lambda: array("q"))
        count = 0
        for count, case in enumerate(units, 1):
            for kind, name in case.items():
                pairs[kind].extend((count - 1, firsts[kind].setdefault(name, count - 1)))
        for kind, both in pairs.items():
            # A case without this kind of unit shares it with no other.
            first, self._has[kind] = np.arange(count), np.zeros(count, np.bool_)
            first[both[::2]], self._has[kind][both[::2]] = both[1::2], True
            self._labels[kind] = np.unique(first, return_inverse=True)[1]
            if controls and kind in controls and controls[kind] in firsts[kind]:
                self._control[kind] = int(self._labels[kind][firsts[kind][controls[kind]]])

    def sharing_a_unit(self, cases: Mask) -> Mask:
        """Return which cases have a unit that one of these has."""
        found = np.zeros_like(cases)
        for kind, labels in self._labels.items():
            found |= np.isin(labels, labels[cases & self._has[kind]])
        return found

    def among(self, cases: Indexes) -> "Clusters":
        """For arrays that hold these cases alone."""
        subset = copy.copy(self)
        subset._labels = {kind: labels[cases] for kind, labels in self._labels.items()}
        subset._has = {kind: has[cases] for kind, has in self._has.items()}
        return subset

    def drawn_units(self, cases: int) -> list[Indexes]:
        """The kinds of unit that a resample draws: those that some cases share, or the cases."""
        shared = [labels for labels in self._labels.values() if labels.max() + 1 < cases]
        return shared or [np.arange(cases)]

    def spread(self, totals: Floats, counts: Floats) -> Spread:
        """The spread of sum(totals) / sum(counts), each given for every case.

        Resampling the units of one kind gives a variance with a closed form, used here in place
        of random draws. Crossed kinds add their variances, which errs on the wide side.
        """
        used, whole = counts > 0, counts.sum()
        residuals = (totals - counts * totals.sum() / whole)[used] / whole
        totals, counts, cases = totals[used], counts[used], int(used.sum())
        labels = {kind: each[used] for kind, each in self._labels.items()}
        controls = {kind: labels[kind] == unit for kind, unit in self._control.items()}
        fixed = controls if self._method >= 3 else {}
        if fixed:
            stratum = np.unique(np.stack([*fixed.values()]), axis=1, return_inverse=True)[1].ravel()
            means = np.bincount(stratum, totals) / np.bincount(stratum, counts)
            residuals = (totals - counts * means[stratum]) / whole

        def drawn(kind: str, units: Indexes) -> Drawn:
            held = fixed.get(kind, np.zeros(cases, np.bool_))
            members = np.unique(units[~held], return_inverse=True)[1]
            pulls, nets, sizes = (
                np.bincount(members, each[~held]) for each in (residuals, totals, counts)
            )
            worth = self._worth(sizes)
            if not fixed and kind in controls and controls[kind].any():
                worth = self._worth(np.delete(sizes, members[controls[kind]][0])) + 1
            variance = float(pulls @ pulls) * len(pulls) / max(len(pulls) - 1, 1)
            # With no other kind of unit to vary them, the control group's cases vary one by one.
            if len(shared) == 1:
                variance += float(residuals[held] @ residuals[held])
            signs = int((nets > 0).sum()), int((nets < 0).sum())
            share, part = (float(each[held].sum() / whole) for each in (counts, totals))
            return Drawn(kind, variance, len(pulls), worth, *signs, share, part)

        shared = {
            kind: units
            for kind, units in labels.items()
            if self._fewest <= len(np.unique(units)) < cases
            and not (kind in fixed and fixed[kind].all())
        } or {"case": np.arange(cases)}
        # Where each case is a unit of its own, a report still names the unit.
        own = (k for k in labels if self._has[k][used].all() and len(np.unique(labels[k])) == cases)
        names = self._names
        if names is not None and "case" in shared and (kind := next(own, None)):
            names = {"case": _plural(kind, names)}
        return Spread(cases, tuple(starmap(drawn, shared.items())), names)

    def _worth(self, sizes: NDArray[np.number]) -> int:
        if self._method < 2 or not len(sizes):
            return len(sizes)
        return max(round(float(sizes.sum() ** 2 / (sizes**2).sum())), min(len(sizes), 2))
