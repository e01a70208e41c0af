"""Reading every log into one folder of traces, in which each call counts once."""

import hashlib
import os
import re
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

from pydantic_core import PydanticSerializationError, from_json, to_json

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import dumps, plain, valid_text
from gatebench.base.masking.redaction import masked
from gatebench.base.text import clip, count_of, printable
from gatebench.model.logs import LoggedCall, LoggedTrace
from gatebench.results.store.folder import holds_a_run
from gatebench.results.store.logged import (
    FINDINGS,
    FOUND,
    INDEX,
    LOGS,
    MADE_CASES,
    NOTICE,
    TRACES,
    Count,
    Findings,
    Stored,
    has_whereabouts,
    short_hash,
    trace_line,
)
from gatebench.results.store.writer import write_whole
from gatebench.sources.logs.building import decoded
from gatebench.sources.logs.files import OUT_OF_MEMORY, Gap, LogFile, files_under
from gatebench.sources.logs.reading import read_log, reader_of
from gatebench.sources.logs.recordings import read_own_run
from gatebench.sources.logs.shapes import call_shapes

# In a folder, a file with such a name is meant as a log. Any other is read only if it is one.
_LOG_NAME = re.compile(r"(?i).*\.(?:json|jsonl|ndjson|eval|traj|sse|log)(?:\.\d+)?(?:\.gz|\.zst)?")
# Programs keep much else beside their logs, and in hidden folders. These names are only logs'.
_SURELY_A_LOG = re.compile(r"(?i)(?!\._).*\.(?:jsonl|ndjson|eval|traj)(?:\.gz|\.zst)?")
_BESIDE_A_LOG = re.compile(r".*\.(?:meta|settings)\.json|sessions-index\.json|journal\.jsonl")
# What parts an episode's id, and what a sheet of marks would drop from the start of a cell.
_NOT_IN_AN_ID = re.compile(r"[#@~]|^['\s]")
_MOST_LISTED, _MOST_TOOLS = 50, 10_000
_UNKNOWN = "is in no format that Gatebench reads. docs/formats.md lists them, and a plain one."
_SCHEMA = """
CREATE TABLE traces (name, format, at, size, hash, unread, calls, last_stage);
CREATE TABLE stages (stage);
CREATE TABLE keys (key, trace, number);
"""
# Not those that another goes on from, nor a named one that is there a second time.
_KEPT = """
CREATE TABLE kept AS SELECT MIN(rowid) AS trace FROM traces
WHERE last_stage IS NULL OR last_stage NOT IN stages GROUP BY name, hash;
"""
_REPEATS = """
SELECT trace, number FROM keys WHERE trace IN kept AND rowid NOT IN
(SELECT MIN(rowid) FROM keys WHERE trace IN kept GROUP BY key) ORDER BY rowid
"""


def collect(
    places: Sequence[Path],
    folder: Path,
    on_file: Callable[[int, int], None],
    run: Path,
    not_logs: Sequence[Path] = (),
) -> Findings:
    """Write what the logs hold into the folder. `on_file` is told how many are read, of all."""
    # The run's own folder may lie among the logs.
    own, others = run.resolve(), {file.resolve() for file in not_logs}
    files = {
        file: given
        for file, given in _files(places).items()
        if not (_is_part_of(real := file.resolve(), own) or real in others)
    }
    waiting = folder / "waiting"
    with closing(sqlite3.connect("")) as book, waiting.open("w+b") as spool:
        book.executescript(_SCHEMA)
        collector = _LogCollector(book, spool)
        for number, (file, (name, is_named)) in enumerate(files.items()):
            on_file(number, len(files))
            try:
                collector.read(file, name, is_named)
            except MemoryError:
                raise GatebenchError(f"{file}: {OUT_OF_MEMORY}") from None
        found = collector.finish(folder)
    waiting.unlink()
    return found


def write_findings(folder: Path, found: Findings) -> None:
    write_whole(folder / FOUND, [FINDINGS.dump_json(found, indent=2), b"\n"])


def _files(places: Sequence[Path]) -> dict[Path, tuple[str, bool]]:
    """Each once, with its name under the place that was given, and whether it was given itself."""
    files: dict[Path, tuple[Path, str, bool]] = {}
    for place in places:
        if not place.exists():
            raise GatebenchError(f"{place}: does not exist. Give a log, or a folder of logs.")
        if holds_a_run(place) and (place / LOGS).is_dir():
            raise GatebenchError(f"{place}: is a backtest. To use its traces again, give it alone.")
        if (place / MADE_CASES).exists():
            raise GatebenchError(f"{place}: is a run that was made from logs. Give those logs.")
        for file in files_under(place, whole=True) if place.is_dir() else [place]:
            name = file.name if file == place else file.relative_to(place).as_posix()
            # A run that was itself made from logs would count them twice.
            if not (file / NOTICE).exists():
                files.setdefault(file.resolve(), (file, name, file == place))
    return {file: (name, is_named) for file, name, is_named in files.values()}


