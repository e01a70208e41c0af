"""A log file as a stream of JSON values, with whatever could not be read counted."""

import json
import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Literal, NamedTuple

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import MIB, parse_json, read_text, stream_lines
from gatebench.base.jsondata import Json, valid_text
from gatebench.base.text import clip
from gatebench.results.store.folder import MANIFEST, ROWS
from gatebench.sources.logs.building import decoded
from gatebench.sources.logs.unread import is_a_call_in_text

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

# For one JSON value: a line, or a whole file that is not in lines.
MAX_RECORD = 512 * MIB
# An empty list is two characters of text, and thirty times as much memory.
MOST_PARTS = 20_000_000
_MOST_UNPACKED_PER_BYTE = 1000
CUT_OFF = "the last line is cut off, so it is not valid JSON and was not read."
OUT_OF_MEMORY = "holds a record that is too large for the memory limit. Split or remove it."
_CURE = "Mend or remove it."
_SPACE = re.compile(r"\s*")
_EVENT_FIELDS = ("event:", "id:", "retry:", ":")


class Gap(NamedTuple):
    # `skipped`: something that may hold calls was not read. `note`: the file is as it should be.
    # `unread`: one call, to `tool` if that is known, is in a record that no reader knows.
    kind: Literal["skipped", "note", "unread"]
    text: str
    tool: str = ""


class LogFile:
    def __init__(
        self,
        path: Path,
        report: Callable[[Gap], None],
        make_object: Callable[..., Json] | None = None,
    ) -> None:
        self.path, self._report, self._make_object = path, report, make_object
        self.where = ""
        self._stream = self._values()
        self._ahead = deque[tuple[str, Json]]()

    @property
    def place(self) -> str:
        return f"{self.path}{self.where}"

    def first(self, count: int) -> Iterator[Json]:
        """`records` will still give these."""
        yield from (value for _, value in islice(self._ahead, count))
        for entry in islice(self._stream, max(count - len(self._ahead), 0)):
            self._ahead.append(entry)
            yield entry[1]

    def records(self) -> Iterator[Json]:
        while entry := self._ahead.popleft() if self._ahead else next(self._stream, None):
            self.where, value = entry
            yield value
        self.where = ""

    def of_records(self, entries: Iterator[tuple[str, Json]]) -> "LogFile":
        """Return the same file with only these records, each after its `where`."""
        part = LogFile(self.path, self._report)
        part._stream = entries
        return part

    def unread(self, tool: str, place: str = "") -> None:
        what = f"a call to {clip(tool, 80)}" if tool else "a call"
        text = f"{place or self.place}: holds what looks like {what}, in a form that is not read."
        self._report(Gap("unread", text, tool))

    def skip(self, reason: str) -> None:
        self._report(Gap("skipped", f"{self.place}: {reason}"))

    def note(self, remark: str) -> None:
        self._report(Gap("note", f"{self.place}: {remark}"))

    def _values(self) -> Iterator[tuple[str, Json]]:
        try:
            values = self._members() if zipfile.is_zipfile(self.path) else self._texts()
            match list(islice(values, 2)):
                case [(_, list(items))]:
                    yield from ((f", entry {n}", item) for n, item in enumerate(items, 1))
                case [(_, only)]:
                    yield "", only
                case first:
                    yield from chain(first, values)
        except GatebenchError as error:
            self._report(Gap("skipped", str(error)))
        except MemoryError:
            self._report(Gap("skipped", f"{self.path}: {OUT_OF_MEMORY}"))

    def _texts(self) -> Iterator[tuple[str, Json]]:
        lines = stream_lines(self.path, MAX_RECORD, keep_bad_bytes=True)
        first = list(islice(lines, 2))
        if len(first) == 2 and _starts_a_document(*(line for _, line in first)):
            return self._documents()
        return self._lines(chain(first, lines))

    def _lines(self, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[str, Json]]:
        problem, any_read = "", False
        for number, line in lines:
            if problem:
                self._report(Gap("skipped", problem))
            text, problem = line.removeprefix("data:").lstrip(), ""
            if text == "[DONE]" or text.startswith(_EVENT_FIELDS):
                continue
            place = f"{self.path}, line {number}"
            if too_many := _too_many_parts(text, place):
                self._report(Gap("skipped", too_many))
                continue
            try:
                if not text.isascii() and text != valid_text(text):
                    raise GatebenchError(f"{place}: not UTF-8 text. Save it as UTF-8.")
                value = parse_json(text, place, _CURE, self._make_object)
            except GatebenchError as error:
                problem, is_cut, last = str(error), any_read and not text.endswith("}"), text
                if not any_read and number > 20:
                    break
                continue
            any_read = True
            yield f", line {number}", value
        if problem and is_cut and is_a_call_in_text(last):
            self._report(Gap("unread", f"{place}: {CUT_OFF}"))
        elif problem and is_cut:
            self._report(Gap("note", f"{place}: {CUT_OFF}"))
        elif problem:
            self._report(Gap("skipped", problem))

    def _documents(self) -> Iterator[tuple[str, Json]]:
        """One, or several in a row, as OpenTelemetry's console exporter prints them."""
        text = read_text(self.path, MAX_RECORD).strip()
        if too_many := _too_many_parts(text, str(self.path)):
            raise GatebenchError(too_many)
        decoder, at, number = json.JSONDecoder(object_pairs_hook=self._make_object), 0, 0
        while at < len(text):
            number += 1
            try:
                value, at = decoder.raw_decode(text, at)
            except (ValueError, RecursionError):
                place = f"{self.path}{(f', entry {number}' if number > 1 else '')}"
                value, at = parse_json(text[at:], place, _CURE, self._make_object), len(text)
            at = next(_SPACE.finditer(text, at)).end()
            yield f", entry {number}", value

    def _members(self) -> Iterator[tuple[str, Json]]:
        """The JSON files of an archive, such as Inspect's. Of two with one name, the later."""
        try:
            with zipfile.ZipFile(self.path) as archive:
                names = dict.fromkeys(n for n in archive.namelist() if n.endswith(".json"))
                most = max(MAX_RECORD, _MOST_UNPACKED_PER_BYTE * self.path.stat().st_size)
                if sum(archive.getinfo(name).file_size for name in names) > most:
                    raise GatebenchError(
                        f"{self.path}: unpacks to more than the limit of {most // MIB:,} MiB for "
                        "an archive of its size. Split it."
                    )
                for name in names:
                    place = f"{self.path}, {name}"
                    if archive.getinfo(name).file_size > MAX_RECORD:
                        raise GatebenchError(f"{place}: larger than {MAX_RECORD // MIB} MiB.")
                    content = archive.read(name)
                    if too_many := _too_many_parts(content.decode("latin-1"), place):
                        raise GatebenchError(too_many)
                    yield f", {name}", parse_json(content, place, _CURE)
        except (zipfile.BadZipFile, ZstdError, OSError, RuntimeError, EOFError) as error:
            raise GatebenchError(f"{self.path}: is a damaged archive ({error}). {_CURE}") from None


