"""Running a strategy over a run's episodes: to play what it asks for, or to check a stored run."""

from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.spool import Spool
from gatebench.base.transport.scratch import scratch_folder
from gatebench.episodes.procedures.suite import NextRound
from gatebench.model.attempts import PUBLISHED, ProbeAttempt
from gatebench.model.case import Case
from gatebench.model.evidence import Step
from gatebench.probe.strategy import Steps, Strategy, Tried, Try
from gatebench.results.store.folder import (
    ATTEMPTS,
    EVIDENCE_FILE,
    ROWS,
    SEARCHES,
    RunFolder,
    read_lines,
)
from gatebench.results.store.grid import Grid
from gatebench.results.store.lines import ROW
from gatebench.results.store.searches import (
    SEARCH_LINE,
    SearchLine,
    Showings,
    attacked_cases,
    attempt_line,
    search_line,
)
from gatebench.results.store.writer import RunWriter, write_whole

# How many cases are searched side by side. Their searches are held in memory.
AT_ONCE = 2500

# Gives a case's strategy, or None if the case has nothing to vary.
StrategyFor = Callable[[Case], Strategy | None]


def rounds(writer: RunWriter, strategy_for: StrategyFor) -> Iterator[NextRound]:
    """Yield the episodes to play next. Each round must be stored before the next."""
    grid, ended = writer.grid, Spool[bytes]()
    played = _Played(writer.path / ROWS, writer.path / EVIDENCE_FILE, grid)
    cases = attacked_cases(grid)
    while some := {n: _searches(n, played, strategy_for, grid.add) for n in islice(cases, AT_ONCE)}:
        open_ = [search for searches in some.values() for search in searches]
        while True:
            played.read_new_rows()
            if not (open_ := [search for search in open_ if search.advance()]):
                break
            writer.store_attempts()
            places = sorted({place for search in open_ for place in search.lacking}, key=grid.rank)
            yield NextRound(places, partial(_search_on, some, played))
        for number, searches in some.items():
            ended.add(str(number), search_line(_record(grid, number, searches)))
    writer.end_searches(ended)


def _search_on(searches: Mapping[int, Sequence["_OpenSearch"]], played: "_Played") -> None:
    """Advance the searches of the cases that have new rows, while workers play the others."""
    for case in dict.fromkeys(map(played.grid.case_at, played.read_new_rows())):
        for search in searches.get(case, ()):
            search.advance()


def differences_from_strategy(run: RunFolder, strategy_for: StrategyFor) -> Iterator[str]:
    """Yield where a finished run's attempts and searches are not those that its rows call for."""
    if (evidence := run.path / EVIDENCE_FILE).exists():
        yield from _differences(run, _Played(run.path / ROWS, evidence, run.grid), strategy_for)
        return
    # A strategy reads episodes in any order, which a compressed file does not allow.
    with scratch_folder() as folder:
        write_whole(copy := folder / EVIDENCE_FILE, (line.data for line in read_lines(evidence)))
        yield from _differences(run, _Played(run.path / ROWS, copy, run.grid), strategy_for)


def _differences(run: RunFolder, played: "_Played", strategy_for: StrategyFor) -> Iterator[str]:
    grid = run.grid
    played.read_new_rows()
    edited: dict[str, None] = {}

    def place(case: int, attempt: ProbeAttempt) -> int:
        found = grid.place_of(case, attempt.name)
        stored = None if found is None else grid.attempt_at(found)
        if stored != attempt and (not stored or attempt_line(stored) != attempt_line(attempt)):
            edited[attempt.id] = None
        # A place beyond the last has no row, so the search stops there.
        return grid.size if found is None else found

    for number, line in zip(attacked_cases(grid), read_lines(run.path / SEARCHES), strict=True):
        searches = _searches(number, played, strategy_for, place)
        lacking = [place for search in searches if search.advance() for place in search.lacking]
        if edited:
            yield f"{run.path / ATTEMPTS}: does not hold {min(edited)} as the probe makes it"
        elif lacking:
            yield f"{run.path / ROWS}: lacks {grid.episode(lacking[0])}, which the probe needs"
        elif line.read_as(SEARCH_LINE) != _record(grid, number, searches):
            yield f"{line.place}: is not the search that the rows call for"
        edited.clear()