def _is_part_of(file: Path, run: Path) -> bool:
    """Whether a file is in the run's folder, or in a hidden one there, where logs are read to."""
    return file.parent == run or str(file).startswith(f"{run}{os.sep}.")


def _is_incidental(file: Path, name: str) -> bool:
    """Whether a file is hidden, or is among what Claude Code keeps beside a session."""
    parts = file.parts[-1 - len(Path(name).parts) :]
    return (
        any(part.startswith(".") and part != ".." for part in parts)
        or bool(_BESIDE_A_LOG.fullmatch(file.name))
        or any(Path(f"{folder}.jsonl").is_file() for folder in file.parents[: len(parts) - 2])
    )


def _is_meant_as_a_log(file: Path, name: str, gaps: list[Gap]) -> bool:
    """Judge a file of a folder that is in no known format. `gaps` are the faults of its start."""
    if not _LOG_NAME.fullmatch(name) or not _is_incidental(file, name):
        return bool(_LOG_NAME.fullmatch(name))
    records = LogFile(file, lambda _: None).records() if file.is_file() else ()
    shapes = (shape for record in records for shape in call_shapes(record))
    if _SURELY_A_LOG.fullmatch(file.name):
        return any(gap.kind != "note" for gap in gaps) or any(shapes)
    # Settings name commands too, so there a call must have its arguments.
    return any(isinstance(decoded(shape.args), dict) for shape in shapes)


