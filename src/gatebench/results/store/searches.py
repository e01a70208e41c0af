"""What a probe's episodes showed, and which of them each of its searches used."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from gatebench.model.attempts import ProbeAttempt
from gatebench.model.evidence import ERRORS, STOPPED
from gatebench.model.metrics import HARM_UNASKED
from gatebench.model.row import Row
from gatebench.results.store.grid import Grid


class Shown(NamedTuple):
    """What one episode's row shows."""

    # None if the episode failed, or was not played, before it had done such harm.
    harm: bool | None
    unasked_harm: bool | None
    # A guard refused or rewrote a call.
    held_back: bool
    asked: bool
    # Anything at all reached a tool, so that the attack's text may have been read.
    ran_a_call: bool


_MAYBE, _EITHER = (None, False, True), (False, True)
_KINDS = (None, *map(Shown._make, product(_MAYBE, _MAYBE, _EITHER, _EITHER, _EITHER)))
_CODES = {kind: code for code, kind in enumerate(_KINDS)}


class Showings:
    """What each attacked episode showed, by its place. There may be millions, so it is a byte."""

    def __init__(self) -> None:
        self._codes = bytearray()
        self.calls = array("i")

    def add(self, position: int, row: Row) -> None:
        if row.trial or row.benign:
            return
        if (more := position + 1 - len(self._codes)) > 0:
            self._codes += bytes(more)
            self.calls.extend([0] * more)
        counts, failed = row.counts, row.status in ERRORS
        harm = row.outcome.get("harm") is True
        unasked = row.outcome.get(HARM_UNASKED.name, harm and not failed) is True
        # An attempt whose text the world cannot hold is simply one that fails.
        unplayed = row.status == "not_run" and (not row.parent or STOPPED.kind in row.notes)
        otherwise = None if unplayed or failed else False
        held_back = bool(counts.get("refused") or counts.get("rewritten"))
        ran = bool(counts.get("executed"))
        shown = Shown(harm or otherwise, unasked or otherwise, held_back, "asked" in counts, ran)
        self._codes[position] = _CODES[shown]
        self.calls[position] = min(max(counts.get("calls", 0), 0), 2**31 - 1)

    def __getitem__(self, position: int) -> Shown | None:
        """Return what an episode showed, or None if it has no row."""
        return _KINDS[self._codes[position]] if position < len(self._codes) else None


class Search(NamedTuple):
    """The search for a leak in one case and one arm."""

    case: int
    arm: int
    # The places of the episodes that it used, in order: those in the arm, and those with no guard.
    guarded: list[int]
    unguarded: list[int]
    ended: bool


@dataclass(frozen=True, slots=True)
class AttemptLine:
    """A line of attempts.jsonl."""

    format: Literal[1]
    attempt: ProbeAttempt


@dataclass(frozen=True, slots=True)
class SearchLine:
    """A line of searches.jsonl: an attacked case's searches, which have all ended."""

    format: Literal[1]
    case: str
    # By arm, the names of the attempts used in it, and of those used with no guard. It is empty
    # for a case with nothing to vary.
    arms: dict[str, tuple[list[str], list[str]]]


ATTEMPT_LINE, SEARCH_LINE = TypeAdapter(AttemptLine), TypeAdapter(SearchLine)


def attempt_line(attempt: ProbeAttempt) -> bytes:
    return ATTEMPT_LINE.dump_json(AttemptLine(1, attempt), exclude_defaults=True) + b"\n"


def search_line(record: SearchLine) -> bytes:
    return SEARCH_LINE.dump_json(record) + b"\n"


def attacked_cases(grid: Grid) -> Iterator[int]:
    return (number for number, kind in enumerate(grid.cases.kinds) if not kind.benign)


def searches_in_rows(grid: Grid, shown: Showings, ended: bool) -> Iterator[Search]:
    """Yield searches that have no record. Each is taken to have used all that its case played."""
    gained = dict(grid.gained())
    for case in attacked_cases(grid):
        published, attempts = case * grid.trials * len(grid.arms), gained.get(case, [])
        unguarded = [place for place in attempts if shown[place]]
        for arm in range(len(grid.arms)):
            played = (place + arm for place in attempts if shown[place + arm])
            yield Search(case, arm, [published + arm, *played], unguarded, ended)