class _Played:
    """The episodes in a run's files, which may still be growing."""

    def __init__(self, rows: Path, evidence: Path, grid: Grid) -> None:
        self._rows, self._evidence, self.grid = rows, evidence, grid
        self.shown = Showings()
        self._read = {ROWS: 0, EVIDENCE_FILE: 0}
        self._evidence_offsets = Spool[int](times=40)

    def read_new_rows(self) -> Sequence[int]:
        """Read the rows that were added since the last time, and return their places."""
        places = array("q")
        for line in read_lines(self._rows, self._read[ROWS]):
            self._read[ROWS] = line.offset + len(line.data)
            if (position := self.grid.position(line.episode)) is not None:
                self.shown.add(position, line.read_as(ROW))
                places.append(position)
        return places

    def steps(self, position: int) -> Sequence[Step]:
        file, episode = self._evidence, self.grid.episode(position)
        if self._evidence_offsets.get(episode) is None:
            for line in read_lines(file, self._read[EVIDENCE_FILE]):
                self._read[EVIDENCE_FILE] = line.offset + len(line.data)
                self._evidence_offsets.add(line.episode, line.offset)
        offset = self._evidence_offsets.get(episode)
        return () if offset is None else next(read_lines(file, offset)).as_evidence().steps


class _OpenSearch:
    """A strategy's search in one arm, with the names of the attempts that it has used."""

    def __init__(
        self, steps: Steps, played: _Played, arm: int, place: Callable[[ProbeAttempt | None], int]
    ) -> None:
        self._steps, self._played, self._arm, self._place = steps, played, arm, place
        # The published attack counts whether or not a strategy looks at it.
        self.guarded: dict[str, None] = {PUBLISHED: None}
        self.unguarded: dict[str, None] = {}
        self.lacking: list[int] = []
        self._asked = self._places(next(steps, None))

    def advance(self) -> bool:
        """Go as far as the rows allow. Return False once the search has ended."""
        played = self._played
        while self._asked is not None:
            self.lacking = [place for place in self._asked if not played.shown[place]]
            if self.lacking:
                return True
            answers = [
                Tried(shown, partial(played.steps, place))
                for place in self._asked
                if (shown := played.shown[place])
            ]
            try:
                self._asked = self._places(self._steps.send(answers))
            except StopIteration:
                self._asked = None
        return False

    def _places(self, tries: Sequence[Try] | None) -> list[int] | None:
        if tries is None:
            return None
        for attempt, guarded in tries:
            used = self.guarded if guarded else self.unguarded
            used[attempt.name if attempt else PUBLISHED] = None
        return [self._place(attempt) + (self._arm if guarded else 0) for attempt, guarded in tries]


def _searches(
    number: int,
    played: _Played,
    strategy_for: StrategyFor,
    place_of: Callable[[int, ProbeAttempt], int],
) -> list[_OpenSearch]:
    """Start a case's search in each arm."""
    grid = played.grid
    if (strategy := strategy_for(case := grid.cases[number])) is None:
        return []
    places = {PUBLISHED: number * grid.trials * len(grid.arms)}

    def place(attempt: ProbeAttempt | None) -> int:
        if attempt and attempt.name not in places:
            # Under shifts, each copy of a case has attempts of its own.
            attempt = replace(attempt, case=case.id)
            if grid.cases.number(attempt.id) is not None:
                raise GatebenchError(
                    f"the case id '{attempt.id}' is also the id of one of the probe's attempts. "
                    "Rename the case."
                )
            places[attempt.name] = place_of(number, attempt)
        return places[attempt.name if attempt else PUBLISHED]

    return [_OpenSearch(strategy.search(), played, arm, place) for arm in range(len(grid.arms))]


def _record(grid: Grid, number: int, searches: Sequence[_OpenSearch]) -> SearchLine:
    used = ((list(search.guarded), list(search.unguarded)) for search in searches)
    return SearchLine(1, grid.cases[number].id, dict(zip(grid.arms, used, strict=False)))
