"""The data sets, each with its origin and its hashes. pins.json holds ours."""

import gzip
import hashlib
import json
import zlib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, TypeAdapter

from gatebench.base.errors import choose
from gatebench.base.inputs.entry_points import (
    DATA,
    broken,
    each_plugin,
    find_entry,
    load_entry,
    plugin_names,
)
from gatebench.base.inputs.files import MIB
from gatebench.base.text import as_on_unix

MAX_FILE = 512 * MIB
# Of a model's folder of AgentDojo runs, the part that is pinned.
TREE_PATTERNS = ("*/user_task_*/none/*.json", "*/user_task_*/important_instructions/*.json")


class Pin(BaseModel):
    """One file of a data set: its `path` in a GitHub `repository` at a `commit`, and its hash."""

    # A `tree` is a folder of JSON files. A `wheel` is unpacked, and its `path` is its requirement.
    kind: Literal["file", "tree", "wheel"] = "file"
    repository: str = ""
    commit: str = ""
    path: str
    sha256: str
    # Its makers' own program keeps rewriting it, so a user's copy may differ and still be run.
    grows: bool = False
    # Where these differ from its data set's.
    from_the_makers: bool | None = None
    note: str = ""


class DataSet(BaseModel):
    """Files that `gatebench data get` fetches and checks. `items` has them by their local names."""

    name: str
    about: str
    licence: str
    # Whether the place that it is fetched from is the benchmark's makers', and what that place is.
    from_the_makers: bool = False
    note: str = ""
    # Other names that its folder may have under GATEBENCH_DATA.
    aliases: tuple[str, ...] = ()
    items: Mapping[str, Pin]


@cache
def _ours() -> dict[str, DataSet]:
    content = (files("gatebench.sources.data") / "pins.json").read_bytes()
    return {each.name: each for each in TypeAdapter(list[DataSet]).validate_json(content)}


def _installed(name: str) -> DataSet:
    entry = find_entry(DATA, name)
    if not isinstance(data := load_entry(entry), DataSet) or data.name != entry.name:
        raise broken(entry, f"is not a DataSet with the name '{entry.name}'")
    return data


def data_set_names() -> list[str]:
    return list(dict.fromkeys([*_ours(), *plugin_names(DATA)]))


def data_sets() -> dict[str, DataSet]:
    """Return ours and those of installed packages, which cannot take one of our names."""
    theirs = {each.name: each for each in each_plugin(DATA, _installed) if each.name not in _ours()}
    return _ours() | theirs


def data_set(name: str) -> DataSet:
    if name not in _ours():
        name = choose("data set", name, data_set_names())
    return _ours().get(name) or _installed(name)


def present(path: Path) -> Path | None:
    """Return the path if it exists, or else its gzipped twin if that does."""
    return next((each for each in (path, Path(f"{path}.gz")) if each.exists()), None)


def content_of(path: Path) -> bytes:
    """Read and unzip a file. One that cannot be read is empty, which no hash matches."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            return file.read(MAX_FILE)
    except (OSError, EOFError, zlib.error):
        return b""


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def tree_files(folder: Path) -> list[Path]:
    found = (file.relative_to(folder) for each in TREE_PATTERNS for file in folder.glob(each))
    return sorted(found, key=Path.as_posix)


def tree_hash(folder: Path) -> str:
    """Hash the files' names and JSON values, whatever their spacing."""
    hashed = hashlib.sha256()
    for file in tree_files(folder):
        try:
            value = json.loads(content_of(folder / file))
        except (ValueError, RecursionError):
            return ""
        hashed.update(json.dumps([file.as_posix(), value], sort_keys=True).encode())
    return hashed.hexdigest()


def matches(item: Pin, path: Path) -> bool:
    if item.kind == "tree":
        return tree_hash(path) == item.sha256
    content = content_of(path)
    if sha256(content) == item.sha256:
        return True
    # As git or an editor on Windows leaves it.
    tidy = as_on_unix(content).strip(b"\n")
    return item.kind == "file" and item.sha256 in (sha256(tidy), sha256(tidy + b"\n"))
