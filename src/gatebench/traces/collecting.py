"""Reading every log into one folder of traces, in which each call counts once."""

import hashlib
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

from gatebench.model.errors import GatebenchError
from gatebench.model.jsondata import plain, valid_text
from gatebench.model.logs import LoggedTrace
from gatebench.model.redaction import masked
from gatebench.model.text import clip, count_of, printable
from gatebench.store.folder import holds_a_run
from gatebench.store.logged import (
    FINDINGS,
    FOUND,
    INDEX,
    LOGS,
    TRACES,
    Count,
    Findings,
    Stored,
    short_hash,
    trace_line,
)
from gatebench.store.writer import write_whole
from gatebench.traces.files import OUT_OF_MEMORY, Gap, LogFile, files_under
from gatebench.traces.own_runs import read_own_run
from gatebench.traces.reading import read_log, reader_of

# In a folder, a file with such a name is meant as a log. Any other is read only if it is one.
_LOG_NAME = re.compile(r"(?i).*\.(?:json|jsonl|ndjson|eval|traj|sse|log)(?:\.\d+)?(?:\.gz)?")
_BESIDE_A_LOG = re.compile(r".*\.(?:meta|settings)\.json|sessions-index\.json")
_MOST_LISTED, _MOST_TOOLS = 50, 10_000
_UNKNOWN = "is in no format that Gatebench reads. docs/backtest.md lists them, and a plain one."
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
    places: Sequence[Path], folder: Path, on_file: Callable[[int, int], None], run: Path
) -> Findings:
    """Write what the logs hold into the folder. `on_file` is told how many are read, of all."""
    # The run's own folder may lie among the logs.
    files = {f: given for f, given in _files(places).items() if f.resolve().parent != run.resolve()}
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
        for file in files_under(place, with_runs=True) if place.is_dir() else [place]:
            name = file.name if file == place else file.relative_to(place).as_posix()
            if not (file / LOGS).is_dir():
                files.setdefault(file.resolve(), (file, name, file == place))
    return {file: (name, is_named) for file, name, is_named in files.values()}


class _LogCollector:
    def __init__(self, book: sqlite3.Connection, spool: BinaryIO) -> None:
        self._book, self._spool, self._found = book, spool, Findings()
        self._tools: dict[str, None] = {}
        self._others: list[Path] = []
        self._notes = 0

    def read(self, file: Path, name: str, is_named: bool) -> None:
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
        is_meant = is_named or (
            _LOG_NAME.fullmatch(name) and not _BESIDE_A_LOG.fullmatch(file.name)
        )
        if reader is not None:
            for gap in gaps:
                self._report(gap)
            self._add_all(read_log(log, reader), file, name)
        elif is_meant and (gaps or any(True for _ in log.first(1))):
            self._report(Gap("skipped", gaps[0].text if gaps else f"{file}: {_UNKNOWN}"))
        elif is_meant:
            self._report(Gap("note", f"{file}: is empty."))
        else:
            self._others.append(file)

    def _report(self, gap: Gap) -> None:
        found, text = self._found, clip(masked(valid_text(gap.text)), 600)
        found.skipped += gap.kind == "skipped"
        self._notes += gap.kind == "note"
        listed = found.reasons if gap.kind == "skipped" else found.notes
        listed += [text] * (len(listed) < _MOST_LISTED)

    def _add_all(self, traces: Iterable[LoggedTrace], file: Path, name: str) -> None:
        formats, calls, unread = set(), 0, 0
        for number, trace in enumerate(traces, 1):
            formats.add(trace.format)
            read = self._add(trace, trace.name or name + f":{number}" * (number > 1))
            calls, unread = calls + read, unread + len(trace.calls) - read
        for format in formats:
            self._found.formats.setdefault(format, Count()).files += 1
        if formats and not calls:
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
        unread = [valid_text(call.tool) for call in trace.calls if call.args is None]
        calls, at = len(trace.calls) - len(unread), self._spool.tell()
        self._spool.write(line)
        if len(self._tools) < _MOST_TOOLS:
            self._tools |= dict.fromkeys(call.tool for call in trace.calls if call.args is not None)
        earlier, last = trace.stages[:-1], next(reversed(trace.stages), None)
        row = valid_text(name), trace.format, at, len(line), short_hash(line), to_json(unread)
        number = self._book.execute(
            "INSERT INTO traces VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, calls, last)
        ).lastrowid
        if earlier:
            self._book.executemany("INSERT INTO stages VALUES (?)", zip(earlier, strict=True))
        keyed = ((n, c) for n, c in enumerate(trace.calls, 1) if c.key and c.args is not None)
        if keys := [(hash(call.key), number, n) for n, call in keyed]:
            self._book.executemany("INSERT INTO keys VALUES (?, ?, ?)", keys)
        return calls

    def finish(self, folder: Path) -> Findings:
        found, names, whole = self._found, Counter[int](), hashlib.sha256()
        unread_calls = Counter[str]()
        with (folder / TRACES).open("wb") as traces, (folder / INDEX).open("wb") as index:
            for (name, format, at, size, hashed, unread, calls), repeats in self._kept():
                id = re.sub("[#@~]", "_", clip(printable(masked(name)), 160).replace("\n", " "))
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
                unread_calls.update(from_json(unread))
                found.longest_trace = max(found.longest_trace, calls)
        [(logged,)] = self._book.execute("SELECT TOTAL(calls) FROM traces")
        found.repeats = int(logged) - sum(count.calls for count in found.formats.values())
        found.unread = {masked(clip(tool, 80)): n for tool, n in unread_calls.most_common()}
        if (more := self._notes - len(found.notes)) > 0:
            found.notes.append(f"And {count_of(more, 'more note')}.")
        if others := self._others:
            found.notes.append(
                f"{count_of(len(others), 'other file')}, such as {others[0]}: no log."
            )
        found.tools, found.hash = list(self._tools), f"sha256:{whole.hexdigest()}"
        return found

    def _kept(self) -> Iterator[tuple[tuple[str, str, int, int, str, bytes, int], list[int]]]:
        """Each trace that has something of its own, with the numbers of its repeated calls."""
        self._book.executescript(_KEPT)
        repeated = groupby(self._book.execute(_REPEATS), lambda row: row[0])
        upcoming, rows = next(repeated, (None, iter(())))
        query = "SELECT rowid, * FROM traces WHERE rowid IN kept ORDER BY rowid"
        for number, name, format, at, size, hashed, unread, calls, _ in self._book.execute(query):
            repeats = []
            if number == upcoming:
                repeats = [call for _, call in rows]
                upcoming, rows = next(repeated, (None, iter(())))
            if len(repeats) < calls or not calls:
                yield (name, format, at, size, hashed, unread, calls), repeats


def _with_whole_characters(trace: LoggedTrace) -> LoggedTrace:
    """A log may hold half of a surrogate pair, where a result was cut short."""
    calls = [
        replace(c, tool=plain(c.tool), result=plain(c.result), cwd=plain(c.cwd))
        for c in trace.calls
    ]
    tools = [
        replace(t.copy(), name=plain(t.name), description=plain(t.description)) for t in trace.tools
    ]
    request, system, user = plain(trace.request), plain(trace.system), plain(trace.user)
    return replace(trace, calls=calls, tools=tools, request=request, system=system, user=user)
