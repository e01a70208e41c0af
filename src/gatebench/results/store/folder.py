"""Reading a run directory."""

import os
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from gatebench.base.errors import GatebenchError, StoredRunError, raising
from gatebench.base.inputs.files import MIB, parse_json, read_json
from gatebench.base.jsondata import Json
from gatebench.base.text import as_on_unix
from gatebench.base.validation import validate
from gatebench.model.evidence import Evidence
from gatebench.model.experiment import Experiment
from gatebench.model.row import Row, Timing
from gatebench.results.store.cases import CaseIdError, Cases
from gatebench.results.store.lines import CASE, EVIDENCE, ROW, TIMING, expand_evidence
from gatebench.results.store.logged import FOUND, INTERRUPTIONS, LOGS, NOTICE, Mark
from gatebench.results.store.manifest import FORMAT, INTERVALS, SCORING, Grid, Manifest
from gatebench.results.store.marks import sheet_of

MANIFEST = "manifest.json"
CASES = "cases.jsonl"
ROWS = "episodes.jsonl"
EVIDENCE_FILE = "evidence.jsonl"
TIMINGS = "timings.jsonl"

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
        try:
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
            # The slower way allows a BOM and deeper nesting, and words the error.
            return self.checked(adapter, self.value)

    def as_evidence(self) -> Evidence:
        return self.checked(EVIDENCE, expand_evidence(self.value))

    def checked(self, adapter: TypeAdapter[T], value: Json) -> T:
        """Validate a value that came from this line."""
        try:
            return validate(adapter, value, self.place, RESTORE)
        except GatebenchError as error:
            raise StoredRunError(str(error)) from None


def read_lines(path: Path) -> Iterator[Line]:
    """Each line of a JSON Lines file. A last line that a crash cut short is passed over."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise StoredRunError(f"{path}: cannot be read ({error.strerror}). {RESTORE}") from None
    with file:
        offset = number = 0
        while data := file.readline(MAX_LINE + 1):
            number += 1
            line = Line(path, number, offset, data)
            if len(data) > MAX_LINE:
                raise StoredRunError(f"{line.place}: longer than {MAX_LINE // MIB} MiB. {RESTORE}")
            if as_on_unix(data).strip() and (data.endswith(b"\n") or _parses(line)):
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
    stored = real.name in (MANIFEST, CASES, ROWS, EVIDENCE_FILE, TIMINGS, INTERRUPTIONS)
    return stored and any(os.path.lexists(real.parent / name) for name in (CASES, NOTICE))


class Marks:
    """A set of places in a plan. The grid's own take a byte each, since there may be millions."""

    def __init__(self, planned: int) -> None:
        self.planned = bytearray(planned)
        self.attempts: set[int] = set()

    def add(self, position: int) -> None:
        if position < len(self.planned):
            self.planned[position] = True
        else:
            self.attempts.add(position)

    def __contains__(self, position: int) -> bool:
        is_planned = position < len(self.planned)
        return bool(self.planned[position]) if is_planned else position in self.attempts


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
        return Grid(self.cases, self.manifest.trials, list(self.manifest.arms))

    def planned_lines(self, name: str) -> Iterator[tuple[int, Line]]:
        """A file's lines with their places in the plan. Refuses strangers and repeats."""
        seen = Marks(len(self.grid))
        for line in read_lines(self.path / name):
            position = self.grid.position(line.episode)
            if position is None or position in seen:
                problem = "is not in the plan" if position is None else "is there twice"
                raise StoredRunError(f"{line.place}: {line.episode} {problem}. {RESTORE}")
            seen.add(position)
            yield position, line

    def rows(self, wanted: Container[int] | None = None) -> Iterator[tuple[int, Row]]:
        """Unless they are wanted, without a probe's attempts."""
        wanted = range(len(self.grid)) if wanted is None else wanted
        for position, line in self.planned_lines(ROWS):
            if position in wanted:
                yield position, line.read_as(ROW)

    def all_rows(self) -> Iterator[tuple[int, Row]]:
        return ((position, line.read_as(ROW)) for position, line in self.planned_lines(ROWS))

    def timings(self) -> Iterator[Timing]:
        if (self.path / TIMINGS).exists():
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
