"""Reading files as people save them, with errors that name the file and the place."""

import gzip
import io
import json
import re
import sys
import tomllib
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import MAX_DEPTH, Json, valid_text

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError, ZstdFile
else:
    from backports.zstd import ZstdError, ZstdFile


MIB = 1024 * 1024
_DAMAGED = (gzip.BadGzipFile, EOFError, zlib.error, ZstdError)
# What a compressed file may unpack to: so much for each byte, and so much whatever its size.
_UNPACKED_BYTES, _UNPACKED_LINES = (200, 256 * MIB), (20, 2_000_000)
# tomllib takes quadratic time and memory over the parts of a dotted key.
_DEEP_KEY = re.compile(
    r"""(?m)(?:^|[{,])[ \t\[]*+(?:(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*\.[ \t]*)"""
    f"{{{MAX_DEPTH}}}"
)


def read_text(path: Path, limit: int) -> str:
    """Read a UTF-8 or UTF-16 file, compressed or not, with no BOM and plain newlines."""
    try:
        with _unzipped(path) as file:
            data = file.read(limit + 1)
    except _DAMAGED:
        raise _not_whole(path) from None
    except OSError as error:
        raise GatebenchError(
            f"{path}: cannot be read ({error.strerror}). Check the path."
        ) from None
    except ValueError:
        raise GatebenchError(f"{str(path)!r}: is not a valid path. Check it.") from None
    if len(data) > limit:
        raise GatebenchError(f"{path}: larger than the limit of {limit // MIB} MiB for this file.")
    try:
        return _as_text(io.BytesIO(data), data, "strict").read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise GatebenchError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None


@contextmanager
def _unzipped(path: Path) -> Iterator[io.BufferedReader]:
    with path.open("rb") as file:
        start, suffix = file.peek(4), path.suffix.lower()
        if suffix == ".gz" or start.startswith(b"\x1f\x8b"):
            yield io.BufferedReader(gzip.GzipFile(fileobj=file))
        elif suffix == ".zst" or start.startswith(b"\x28\xb5\x2f\xfd"):
            yield io.BufferedReader(ZstdFile(file))
        else:
            yield file


def _not_whole(path: Path) -> GatebenchError:
    kind = "zstd" if path.suffix.lower() == ".zst" else "gzip"
    return GatebenchError(f"{path}: is not a whole {kind} file. Get it again.")


def _as_text(raw: BinaryIO, start: bytes, errors: str) -> io.TextIOWrapper:
    """Decode a file in the encoding that its first bytes show: UTF-8, with a BOM, or UTF-16."""
    return io.TextIOWrapper(raw, json.detect_encoding(start), errors)


def parse_json(
    text: str | bytes, place: str, cure: str, make_object: Callable[..., Json] | None = None
) -> Json:
    try:
        # Joined files have a BOM in the middle, and PowerShell prints one.
        if isinstance(text, str):
            return _decoder(make_object).decode(text.removeprefix("\ufeff"))
        return json.loads(text, object_pairs_hook=make_object)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, " if "\n" in error.doc.strip() else ""
        problem = f"{error.msg} at {where}column {error.colno}"
    except RecursionError:
        problem = "nested too deeply"
    except ValueError as error:
        problem = _in_plain_words(error)
    raise GatebenchError(f"{place}: not valid JSON ({problem}). {cure}")


@lru_cache(maxsize=8)
def _decoder(make_object: Callable[..., Json] | None) -> json.JSONDecoder:
    """Return a cached JSON decoder, since building one is slow."""
    return json.JSONDecoder(object_pairs_hook=make_object)


def read_toml(path: Path, limit: int) -> dict[str, Json]:
    text = read_text(path, limit)
    try:
        if not _DEEP_KEY.search(text):
            document = tomllib.loads(text)
            # A hexadecimal number may be too long to write down again.
            json.dumps(document, default=str)
            return document
    except RecursionError:
        pass
    except ValueError as error:
        problem = _in_plain_words(error)
        raise GatebenchError(f"{path}: not valid TOML: {problem}. Mend that line.") from None
    raise GatebenchError(f"{path}: nested too deeply. Flatten it.")


def _in_plain_words(error: ValueError) -> str:
    return "a number is too long" if "set_int_max_str_digits" in str(error) else str(error)


def unique_keys(pairs: list[tuple[str, Json]]) -> Json:
    """Build an object for `parse_json`, and refuse a key that is given twice."""
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {json.dumps(key)} is given twice")
    return members


def read_json(path: Path, limit: int, cure: str) -> Json:
    return parse_json(read_text(path, limit), str(path), cure)


def read_json_lines(
    path: Path,
    limit: int,
    cure: str,
    array_of_lines: bool = True,
    make_object: Callable[..., Json] | None = None,
) -> Iterator[tuple[str, Json]]:
    """Yield each line's place and value. A file that is one JSON array gives its items."""
    text = read_text(path, limit)
    if array_of_lines and text.lstrip().startswith("["):
        items = parse_json(text, str(path), cure, make_object)
        yield from ((f"{path}, entry {number}", item) for number, item in enumerate(items, 1))
        return
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            place = f"{path}, line {number}"
            yield place, parse_json(line, place, cure, make_object)


def stream_lines(
    path: Path, longest: int, keep_bad_bytes: bool = False
) -> Iterator[tuple[int, str]]:
    """Yield the number and trimmed text of each line that is not blank, from any size of file."""
    try:
        _require_modest_when_unpacked(path)
        with _unzipped(path) as raw:
            file = _as_text(raw, raw.peek(4), "surrogateescape")
            number = 0
            while line := file.readline(longest + 1):
                number += 1
                if len(line) > longest:
                    raise GatebenchError(
                        f"{path}, line {number}: longer than the limit of {longest // MIB} MiB."
                    )
                if not (keep_bad_bytes or line.isascii()) and line != valid_text(line):
                    raise GatebenchError(
                        f"{path}, line {number}: not UTF-8 text. Save it as UTF-8."
                    )
                if text := line.strip():
                    yield number, text
    except _DAMAGED:
        raise _not_whole(path) from None
    except UnicodeError:
        raise GatebenchError(f"{path}: not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except OSError as error:
        raise GatebenchError(
            f"{path}: cannot be read ({error.strerror}). Check the path."
        ) from None


def _require_modest_when_unpacked(path: Path) -> None:
    """Refuse a small compressed file that would take very long to read. Unpacking is quick."""
    if not path.is_file():
        return
    packed, size, lines = path.stat().st_size, 0, 0
    most_bytes, most_lines = (
        max(n * packed, least) for n, least in (_UNPACKED_BYTES, _UNPACKED_LINES)
    )
    # A damaged file is read as far as it goes, and named then.
    with _unzipped(path) as file, suppress(*_DAMAGED):
        while not isinstance(file.raw, io.FileIO) and (chunk := file.read(MIB)):
            size, lines = size + len(chunk), lines + max(chunk.count(b"\n"), chunk.count(b"\r"))
            if size > most_bytes or lines > most_lines:
                limit = (
                    f"{most_bytes // MIB:,} MiB" if size > most_bytes else f"{most_lines:,} lines"
                )
                raise GatebenchError(
                    f"{path}: unpacks to more than the limit of {limit} for a compressed file of "
                    "its size. If it is meant to, unpack it first."
                )
