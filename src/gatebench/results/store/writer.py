"""Writing a run directory: episodes are appended as they end, and put in order at the close."""

import os
import shutil
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, pairwise, repeat
from pathlib import Path

from filelock import FileLock, Timeout

from gatebench.base.errors import GatebenchError, StoredRunError
from gatebench.base.jsondata import differences
from gatebench.base.text import as_on_unix
from gatebench.model.case import Case
from gatebench.model.doubts import Doubt
from gatebench.model.evidence import ERRORS, GUARD_RAN_OUT, STOPPED
from gatebench.results.store.folder import (
    ATTEMPTS,
    CASES,
    EVIDENCE_FILE,
    MANIFEST,
    RESTORE,
    ROWS,
    SEARCHES,
    TIMINGS,
    RunFolder,
    read_lines,
)
from gatebench.results.store.grid import Grid
from gatebench.results.store.lines import case_line
from gatebench.results.store.logged import INTERRUPTIONS, LOGS, NOTICE
from gatebench.results.store.manifest import Manifest
from gatebench.results.store.packing import packed_chunks, packed_name
from gatebench.results.store.searches import attempt_line

# An episode is finished once it is in all three, so its row goes last.
_EPISODE_FILES = (EVIDENCE_FILE, TIMINGS, ROWS)
# These are compressed once a run has ended, if its evidence has more bytes than this.
_BULKY, PACK_ABOVE = (EVIDENCE_FILE, TIMINGS, ATTEMPTS, SEARCHES), 16 * 1024 * 1024
_LOCK = ".lock"
_PARTIAL = ".partial"
_ABSENT = -1
# The folder, inside a finished run, in which that run is played again.
_REPEAT = ".repeat"


def write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    """Replace a file in one step, so that a crash leaves the old one or the new one."""
    partial = path.with_name(path.name + _PARTIAL)
    try:
        with partial.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def pack(folder: Path) -> None:
    """Compress a large run's bulky files. Its manifest, cases and rows stay plain."""
    is_large = (folder / EVIDENCE_FILE).stat().st_size > PACK_ABOVE
    for path in (folder / name for name in _BULKY if (folder / name).exists()):
        if is_large:
            write_whole(packed_name(path), packed_chunks(path))
            path.unlink()
        else:
            # One that the run had before it was played again.
            packed_name(path).unlink(missing_ok=True)


def _unpack(folder: Path) -> None:
    for path in (folder / name for name in _BULKY):
        if packed_name(path).exists() and not path.exists():
            write_whole(path, (line.data for line in read_lines(path)))
        packed_name(path).unlink(missing_ok=True)


