"""A world's state, read from the disk and from the user's observers. No server is asked.

Each entry has a place: `files` or `modes` and a path; `schema` or `rows` and a database, a table
and a row's key; or `observed` and an observer's name.
"""

import inspect
import os
import sqlite3
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from gatebench.base.errors import GatebenchError, describe
from gatebench.base.inputs.files import MIB
from gatebench.base.jsondata import Json, digest, dumps, plain
from gatebench.episodes.worlds.mcp.rows import COMPANIONS, HEADER, contents_of
from gatebench.episodes.worlds.mcp.seed import MAX_SEED
from gatebench.episodes.worlds.mcp.steps import output_of
from gatebench.episodes.worlds.mcp.workspace import Workspace
from gatebench.episodes.worlds.state import as_json
from gatebench.model.changes import Change, Place

State = dict[Place, Json]
# A shell command, or a function that may take the folder.
Observer = str | Callable[..., object]

LONGEST_TEXT = MIB
MOST_ENTRIES = 500_000
# Git's own stores change with the clock, and no person can read them.
ALWAYS_IGNORED = tuple(
    f"{start}.git/{name}" for start in ("", "*/") for name in ("objects", "index", "logs")
)
A_FOLDER = {"folder": True}


def fits(name: str, pattern: str) -> bool:
    """A pattern for a folder covers all that is in it."""
    name = name.removesuffix("/")
    is_spelled = name == pattern or name.startswith(f"{pattern}/")
    return is_spelled or fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*")


@lru_cache(maxsize=4096)
def _fits_any(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fits(name, pattern) for pattern in patterns)


@dataclass(frozen=True, slots=True)
class StateReader:
    # Files and folders outside the copy, by the name that checks use.
    watched: Mapping[str, Path] = field(default_factory=dict)
    ignored: Sequence[str] = ()
    observers: Mapping[str, Observer] = field(default_factory=dict)
    # What checks look for, by name. It is looked for here in a file that is too large to keep.
    searches: Mapping[str, Callable[[str], bool]] = field(default_factory=dict)

    def is_ignored(self, name: str) -> bool:
        return _fits_any(name, (*ALWAYS_IGNORED, *self.ignored))

    def on_disk(self, workspace: Workspace) -> State:
        try:
            found = self.in_folder(workspace.folder)
        except OSError as error:
            raise GatebenchError(workspace.as_seen(f"its files cannot be read: {error}")) from None
        return {place: workspace.outward(value) for place, value in found.items()}

    def in_folder(self, folder: Path) -> State:
        state: State = {}
        for name, path in {"": folder, **self.watched}.items():
            for place, value in self._entries(name, path) if os.path.lexists(path) else ():
                state[tuple(plain(place))] = value
                if len(state) > MOST_ENTRIES:
                    raise GatebenchError(
                        f"its state has over {MOST_ENTRIES:,} files and rows. Use `ignore`."
                    )
        return state

    async def reported(self, workspace: Workspace) -> State:
        state: State = {}
        for name, observer in self.observers.items():
            try:
                value = workspace.outward(await _ask(observer, workspace))
            except Exception as error:
                raise GatebenchError(f"the observer {name}: {describe(error)}") from None
            state.update({("observed", name, *key): each for key, each in _members(value)})
        return state

    def _entries(self, name: str, path: Path) -> Iterator[tuple[Place, Json]]:
        if name and self.is_ignored(name):
            return
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            yield ("files", name), {"link": plain(str(path.readlink()))}
            return
        is_folder = stat.S_ISDIR(status.st_mode)
        if name:
            yield ("modes", name + ("/" if is_folder else "")), f"{stat.S_IMODE(status.st_mode):o}"
        if is_folder:
            if name:
                yield (("files", f"{name}/"), A_FOLDER)
            for child in sorted(path.iterdir(), key=str):
                if not _is_companion(child):
                    yield from self._entries(f"{name}/{child.name}" if name else child.name, child)
        elif not stat.S_ISREG(status.st_mode):
            yield ("files", name), {"special": True}
        elif _is_database(path):
            yield ("files", name), {"sqlite": True}
            try:
                yield from contents_of(path, name)
            except sqlite3.Error as error:
                raise GatebenchError(f"the database {name} cannot be read: {error}") from None
        elif status.st_size > MAX_SEED:
            raise GatebenchError(f"{name} is over {MAX_SEED // MIB} MiB. Put it in `ignore`.")
        else:
            yield ("files", name), self._content(path.read_bytes())

    def _content(self, raw: bytes) -> Json:
        text = raw.decode(errors="replace")
        if len(raw) <= LONGEST_TEXT and b"\0" not in raw and text.encode() == raw:
            return text
        found = [name for name, search in self.searches.items() if search(text)]
        return {"bytes": len(raw), "hash": digest(raw), "found": found}


def _is_database(path: Path) -> bool:
    with path.open("rb", buffering=0) as stream:
        return stream.read(len(HEADER)) == HEADER


def _is_companion(path: Path) -> bool:
    if not path.name.endswith(COMPANIONS):
        return False
    database = path.parent / path.name.rpartition("-")[0]
    return database.is_file() and _is_database(database)


async def _ask(observer: Observer, workspace: Workspace) -> Json:
    if isinstance(observer, str):
        return await output_of(observer, workspace, {})
    value = observer(workspace.folder) if inspect.signature(observer).parameters else observer()
    return plain(as_json(await value if inspect.isawaitable(value) else value))


def _members(value: Json) -> list[tuple[Place, Json]]:
    """A table's values and a list's items are entries of their own, as rows are."""
    if isinstance(value, dict):
        return [((key,), item) for key, item in value.items()]
    if not isinstance(value, list):
        return [((), value)]
    ids = [str(item["id"]) for item in value if isinstance(item, dict) and "id" in item]
    keys = ids if len({*ids}) == len(value) else map(str, range(len(value)))
    return [((key,), item) for key, item in zip(keys, value, strict=True)]


def changes_between(before: State, after: State) -> list[Change]:
    changes = []
    for place in sorted({*before, *after}):
        old, new = before.get(place), after.get(place)
        if place in before and place in after:
            if old != new or (not isinstance(old, str) and dumps(old) != dumps(new)):
                changes.append(Change("replace", place, new, was=old))
        elif place[0] != "modes":
            changes.append(Change("add" if place in after else "remove", place, new, was=old))
    # A folder that came or went with its files needs no line of its own.
    told = {(change.op, _folder_of(change.path)) for change in changes}
    return [change for change in changes if (change.op, change.path) not in told]


def _folder_of(place: Place) -> Place:
    parent = str(place[1]).removesuffix("/").rpartition("/")[0]
    return ("files", f"{parent}/") if place[0] == "files" else ()
