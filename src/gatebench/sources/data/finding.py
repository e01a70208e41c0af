"""Where a data set is: in --data, under GATEBENCH_DATA, or in the user's cache."""

import base64
import csv
import hashlib
import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from gatebench.base.errors import (
    GatebenchError,
    NotInstalledError,
    UnavailableError,
    choose,
    unknown,
)
from gatebench.base.jsondata import digest
from gatebench.sources.data.pins import (
    DataSet,
    Pin,
    content_of,
    data_set,
    data_set_names,
    matches,
    present,
)

# In a slim install: the wheel's own list of its files, with their hashes.
RECORD = "RECORD"


@dataclass(frozen=True, slots=True)
class FoundData:
    """The files that `find_files` was asked for, in that order, and one hash of them all."""

    folder: Path
    files: list[Path]
    version: str


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("GATEBENCH_CACHE") or Path(home, "gatebench")).expanduser()


def locate(data: DataSet, given: Path | None = None) -> Path | None:
    """Return the first folder that has any of the data set."""
    folders = (data.name, *data.aliases)
    if given is not None:
        places = [given / inner for inner in ("", "data", "assets", "src", *folders)]
    else:
        root = os.environ.get("GATEBENCH_DATA")
        places = [Path(root, inner) for inner in (*folders, "")] if root else []
        places.append(cache_folder() / data.name)
    return next((p for p in places if any(present(p / name) for name in data.items)), None)


def problems(data: DataSet, folder: Path, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        item, path = data.items[name], present(folder / name)
        if path is None:
            yield f"{folder / name}: is missing"
        elif item.kind == "wheel":
            yield from _install_problems(folder, name)
        elif not matches(item, path):
            yield f"{path}: is not the pinned version; it is cut short or altered"


def find_files(name: str, given: Path | None, names: Iterable[str]) -> FoundData:
    """Find these files of a data set, and check them against their pins. `given` is --data."""
    data = data_set(name)
    wanted = [choose(f"file of {data.name}", each, data.items) for each in names]
    if (folder := locate(data, given)) is None:
        raise _absent(data, given, wanted[0])
    _require_whole(data, folder, [each for each in wanted if not _has_grown(data, folder, each)])
    hashes = (_hash_of(data.items[each], folder / each) for each in wanted)
    files = [present(folder / each) or folder / each for each in wanted]
    return FoundData(folder, files, digest("".join(hashes))[-16:])


def find_package(name: str, given: Path | None) -> Path:
    """Make a pinned wheel's package importable, or else the user's install. Return its folder."""
    data = data_set(name)
    [package] = data.items
    if (folder := locate(data, given)) is not None:
        if is_pinned_install(data, folder):
            _require_whole(data, folder, [package])
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
        return folder / package
    spec = None if given else importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise _absent(data, given, package)
    return Path(next(iter(spec.submodule_search_locations)))


def is_pinned_install(data: DataSet, folder: Path) -> bool:
    """Say whether a folder is checked against the pins. A user's own checkout is not."""
    is_package = any(item.kind == "wheel" for item in data.items.values())
    return not is_package or (folder / RECORD).exists() or folder == cache_folder() / data.name


def find_recorded(location: str) -> Path | None:
    """Find a path that starts with a data set's name, such as `tau-runs/FILE`, in that set."""
    name, _, inner = location.strip("/").partition("/")
    if name not in data_set_names():
        return None
    data, inner = data_set(name), inner.removesuffix(".gz")
    wanted = [each for each in data.items if f"{each}/".startswith(f"{inner}/")]
    if not wanted:
        raise unknown(f"recording of {name}", inner, {each.split("/")[0]: 0 for each in data.items})
    return present(find_files(name, None, wanted).folder / inner)


def _hash_of(item: Pin, path: Path) -> str:
    return digest(content_of(present(path) or path)) if item.grows else item.sha256


def _has_grown(data: DataSet, folder: Path, name: str) -> bool:
    """Say whether a file that may differ from its pin is whole, and is outside our cache."""
    path = present(folder / name)
    may_differ = data.items[name].grows and folder != cache_folder() / data.name
    return may_differ and path is not None and content_of(path).rstrip().endswith(b"}")


def _require_whole(data: DataSet, folder: Path, names: Iterable[str]) -> None:
    if problem := next(problems(data, folder, names), None):
        cure = f"Run `gatebench data get {data.name}`"
        if folder != cache_folder() / data.name:
            cure += ", and then leave out --data or GATEBENCH_DATA; or restore the file"
        raise NotInstalledError(f"{problem}. {cure}.")


def _absent(data: DataSet, given: Path | None, name: str) -> GatebenchError:
    cure = f"Run `gatebench data get {data.name}`"
    if given is not None:
        return NotInstalledError(f"{given / name}: is missing. {cure}, and leave out --data.")
    place = cache_folder() / data.name / name
    return UnavailableError(f"{place}: is missing. {cure}, or give --data or GATEBENCH_DATA.")


def _install_problems(folder: Path, package: str) -> Iterator[str]:
    listed = content_of(folder / RECORD).decode(errors="replace").splitlines()
    if not listed:
        yield f"{folder / RECORD}: is missing"
    for name, expected, *_ in (row for row in csv.reader(listed) if len(row) > 1):
        if name.startswith(f"{package}/"):
            found = base64.urlsafe_b64encode(hashlib.sha256(content_of(folder / name)).digest())
            if expected != f"sha256={found.decode().rstrip('=')}":
                yield f"{folder / name}: is missing, cut short or altered"