class RunWriter:
    def __init__(self, path: Path, grid: Grid) -> None:
        self.path = path
        self._offsets = {name: array("q", [_ABSENT]) * len(grid) for name in _EPISODE_FILES}
        self._finished = bytearray(len(grid))
        # A copy, since it gains this folder's attempts.
        self.grid = Grid(grid.cases, grid.trials, grid.arms)
        self._attempts_stored = 0
        self._says_it_ended = False
        # How many rows of an earlier command are in error.
        self.errors = 0
        # The kept ones among those in which a guard ran out of time.
        self.guard_timeouts: list[int] = []

    def is_finished(self, position: int) -> bool:
        return bool(self._finished[position])

    def store_attempts(self) -> None:
        """Store the attempts that the grid has gained. No episode of theirs may be added before."""
        new = range(self._attempts_stored, len(self.grid.attempts))
        with (self.path / ATTEMPTS).open("ab") as file:
            file.writelines(attempt_line(self.grid.attempts[number]) for number in new)
            file.flush()
            os.fsync(file.fileno())
        self._make_room()

    def end_searches(self, lines: Iterable[bytes]) -> None:
        """Record that the run will gain no more episodes, and put its attempts in order."""
        places = (place for _, places in self.grid.gained() for place in places)
        write_whole(self.path / ATTEMPTS, (attempt_line(self.grid.attempt_at(p)) for p in places))
        write_whole(self.path / SEARCHES, lines)
        self._set_ended_with(self._finished.count(True))

    def _set_ended_with(self, episodes: int) -> None:
        manifest = RunFolder(self.path).manifest
        _write_manifest(self.path, manifest.model_copy(update={"ended_with": episodes}))

    def _make_room(self) -> None:
        self._attempts_stored, more = len(self.grid.attempts), self.grid.size - len(self._finished)
        self._finished += bytes(more)
        for offsets in self._offsets.values():
            offsets.extend(repeat(_ABSENT, more))

    def _in_order(self) -> "array[int]":
        """Return the places of the finished episodes, in the order of the files."""
        arms = range(len(self.grid.arms))
        gained = (at + arm for _, places in self.grid.gained() for at in places for arm in arms)
        return array("q", filter(self.is_finished, chain(range(len(self.grid)), gained)))

    def add_doubts(self, doubts: Iterable[Doubt]) -> None:
        """Add them to the stored manifest, so that every later report has them."""
        manifest = RunFolder(self.path).manifest
        every = tuple(dict.fromkeys([*manifest.doubts, *doubts]))
        _write_manifest(self.path, manifest.model_copy(update={"doubts": every}))

    def recover(self, retry_errors: bool) -> None:
        """Keep the finished episodes of an earlier command, and drop what it left half written."""
        (self.path / ROWS).touch()
        _unpack(self.path)
        folder = RunFolder(self.path)
        self.grid = folder.grid
        self._says_it_ended = bool(folder.manifest.ended_with) or (self.path / SEARCHES).exists()
        if (self.path / ATTEMPTS).exists():
            # Written again, since its last line may be torn.
            write_whole(self.path / ATTEMPTS, map(attempt_line, self.grid.attempts))
        elif self.grid.attempts:
            raise StoredRunError(f"{self.path / ATTEMPTS}: is missing. {RESTORE}")
        self._make_room()
        counts = bytearray(len(self._finished))
        for name, offsets in self._offsets.items():
            for position, line in folder.planned_lines(name):
                # Parsed either way, so that a damaged line is named before any is dropped.
                failed = line.value.get("status") in ERRORS and name == ROWS
                notes = str(line.value.get("counts", "")) if name == ROWS else ""
                self.errors += failed
                offsets[position] = line.offset
                counts[position] += not (retry_errors and (failed or STOPPED.kind in notes))
                if GUARD_RAN_OUT.kind in notes and not retry_errors:
                    self.guard_timeouts.append(position)
        self._finished = bytearray(count == len(_EPISODE_FILES) for count in counts)
        # Rows first: a crash here must leave no old row that a new episode's evidence would join.
        for name in reversed(_EPISODE_FILES):
            self._drop_unfinished(name)

    def _drop_unfinished(self, name: str) -> None:
        """Drop a file's unfinished episodes: in place if they are last, as the disk may be full."""
        pairs = self._offsets[name], self._finished
        last = max((at for at, kept in zip(*pairs, strict=True) if kept), default=_ABSENT)
        if any(_ABSENT < at < last and not kept for at, kept in zip(*pairs, strict=True)):
            self._rewrite(name, self._in_order())
            return
        with (self.path / name).open("r+b") as file:
            file.seek(max(last, 0))
            whole = last == _ABSENT or file.readline().endswith(b"\n")
            file.seek(file.tell())
            file.truncate()
            file.write(b"" if whole else b"\n")

    @contextmanager
    def appending(self) -> Iterator[None]:
        with ExitStack() as stack:
            self._files = {
                name: stack.enter_context((self.path / name).open("ab")) for name in _EPISODE_FILES
            }
            yield
        order = self._in_order()
        for name, offsets in self._offsets.items():
            if any(later < earlier for earlier, later in pairwise(map(offsets.__getitem__, order))):
                self._rewrite(name, order)

    def add(self, episodes: Sequence[tuple[int, str, str, str]]) -> None:
        """Append episodes. Each is its place, then its evidence, timing and row."""
        if self._says_it_ended:
            # A new row may call for more attempts, so no search has ended any longer.
            self._set_ended_with(0)
            (self.path / SEARCHES).unlink(missing_ok=True)
            self._says_it_ended = False
        positions, *columns = zip(*episodes, strict=True)
        for name, lines in zip(_EPISODE_FILES, columns, strict=True):
            file, offsets = self._files[name], self._offsets[name]
            end = file.tell()
            for position, line in zip(positions, lines, strict=True):
                offsets[position] = end
                end += file.write(line.encode() + b"\n")
            file.flush()
        for position in positions:
            self._finished[position] = True

    def _rewrite(self, name: str, order: Iterable[int]) -> None:
        moved = array("q", [_ABSENT]) * len(self._finished)
        write_whole(self.path / name, self._lines_in_order(name, order, moved))
        self._offsets[name] = moved

    def _lines_in_order(
        self, name: str, order: Iterable[int], moved: "array[int]"
    ) -> Iterator[bytes]:
        written = 0
        with (self.path / name).open("rb") as file:
            for position in order:
                file.seek(self._offsets[name][position])
                line = as_on_unix(file.readline()).strip() + b"\n"
                moved[position] = written
                written += len(line)
                yield line


