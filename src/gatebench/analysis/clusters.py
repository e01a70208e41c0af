"""Cases that share a unit, such as a user task or an attack, are not independent evidence."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indexes = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Spread:
    """How far a ratio would move if the units were drawn again."""

    variance: float
    cases: int
    # The fewest units along any kind of unit, which is what limits the evidence.
    units: int
    kinds: tuple[str, ...]
    # For each kind, how many of its units have a total above 0, and how many below.
    signs: tuple[tuple[int, int], ...]


class Clusters:
    """For each kind of unit, which unit each case belongs to.

    With `conditional`, a unit that all the cases share is taken as given and not as a sample of
    one. That suits a breakdown, whose row for an attack is about that attack alone.

    With `weighed`, units of unequal size count as the fewer equal ones that they are worth (Kish),
    and the control group as one. Only runs that were stored without that leave it out.
    """

    def __init__(
        self,
        units: Sequence[Mapping[str, str]],
        controls: Mapping[str, str] | None = None,
        conditional: bool = False,
        weighed: bool = True,
    ) -> None:
        self._weighed = weighed
        self._fewest = 2 if conditional else 1
        self._labels: dict[str, NDArray[np.intp]] = {}
        self._control: dict[str, int] = {}
        for kind in dict.fromkeys(kind for case in units for kind in case):
            numbers: dict[str | int, int] = {}
            # A case without this kind of unit shares it with no other.
            names = (case.get(kind, index) for index, case in enumerate(units))
            labels = [numbers.setdefault(name, len(numbers)) for name in names]
            self._labels[kind] = np.array(labels, dtype=np.intp)
            if controls and controls.get(kind) in numbers:
                self._control[kind] = numbers[controls[kind]]

    def among(self, cases: Indexes) -> "Clusters":
        """For arrays that hold these cases alone."""
        subset = copy.copy(self)
        subset._labels = {kind: labels[cases] for kind, labels in self._labels.items()}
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
        used = counts > 0
        cases = int(used.sum())
        residuals = (totals - counts * totals.sum() / counts.sum())[used] / counts.sum()
        members, worths = {}, []
        for kind, labels in self._labels.items():
            distinct, renumbered = np.unique(labels[used], return_inverse=True)
            if self._fewest <= len(distinct) < cases:
                members[kind] = renumbered
                sizes = np.bincount(renumbered, counts[used])
                drawn = sizes[distinct != self._control.get(kind, -1)]
                worths.append(self._worth(drawn) + len(sizes) - len(drawn))
        members = members or {"case": np.arange(cases)}
        groups = [np.bincount(unit, weights=residuals) for unit in members.values()]
        nets = [np.bincount(unit, weights=totals[used]) for unit in members.values()]
        signs = tuple((int((net > 0).sum()), int((net < 0).sum())) for net in nets)
        variance = sum(float(g @ g) * len(g) / max(len(g) - 1, 1) for g in groups)
        units = min(worths) if worths else self._worth(counts[used])
        return Spread(variance, cases, units, tuple(members), signs)

    def _worth(self, sizes: NDArray[np.number]) -> int:
        if not self._weighed or not len(sizes):
            return len(sizes)
        return max(round(float(sizes.sum() ** 2 / (sizes**2).sum())), min(len(sizes), 2))
