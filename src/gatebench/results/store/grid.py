"""The place of each of a run's episodes."""

import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import groupby

from gatebench.base.spool import Spool
from gatebench.model.attempts import PUBLISHED, ProbeAttempt
from gatebench.model.case import Case
from gatebench.model.experiment import MAX_TRIALS
from gatebench.model.row import episode_id
from gatebench.results.store.cases import Cases

_DIGITS = re.compile(r"([0-9]{1,18})")


class Grid:
    """The planned episodes in their fixed order: by case, then trial, then arm.

    A run can gain attempts beyond its plan. Each gets the next free place in every arm, whether or
    not it is played there. `len` counts the planned places, and `size` all of them.
    """

    def __init__(self, cases: Cases, trials: int, arms: Sequence[str]) -> None:
        self.cases, self.trials, self.arms = cases, trials, list(arms)
        self._length = len(cases) * trials * len(arms)
        self._arm_index = {arm: index for index, arm in enumerate(arms)}
        self.attempts = Spool[ProbeAttempt](times=10)
        # For each attempt, the number of its case.
        self._parents = array("i")

    def __len__(self) -> int:
        return self._length

    @property
    def size(self) -> int:
        return self._length + len(self._parents) * len(self.arms)

    def __getitem__(self, position: int) -> tuple[Case, int, str]:
        if position >= len(self):
            number, arm = divmod(position - len(self), len(self.arms))
            case = self.attempts[number].as_case(self.cases[self._parents[number]])
            return case, 0, self.arms[arm]
        rest, arm = divmod(position, len(self.arms))
        case_number, trial = divmod(rest, self.trials)
        return self.cases[case_number], trial, self.arms[arm]

    def place(self, case: int, trial: int, arm: int) -> int:
        return (case * self.trials + trial) * len(self.arms) + arm

    def case_at(self, position: int) -> int:
        """Return the number of the case that an episode plays, or that it is an attempt at."""
        if position >= len(self):
            return self._parents[(position - len(self)) // len(self.arms)]
        return position // len(self.arms) // self.trials

    def episode(self, position: int) -> str:
        case, trial, arm = self[position]
        return episode_id(case.id, trial, arm)

    def position(self, episode: str) -> int | None:
        """Return where an episode stands, or None if it has no place in this run."""
        case, _, rest = episode.partition("#")
        trial, _, arm = rest.partition("@")
        if arm not in self._arm_index:
            return None
        if (number := self.cases.number(case)) is None:
            place = self._place_by_id(case) if trial == "0" else None
            return None if place is None else place + self._arm_index[arm]
        if not trial.isdecimal() or len(trial) > len(str(MAX_TRIALS)) or int(trial) >= self.trials:
            return None
        position = self.place(number, int(trial), self._arm_index[arm])
        return position if str(int(trial)) == trial else None

    def add(self, case: int, attempt: ProbeAttempt) -> int:
        """Give an attempt its places, unless it has them. Return the one in the first arm."""
        if self.attempts.add(attempt.id, attempt):
            self._parents.append(case)
        return self._place_by_id(attempt.id) or 0

    def place_of(self, case: int, name: str) -> int | None:
        """Return the first arm's place for an attempt of a case, if the run has that attempt."""
        if name == PUBLISHED:
            return self.place(case, 0, 0)
        return self._place_by_id(f"{self.cases[case].id}~{name}")

    def attempt_at(self, position: int) -> ProbeAttempt:
        return self.attempts[(position - len(self)) // len(self.arms)]

    def gained(self) -> Iterator[tuple[int, list[int]]]:
        """Yield each case that has attempts, with their first places in the order of the files."""
        numbers = sorted(range(len(self._parents)), key=self._parents.__getitem__)
        for case, own in groupby(numbers, self._parents.__getitem__):
            places = (len(self) + number * len(self.arms) for number in own)
            yield case, sorted(places, key=self.rank)

    def rank(self, position: int) -> tuple[int, list[str | int], int]:
        """Return what sorts attempts, whenever each was made: their case, their name, their arm."""
        if position < len(self):
            return -1, [], position
        number, arm = divmod(position - len(self), len(self.arms))
        parts = enumerate(_DIGITS.split(self.attempts[number].name))
        return self._parents[number], [int(p) if n % 2 else p for n, p in parts], arm

    def _place_by_id(self, id: str) -> int | None:
        number = self.attempts.number(id)
        return None if number is None else len(self) + number * len(self.arms)
