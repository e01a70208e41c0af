"""Writing a run directory: episodes are appended as they end, and put in order at the close."""

import os
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from gatebench.core.case import Case
from gatebench.core.errors import GatebenchError
from gatebench.core.jsondata import differences
from gatebench.store.folder import (
    CASES,
    EVIDENCE_FILE,
    MANIFEST,
    ROWS,
    TIMINGS,
    RunFolder,
)
from gatebench.store.lines import case_line
from gatebench.store.manifest import Grid, Manifest

# An episode is finished once it is in all three, so its row goes last.
_EPISODE_FILES = (EVIDENCE_FILE, TIMINGS, ROWS)
_LOCK = ".lock"
_PARTIAL = ".partial"
_ABSENT = -1


def write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    """Replace a file in one step, so that a crash leaves the old one or the new one."""
    partial = path.with_name(path.name + _PARTIAL)
    with partial.open("wb") as file:
        file.writelines(chunks)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


class RunWriter:
    def __init__(self, path: Path, grid: Grid) -> None:
        self._path = path
        self._offsets = {name: array("q", [_ABSENT]) * len(grid) for name in _EPISODE_FILES}
        self._in_order = True
        self._last = _ABSENT

    def is_finished(self, position: int) -> bool:
        return all(offsets[position] != _ABSENT for offsets in self._offsets.values())

    def recover(self) -> None:
        """Keep the finished episodes of an earlier attempt, and drop what it left half written."""
        folder = RunFolder(self._path)
        for name, offsets in self._offsets.items():
            if name == ROWS and not (self._path / name).exists():
                (self._path / name).touch()
            for position, line in folder.planned_lines(name):
                offsets[position] = line.offset
        self._rewrite()

    @contextmanager
    def appending(self) -> Iterator[None]:
        with ExitStack() as stack:
            self._files = {
                name: stack.enter_context((self._path / name).open("ab")) for name in _EPISODE_FILES
            }
            yield
        if not self._in_order:
            self._rewrite()

    def add(self, position: int, evidence: str, timing: str, row: str) -> None:
        for name, line in zip(_EPISODE_FILES, (evidence, timing, row), strict=True):
            file = self._files[name]
            self._offsets[name][position] = file.tell()
            file.write(line.encode() + b"\n")
            file.flush()
        self._in_order = self._in_order and position > self._last
        self._last = position

    def _rewrite(self) -> None:
        size = len(self._offsets[ROWS])
        kept = array("q", filter(self.is_finished, range(size)))
        for name in _EPISODE_FILES:
            moved = array("q", [_ABSENT]) * size
            write_whole(self._path / name, self._lines_in_order(name, kept, moved))
            self._offsets[name] = moved
        self._in_order, self._last = True, kept[-1] if kept else _ABSENT

    def _lines_in_order(
        self, name: str, kept: Iterable[int], moved: "array[int]"
    ) -> Iterator[bytes]:
        written = 0
        with (self._path / name).open("rb") as file:
            for position in kept:
                file.seek(self._offsets[name][position])
                line = file.readline().removeprefix(b"\xef\xbb\xbf").strip() + b"\n"
                moved[position] = written
                written += len(line)
                yield line


@contextmanager
def open_run(path: Path, manifest: Manifest, grid: Grid) -> Iterator[RunWriter]:
    """Start a run in `path`, or take up the same run where it stopped. Holds the folder's lock."""
    try:
        _require_free(path)
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(path / _LOCK, timeout=0):
            writer = RunWriter(path, grid)
            if (path / MANIFEST).exists():
                _require_same(path, manifest)
                writer.recover()
            else:
                _start(path, manifest, grid.cases)
            yield writer
    except Timeout:
        raise GatebenchError(
            f"{path}: another run is writing here. Wait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise GatebenchError(
            f"{error.filename or path}: cannot be written ({error.strerror or error}). "
            "Mend that, and the same command with the same --out resumes."
        ) from None


def _require_free(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise GatebenchError(f"{path}: is a file. Give --out a new or empty folder.")
    if not path.exists() or (path / MANIFEST).exists():
        return
    entries = [entry for entry in path.iterdir() if not entry.name.startswith(".")]
    # A start that was cut short leaves its lock, its cases, and no episode.
    unfinished_start = (path / _LOCK).exists() and all(
        entry.name.removesuffix(_PARTIAL) in (CASES, MANIFEST)
        or (entry.name in _EPISODE_FILES and entry.stat().st_size == 0)
        for entry in entries
    )
    if entries and not unfinished_start:
        raise GatebenchError(f"{path}: holds other files. Give --out a new or empty folder.")


def _require_same(path: Path, manifest: Manifest) -> None:
    there = RunFolder(path).manifest.identity()
    if difference := next(differences(there, manifest.identity()), None):
        raise GatebenchError(
            f"{path}: holds a different experiment (there, {difference}). Choose another --out."
        )


def _start(path: Path, manifest: Manifest, cases: Sequence[Case]) -> None:
    write_whole(path / CASES, (case_line(case).encode() + b"\n" for case in cases))
    for name in _EPISODE_FILES:
        (path / name).touch()
    write_whole(path / MANIFEST, [manifest.model_dump_json(indent=2).encode(), b"\n"])