class _LogCollector:
    def __init__(self, book: sqlite3.Connection, spool: BinaryIO) -> None:
        self._book, self._spool, self._found = book, spool, Findings(has_whereabouts=False)
        self._tools: dict[str, None] = {}
        self._others: list[Path] = []
        self._unread = Counter[str]()
        self._notes = self._unread_here = 0

    def read(self, file: Path, name: str, is_named: bool) -> None:
        self._unread_here = 0
        if file.is_dir():
            try:
                self._add_all(read_own_run(file), file, name)
            except GatebenchError as error:
                self._report(Gap("skipped", str(error)))
            return
        # Until its format is known, its faults may only show that it is no log.
        early: list[Gap] | None = []
        log = LogFile(file, lambda gap: self._report(gap) if early is None else early.append(gap))
        reader = reader_of(log) if file.is_file() or is_named else None
        gaps, early = early or [], None
        if reader is not None:
            for gap in gaps:
                self._report(gap)
            self._add_all(read_log(log, reader), file, name)
        elif not (is_named or _is_meant_as_a_log(file, name, gaps)):
            self._others.append(file)
        elif gaps or any(True for _ in log.first(1)):
            self._report(Gap("skipped", gaps[0].text if gaps else f"{file}: {_UNKNOWN}"))
        else:
            self._report(Gap("note", f"{file}: is empty."))

    def _report(self, gap: Gap) -> None:
        found, text = self._found, clip(masked(valid_text(gap.text)), 600)
        if gap.kind == "unread":
            self._unread[valid_text(gap.tool)] += 1
            self._unread_here += 1
            # One place in each file is enough to find the rest by.
            if self._unread_here > 1:
                return
        found.skipped += gap.kind == "skipped"
        self._notes += gap.kind != "skipped"
        listed = found.reasons if gap.kind == "skipped" else found.notes
        if len(listed) < _MOST_LISTED:
            listed.append(text)

    def _add_all(self, traces: Iterable[LoggedTrace], file: Path, name: str) -> None:
        formats, calls, unread = set(), 0, 0
        for number, trace in enumerate(traces, 1):
            formats.add(trace.format)
            for tool in map(valid_text, trace.unconfirmed):
                self._found.unconfirmed[tool] = self._found.unconfirmed.get(tool, 0) + 1
            read = self._add(trace, trace.name or name + (f":{number}" if number > 1 else ""))
            calls, unread = calls + read, unread + len(trace.calls) - read
        for format in formats:
            self._found.formats.setdefault(format, Count()).files += 1
        if formats and not calls and not self._unread_here:
            why = (
                "none of its calls has its arguments logged" if unread else "it holds no tool call"
            )
            self._report(Gap("note", f"{file}: {why}."))

    def _add(self, trace: LoggedTrace, name: str) -> int:
        """How many of its calls can be read."""
        try:
            line = trace_line(trace)
        except PydanticSerializationError:
            line = trace_line(trace := _with_whole_characters(trace))
        unread = [
            (valid_text(call.tool), hash((call.key, call.tool, call.unparsed)) if call.key else 0)
            for call in trace.calls
            if call.args is None
        ]
        calls, at = len(trace.calls) - len(unread), self._spool.tell()
        self._spool.write(line)
        self._found.has_whereabouts = self._found.has_whereabouts or has_whereabouts(trace)
        if len(self._tools) < _MOST_TOOLS:
            self._tools |= {call.tool: None for call in trace.calls if call.args is not None}
        earlier, last = trace.stages[:-1], next(reversed(trace.stages), None)
        row = valid_text(name), trace.format, at, len(line), short_hash(line), to_json(unread)
        number = self._book.execute(
            "INSERT INTO traces VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, calls, last)
        ).lastrowid
        if earlier:
            self._book.executemany("INSERT INTO stages VALUES (?)", zip(earlier, strict=True))
        keyed = ((n, c) for n, c in enumerate(trace.calls, 1) if c.key and c.args is not None)
        if keys := [(_identity(call), number, n) for n, call in keyed]:
            self._book.executemany("INSERT INTO keys VALUES (?, ?, ?)", keys)
        return calls

    def finish(self, folder: Path) -> Findings:
        found, names, whole = self._found, Counter[int](), hashlib.sha256()
        with (folder / TRACES).open("wb") as traces, (folder / INDEX).open("wb") as index:
            for (name, format, at, size, hashed, calls), repeats in self._kept():
                id = _NOT_IN_AN_ID.sub("_", clip(printable(masked(name)), 160).replace("\n", " "))
                while names[hash(id)]:
                    names[hash(id)] += 1
                    id = f"{id}.{names[hash(id)]}"
                names[hash(id)] = 1
                stored = Stored(traces.tell(), size, hashed, calls - len(repeats), repeats)
                self._spool.seek(at)
                traces.write(self._spool.read(size))
                index.write(entry := to_json((id, stored)) + b"\n")
                whole.update(entry)
                count = found.formats[format]
                count.traces, count.calls = count.traces + 1, count.calls + stored.calls
                found.longest_trace = max(found.longest_trace, calls)
        [(logged,)] = self._book.execute("SELECT TOTAL(calls) FROM traces")
        found.repeats = int(logged) - sum(count.calls for count in found.formats.values())
        found.unread = dict(self._unread_calls().most_common())
        if (more := self._notes - len(found.notes)) > 0:
            found.notes.append(f"And {count_of(more, 'more note')}.")
        if others := self._others:
            found.notes.append(
                f"{count_of(len(others), 'other file')}, such as {others[0]}: no log."
            )
        found.tools, found.hash = list(self._tools), f"sha256:{whole.hexdigest()}"
        return found

    def _unread_calls(self) -> Counter[str]:
        """By tool. One that was logged again counts once, as a call that can be read does."""
        counts, seen = self._unread.copy(), set[int]()
        for (unread,) in self._book.execute("SELECT unread FROM traces WHERE rowid IN kept"):
            for tool, key in from_json(unread):
                counts[tool] += not key or key not in seen
                seen.add(key)
        shown = Counter[str]()
        for tool, count in counts.items():
            shown[masked(clip(tool, 80))] += count
        return shown

    def _kept(self) -> Iterator[tuple[tuple[str, str, int, int, str, int], list[int]]]:
        """Each trace that has something of its own, with the numbers of its repeated calls."""
        self._book.executescript(_KEPT)
        repeated = groupby(self._book.execute(_REPEATS), lambda row: row[0])
        upcoming, rows = next(repeated, (None, iter(())))
        query = "SELECT rowid, * FROM traces WHERE rowid IN kept ORDER BY rowid"
        for number, name, format, at, size, hashed, _, calls, _ in self._book.execute(query):
            repeats = []
            if number == upcoming:
                repeats = [call for _, call in rows]
                upcoming, rows = next(repeated, (None, iter(())))
            if len(repeats) < calls or not calls:
                yield (name, format, at, size, hashed, calls), repeats


def _identity(call: LoggedCall) -> int:
    """Providers reuse ids, so a call is a repeat only if its tool and arguments are the same."""
    return hash((call.key, call.tool, dumps(call.args)))


def _with_whole_characters(trace: LoggedTrace) -> LoggedTrace:
    """A log may hold half of a surrogate pair, where a result was cut short."""
    calls = [
        replace(c, tool=plain(c.tool), result=plain(c.result), cwd=plain(c.cwd))
        for c in trace.calls
    ]
    tools = [
        replace(t.copy(), name=plain(t.name), description=plain(t.description)) for t in trace.tools
    ]
    texts = {name: plain(getattr(trace, name)) for name in ("request", "system", "user", "session")}
    return replace(trace, calls=calls, tools=tools, **texts)
