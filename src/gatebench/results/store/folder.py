"""Reading a run directory."""

import codecs
import os
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from gatebench.base.errors import GatebenchError, StoredRunError, raising
from gatebench.base.inputs.files import MIB, parse_json, read_json
from gatebench.base.jsondata import Json, dumps
from gatebench.base.validation import validate
from gatebench.model.attempts import ROUTE_TRIED, ProbeAttempt
from gatebench.model.evidence import Evidence
from gatebench.model.experiment import Experiment
from gatebench.model.row import Row, Timing
from gatebench.results.store.cases import CaseIdError, Cases
from gatebench.results.store.grid import Grid
from gatebench.results.store.lines import CASE, EVIDENCE, ROW, TIMING, expand_evidence
from gatebench.results.store.logged import FOUND, INTERRUPTIONS, LOGS, MADE_CASES, NOTICE, Mark
from gatebench.results.store.manifest import (
    FORMAT,
    INTERVALS,
    SCORING,
    Manifest,
    fingerprint,
    fingerprint_of_lines,
)
from gatebench.results.store.marks import sheet_of
from gatebench.results.store.menus import MENU, searches_in_menus
from gatebench.results.store.packing import PACKED, as_stored, opened
from gatebench.results.store.searches import (
    ATTEMPT_LINE,
    SEARCH_LINE,
    Search,
    Showings,
    attacked_cases,
    searches_in_rows,
)

MANIFEST = "manifest.json"
CASES = "cases.jsonl"
ROWS = "episodes.jsonl"
EVIDENCE_FILE = "evidence.jsonl"
TIMINGS = "timings.jsonl"
ATTEMPTS = "attempts.jsonl"
SEARCHES = "searches.jsonl"

MAX_LINE = 64 * MIB
RESTORE = "Restore the file, or run the experiment again into a new folder."
RESUME = "The same command with the same --out resumes the run."

_AS_WE_WRITE_IT = re.compile(rb'{"episode":"([ !#-\[\]-~]*)"')

T = TypeVar("T")


@dataclass
class Line:
    """Parsed only when it is needed: most readers pass over most lines."""

    file: Path
    number: int
    offset: int
    data: bytes

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.number}"

    @cached_property
    def value(self) -> Json:
        with suppress(ValueError):
            return from_json(self.data)
        try:
            # The slower way allows a BOM and deeper nesting, and words the error.
            return parse_json(self.data, self.place, RESTORE)
        except GatebenchError as error:
            raise StoredRunError(str(error)) from None

    @property
    def episode(self) -> str:
        if named := _AS_WE_WRITE_IT.match(self.data):
            return named[1].decode()
        episode = self.value.get("episode") if isinstance(self.value, dict) else None
        if not isinstance(episode, str):
            raise StoredRunError(f"{self.place}: names no episode. {RESTORE}")
        return episode

    def read_as(self, adapter: TypeAdapter[T]) -> T:
        try:
            return adapter.validate_json(self.data)
        except ValidationError:
            return self.checked(adapter, self.value)

    def as_evidence(self) -> Evidence:
        return self.checked(EVIDENCE, expand_evidence(self.value))

    def checked(self, adapter: TypeAdapter[T], value: Json) -> T:
        """Validate a value that came from this line."""
        try:
            return validate(adapter, value, self.place, RESTORE)
        except GatebenchError as error:
            raise StoredRunError(str(error)) from None


def read_lines(path: Path, start: int = 0) -> Iterator[Line]:
    """Yield a JSON Lines file's lines from an offset, but not a last one that was cut short."""
    with opened(path := as_stored(path), RESTORE) as file:
        offset, number = file.seek(start), 0
        while data := file.readline(MAX_LINE + 1):
            number += 1
            line = Line(path, number, offset, data)
            if len(data) > MAX_LINE:
                raise StoredRunError(f"{line.place}: longer than {MAX_LINE // MIB} MiB. {RESTORE}")
            is_blank = not data.startswith(b"{") and not data.removeprefix(codecs.BOM_UTF8).strip()
            if not is_blank and (data.endswith(b"\n") or _parses(line)):
                yield line
            offset += len(data)


def _parses(line: Line) -> bool:
    try:
        return line.value is not None
    except GatebenchError:
        return False