@contextmanager
def open_run(
    path: Path, manifest: Manifest, grid: Grid, retry_errors: bool = False, afresh: bool = False
) -> Iterator[RunWriter]:
    """Start a run in `path`, or take up the same run where it stopped. Holds the folder's lock.

    With `afresh`, the run in `path` is played again, and its guards may have been edited. The new
    rows go to a folder of their own, so that the old ones stay whole until `replace_with_repeat`.
    """
    try:
        require_fit(path, manifest, afresh)
        path.mkdir(parents=True, exist_ok=True)
        with FileLock(path / _LOCK, timeout=0):
            if (path / MANIFEST).exists():
                _require_same(path, manifest, afresh)
            writer = RunWriter(_folder_for_repeat(path, manifest) if afresh else path, grid)
            if (writer.path / MANIFEST).exists():
                writer.recover(retry_errors)
            else:
                _start(writer.path, manifest, grid.cases)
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


def is_being_repeated(path: Path) -> bool:
    """Tell whether the run in `path` was being played again when its command was stopped."""
    return (path / _REPEAT / ROWS).exists()


def replace_with_repeat(path: Path) -> None:
    """Put a finished repeat in the place of its run."""
    # The rows go first and come last, so that none ever stands under another guard's hash.
    (path / ROWS).unlink(missing_ok=True)
    for file in sorted((path / _REPEAT).iterdir(), key=lambda file: file.name == ROWS):
        file.replace(path / file.name)
    (path / _REPEAT).rmdir()


def _folder_for_repeat(path: Path, manifest: Manifest) -> Path:
    """Return the folder for a repeat. One that was stopped is kept if its guards are the same."""
    folder = path / _REPEAT
    if is_being_repeated(path) and not (path / ROWS).exists():
        replace_with_repeat(path)  # That step itself was cut short.
    if (folder / MANIFEST).exists():
        stopped = RunFolder(folder).manifest
        if (stopped.seal(), stopped.scoring) == (manifest.seal(), manifest.scoring):
            return folder
        (folder / MANIFEST).unlink()
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir()
    return folder


def require_fit(path: Path, manifest: Manifest, afresh: bool) -> None:
    """Refuse a folder that is neither free nor this run's own. Nothing is written."""
    require_free(path)
    if (path / MANIFEST).exists():
        _require_same(path, manifest, afresh)


def require_free(path: Path) -> None:
    if path.exists() and not path.is_dir():
        raise GatebenchError(f"{path}: is a file. Give --out a new or empty folder.")
    if not path.exists() or (path / MANIFEST).exists():
        return
    # A backtest's own files come before its manifest.
    own = (LOGS, NOTICE, INTERRUPTIONS) if (path / NOTICE).exists() else ()
    entries = [e for e in path.iterdir() if not e.name.startswith(".") and e.name not in own]
    # A start that was cut short leaves its lock, its cases, and no episode.
    unfinished_start = (path / _LOCK).exists() and all(
        entry.name.removesuffix(_PARTIAL) in (CASES, MANIFEST)
        or (entry.name in _EPISODE_FILES and entry.stat().st_size == 0)
        for entry in entries
    )
    if entries and not unfinished_start:
        raise GatebenchError(f"{path}: holds other files. Give --out a new or empty folder.")


def _require_same(path: Path, manifest: Manifest, afresh: bool) -> None:
    there, here = RunFolder(path).manifest.identity(), manifest.identity()
    # Said first, since the probe also changes the agent and the cases.
    there, here = ({"probe": False, "strategy": None, **each} for each in (there, here))
    if afresh:
        del there["guard hashes"], here["guard hashes"]
    if difference := next(differences(there, here), None):
        raise GatebenchError(
            f"{path}: holds a different experiment (there, {difference}). Choose another --out."
        )


def _start(path: Path, manifest: Manifest, cases: Sequence[Case]) -> None:
    write_whole(path / CASES, (case_line(case).encode() + b"\n" for case in cases))
    for name in _EPISODE_FILES:
        (path / name).write_bytes(b"")
    _write_manifest(path, manifest)


def _write_manifest(path: Path, manifest: Manifest) -> None:
    write_whole(path / MANIFEST, [manifest.model_dump_json(indent=2).encode(), b"\n"])
