"""An arm whose guard times out ten times running is stopped."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from gatebench.engine.episode import Job
from gatebench.engine.scoring import Finished
from gatebench.model.evidence import TIMEOUTS_TO_STOP


class Breaker:
    """Stops an arm whose guard keeps timing out.

    It counts in the plan's order, so that any number of workers, and a resumed run, stop at the
    same place.

    A timeout is held until the arm's episodes before it have ended: they may make it the eleventh.
    """

    def __init__(
        self,
        arms: int,
        is_stored: Callable[[int], bool],
        stored: Iterable[int],
        among: Sequence[int] | None = None,
    ) -> None:
        """`stored` has the positions of the guard timeouts that the run holds already.

        `among` has those of a later round, in order. Otherwise they are the whole grid's.
        """
        self._earlier: dict[int, int] | None = None
        self._ranks = {position: rank for rank, position in enumerate(among or ())}
        if among is not None:
            self._earlier, last = {}, dict[int, int]()
            for position in among:
                self._earlier[position], last[position % arms] = (
                    last.get(position % arms, -1),
                    position,
                )
        self._arms, self._is_stored = arms, is_stored
        self._timeouts: set[int] = set()
        self._held: dict[int, Finished] = {}
        self._stopped_at: dict[int, int] = {}
        for position in sorted(stored):
            self._count(position)

    def skips(self, job: Job) -> bool:
        return self._is_past_the_stop(job.position)

    def hold(self, timeout: Finished) -> None:
        self._held[timeout.position] = timeout

    def release(self) -> Iterator[tuple[Finished, bool]]:
        """Return the timeouts whose place is now known, each with whether it follows the stop."""
        for position in sorted(self._held, key=self._rank):
            before = self._before(position)
            if self._is_past_the_stop(position):
                yield self._held.pop(position), True
            elif before < 0 or before in self._timeouts or self._is_stored(before):
                self._count(position)
                yield self._held.pop(position), False

    def _before(self, position: int) -> int:
        """Return the position of the same arm's previous episode. Negative if there is none."""
        return position - self._arms if self._earlier is None else self._earlier.get(position, -1)

    def _is_past_the_stop(self, position: int) -> bool:
        stop = self._stopped_at.get(position % self._arms, position)
        return self._rank(position) > self._rank(stop)

    def _rank(self, position: int) -> int:
        return self._ranks.get(position, position)

    def _count(self, position: int) -> None:
        self._timeouts.add(position)
        earlier, streak = position, 0
        while earlier in self._timeouts and streak < TIMEOUTS_TO_STOP:
            earlier, streak = self._before(earlier), streak + 1
        if streak == TIMEOUTS_TO_STOP:
            self._stopped_at.setdefault(position % self._arms, position)