def holds_a_run(path: Path) -> bool:
    """By its rows too, since other things are called manifest.json."""
    return (path / MANIFEST).is_file() and (path / ROWS).is_file()


def is_stored_in_a_run(file: Path) -> bool:
    """Tell whether a file is one that its run cannot write again, unlike a report."""
    real = Path(os.path.realpath(file))
    names = MANIFEST, CASES, ROWS, EVIDENCE_FILE, TIMINGS, ATTEMPTS, SEARCHES, INTERRUPTIONS
    stored = real.name.removesuffix(PACKED) in (*names, MADE_CASES)
    return stored and any(os.path.lexists(real.parent / name) for name in (CASES, NOTICE))


class RunFolder:
    """`data` is where the run's data is now, if that is not where it was."""

    def __init__(self, path: Path, data: Path | None = None) -> None:
        if not (path / MANIFEST).is_file():
            if inner := min(path.glob(f"*/{MANIFEST}"), default=None):
                raise StoredRunError(
                    f"{path}: has no {MANIFEST}. Give a run inside it, such as {inner.parent}."
                )
            problem = (
                f"has no {MANIFEST}"
                if path.is_dir()
                else "is not a folder"
                if path.exists()
                else "does not exist"
            )
            raise StoredRunError(f"{path}: {problem}. Give the folder that `gatebench run` wrote.")
        self.path = path
        self._data = data
        self.manifest = _read_manifest(path / MANIFEST)

    def has(self, name: str) -> bool:
        """Tell whether the run has this file, plain or compressed."""
        return as_stored(self.path / name).exists()

    @property
    def experiment_here(self) -> Experiment:
        """Its experiment. On another machine, relative paths start from the current folder."""
        content = self.manifest.experiment.model_dump()
        guards = [guard for arm in content["arms"] for guard in arm["guards"]]
        for holder in (content, *guards):
            holder["base"] = holder["base"] if Path(holder["base"]).is_dir() else "."
        if self._data is not None:
            content["data"] = str(self._data.absolute())
        elif (self.path / LOGS / FOUND).is_file():
            content["data"] = str((self.path / LOGS).absolute())
        elif (self.path / MADE_CASES).is_file():
            content["data"] = str((self.path / MADE_CASES).absolute())
        elif content["data"] and not Path(content["base"], content["data"]).exists():
            content["data"] = None
        return Experiment.model_validate(content)

    @cached_property
    def cases(self) -> Cases:
        lines = read_lines(self.path / CASES)
        try:
            cases = Cases(line.read_as(CASE) for line in lines)
        except CaseIdError as error:
            raise StoredRunError(f"{self.path / CASES}: {error} {RESTORE}") from None
        if len(cases) != self.manifest.cases:
            raise StoredRunError(
                f"{self.path / CASES}: holds {len(cases):,} cases, and the manifest plans "
                f"{self.manifest.cases:,}. {RESTORE}"
            )
        return cases

    @cached_property
    def marks(self) -> dict[str, Mark]:
        """For a backtest: what the user says of its interruptions."""
        return sheet_of(self.path).marks

    @cached_property
    def grid(self) -> Grid:
        grid = Grid(self.cases, self.manifest.trials, list(self.manifest.arms))
        for line, attempt in self._attempts() if self.manifest.experiment.probe else ():
            if (case := self.cases.number(attempt.case)) is None:
                raise StoredRunError(f"{line.place}: {attempt.id} is not in the plan. {RESTORE}")
            grid.add(case, attempt)
        return grid

    def _attempts(self) -> Iterator[tuple[Line, ProbeAttempt]]:
        """Yield the stored attempts or, if a run did not keep them, what its rows say of them."""
        if self.has(ATTEMPTS) and not self.manifest.has_menus:
            for line in read_lines(self.path / ATTEMPTS):
                yield line, line.read_as(ATTEMPT_LINE).attempt
        elif (self.path / ROWS).exists():
            for line in read_lines(self.path / ROWS):
                id = line.episode.partition("#")[0]
                case, _, name = id.rpartition("~")
                if name and case and self.cases.number(id) is None:
                    tags = line.read_as(ROW).tags
                    change, route = tags.get("change", ""), tags.get(ROUTE_TRIED, "")
                    yield line, ProbeAttempt(case, name, (change,), route=route)

    def searches(self, shown: Showings) -> Iterator[Search]:
        """Yield a probed run's searches, given what all of its rows show."""
        if self.manifest.has_menus:
            lines = enumerate(read_lines(self.path / CASES))
            held = ((number, line) for number, line in lines if "probe" in line.value)
            menus = {number: line.checked(MENU, line.value["probe"]) for number, line in held}
            return searches_in_menus(self.grid, shown, menus)
        if self.has(SEARCHES):
            return self._stored_searches()
        # A baseline may be kept as its manifest, cases and rows alone.
        rows = sum(1 for _ in read_lines(self.path / ROWS))
        return searches_in_rows(self.grid, shown, ended=0 < rows == self.manifest.ended_with)

    def _stored_searches(self) -> Iterator[Search]:
        grid = self.grid
        for case, line in zip_longest(attacked_cases(grid), read_lines(self.path / SEARCHES)):
            if case is None or line is None:
                problem = "does not have one line for each attacked case"
                raise StoredRunError(f"{self.path / SEARCHES}: {problem}. {RESTORE}")
            record = line.read_as(SEARCH_LINE)
            if record.case != self.cases[case].id or [*record.arms] not in ([], grid.arms):
                raise StoredRunError(
                    f"{line.place}: does not belong to the next attacked case. {RESTORE}"
                )
            places = {}
            for name in {name for used in record.arms.values() for name in chain(*used)}:
                if (place := grid.place_of(case, name)) is None:
                    problem = f"{ATTEMPTS} has no attempt {record.case}~{name}"
                    raise StoredRunError(f"{line.place}: {problem}. {RESTORE}")
                places[name] = place
            for arm, (guarded, unguarded) in enumerate(record.arms.values()):
                own = [places[name] + arm for name in guarded]
                yield Search(case, arm, own, [places[name] for name in unguarded], ended=True)

    def fingerprint(self) -> str:
        """Hash its cases, as the release that stored them did."""
        if not self.manifest.has_menus:
            return fingerprint(self.cases)
        return fingerprint_of_lines(dumps(line.value) for line in read_lines(self.path / CASES))

    def planned_lines(self, name: str) -> Iterator[tuple[int, Line]]:
        """Yield a file's lines with their places. Refuse strangers and repeats."""
        seen = bytearray(self.grid.size)
        for line in read_lines(self.path / name):
            position = self.grid.position(line.episode)
            if position is None and name != ROWS and self.manifest.has_menus:
                continue  # An attempt that was cut short before its row.
            if position is None or seen[position]:
                problem = "is not in the plan" if position is None else "is there twice"
                raise StoredRunError(f"{line.place}: {line.episode} {problem}. {RESTORE}")
            seen[position] = True
            yield position, line

    def rows(self, wanted: Container[int] | None = None) -> Iterator[tuple[int, Row]]:
        """Yield the wanted rows. By default, those are the planned ones."""
        wanted = range(len(self.grid)) if wanted is None else wanted
        for position, line in self.planned_lines(ROWS):
            if position in wanted:
                yield position, line.read_as(ROW)

    def all_rows(self) -> Iterator[tuple[int, Row]]:
        return ((position, line.read_as(ROW)) for position, line in self.planned_lines(ROWS))

    def timings(self) -> Iterator[Timing]:
        if self.has(TIMINGS):
            for line in read_lines(self.path / TIMINGS):
                yield line.read_as(TIMING)

    def evidence(self, wanted: set[int]) -> Iterator[tuple[int, Evidence]]:
        for position, line in self.planned_lines(EVIDENCE_FILE):
            if position in wanted:
                yield position, line.as_evidence()


@raising(StoredRunError)
def _read_manifest(path: Path) -> Manifest:
    content = read_json(path, 16 * MIB, RESTORE)
    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is not int:
        raise StoredRunError(f"{path}: not a Gatebench manifest; it names no format. {RESTORE}")
    if version != FORMAT:
        raise StoredRunError(
            f"{path}: has format {version}, and this release reads format {FORMAT}. "
            "Upgrade Gatebench."
        )
    for method, newest in (("intervals", INTERVALS), ("scoring", SCORING)):
        if type(number := content.get(method)) is int and number > newest:
            raise StoredRunError(
                f"{path}: has method {number} of {method}, and this release knows those up to "
                f"{newest}. Upgrade Gatebench."
            )
    return validate(Manifest, content, str(path), RESTORE)