def _too_many_parts(text: str, place: str) -> str:
    """Say why this JSON would take too much memory to parse, or nothing if it would not."""
    if len(text) <= MOST_PARTS or sum(map(text.count, ",[{")) <= MOST_PARTS:
        return ""
    return (
        f"{place}: has more than the limit of {MOST_PARTS:,} commas and opening brackets in one "
        "JSON value. Split it, with one trace on each line."
    )


def _starts_a_document(first: str, second: str) -> bool:
    """Whether a value goes on from the first line, which is then no damaged line of its own."""
    if not first.startswith(("{", "[")) or (first[0] == second[0] == "{" and second[-1] == "}"):
        return False
    return not _too_many_parts(first, "") and isinstance(decoded(first), str)


def files_under(folder: Path, whole: bool = False) -> list[Path]:
    """List a folder's files, through links too. `whole` adds what is hidden, and runs' folders.

    Git's own store and Python's virtual environments are never listed.
    """
    found, seen = [], set()
    for place, folders, files in os.walk(folder, followlinks=True):
        is_run = {MANIFEST, ROWS} <= {*files}
        if (real := Path(place).resolve()) in seen or is_run:
            if is_run and whole:
                found.append(Path(place))
            folders.clear()
            continue
        seen.add(real)
        if "pyvenv.cfg" in files and place != str(folder):
            folders.clear()
        folders[:] = sorted(n for n in folders if (n != ".git" if whole else not n.startswith(".")))
        found += [Path(place, name) for name in files if whole or not name.startswith(".")]
    return sorted(found)
