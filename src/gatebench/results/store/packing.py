"""Compressing the bulky files of a finished run, and reading a file whichever way it is stored."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gatebench.base.errors import StoredRunError
from gatebench.base.inputs.files import MIB

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PACKED = ".zst"
# Most lines of evidence fit.
_BUFFER = 64 * 1024
_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 6,
    zstd.CompressionParameter.checksum_flag: 1,
}


def packed_name(path: Path) -> Path:
    return path.with_name(path.name + PACKED)


def as_stored(path: Path) -> Path:
    """Return the file that holds what `path` names. If a crash left both, the plain one counts."""
    return packed if not os.path.lexists(path) and (packed := packed_name(path)).exists() else path


@contextmanager
def opened(path: Path, cure: str) -> Iterator[BinaryIO]:
    """Open a stored file, and unpack it as it is read."""
    try:
        file = path.open("rb", _BUFFER)
    except OSError as error:
        raise StoredRunError(f"{path}: cannot be read ({error.strerror}). {cure}") from None
    try:
        with file:
            yield io.BufferedReader(zstd.ZstdFile(file), MIB) if path.suffix == PACKED else file
    except (EOFError, zstd.ZstdError):
        raise StoredRunError(f"{path}: is damaged, or is not a whole zstd file. {cure}") from None


def packed_chunks(path: Path) -> Iterator[bytes]:
    compressor = zstd.ZstdCompressor(options=_OPTIONS)
    with path.open("rb") as file:
        while chunk := file.read(MIB):
            yield compressor.compress(chunk)
    yield compressor.flush()
