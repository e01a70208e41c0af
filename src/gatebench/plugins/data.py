"""Finding a suite's pinned data, and reading its files and recordings."""

from collections.abc import Iterator
from pathlib import Path

from gatebench.base.inputs import files
from gatebench.base.jsondata import Json, plain
from gatebench.base.text import clip
from gatebench.base.validation import validate
from gatebench.model.tools import Call
from gatebench.sources.data.finding import find_files, find_package
from gatebench.sources.data.pins import MAX_FILE, DataSet, Pin
from gatebench.sources.toolkits import read_toolkits

__all__ = [
    "DataSet",
    "Pin",
    "find_files",
    "find_package",
    "read_json",
    "read_json_lines",
    "read_toolkits",
    "unparsed_call",
    "validate",
]

_LONGEST_ARGUMENTS = 10_000


def read_json(path: Path, cure: str = "", max_bytes: int = MAX_FILE) -> Json:
    """Read a JSON file, compressed or not. If it is no JSON, the error ends with `cure`."""
    return files.read_json(path, max_bytes, cure)


def read_json_lines(
    path: Path, cure: str = "", max_bytes: int = MAX_FILE
) -> Iterator[tuple[str, Json]]:
    """Yield the place and value of each line of a JSON Lines file, or each item of a JSON array."""
    return files.read_json_lines(path, max_bytes, cure)


def unparsed_call(tool: str, text: str) -> Call:
    """Return a call whose arguments could not be read. It is recorded, and never runs."""
    return Call(tool, unparsed=clip(plain(text), _LONGEST_ARGUMENTS))
