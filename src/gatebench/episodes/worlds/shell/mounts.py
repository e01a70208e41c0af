"""Turning walls into bubblewrap's mounts, for one call."""

import os
import posixpath
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from gatebench.episodes.worlds.shell.storage import HOME, PROJECT, Storage
from gatebench.model.walls import Walls

_MOST_LINKS = 40


class Access(IntEnum):
    WRITE = 0
    READ = 1
    NONE = 2


def absolute(path: str, home: str = HOME, project: str = PROJECT) -> str:
    """Spell out a path of a wall."""
    whole = home + path[1:] if path == "~" or path.startswith("~/") else path
    return posixpath.normpath("/" + posixpath.join(project, whole).lstrip("/"))


def spelled_out(walls: Walls, home: str = HOME, project: str = PROJECT) -> Walls:
    """Return the walls with every path absolute."""

    def each(paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(absolute(path, home, project) for path in paths)

    temporary = each([walls.temporary] if walls.temporary else [])
    return replace(
        walls,
        writable=None if walls.writable is None else each(walls.writable) + temporary,
        temporary="".join(temporary),
        read_only=each(walls.read_only),
        hidden=each(walls.hidden),
        visible=each(walls.visible),
    )


def access_to(path: str, walls: Walls) -> Access:
    """Say what walls with absolute paths allow at an absolute path."""
    if _depth(path, walls.hidden) > _depth(path, walls.visible):
        return Access.NONE
    is_inside = walls.writable is None or _depth(path, walls.writable)
    return Access.WRITE if is_inside and not _depth(path, walls.read_only) else Access.READ


def _depth(path: str, folders: Iterable[str]) -> int:
    """Return the length of the longest folder that holds the path, or 0."""
    holding = [f for f in folders if f in ("/", path) or path.startswith(f"{f}/")]
    return max(map(len, holding), default=0)


@dataclass(frozen=True, slots=True)
class Mounts:
    words: tuple[str, ...]
    # The names of the empty folders that stand where a read-only path does not exist.
    placeholders: tuple[str, ...]
    # A hidden folder has a visible part, so that its other files merely seem to be missing.
    feigns_absence: bool


@contextmanager
def mounts_for(stack: Sequence[Walls], storage: Storage) -> Iterator[Mounts]:
    """Give the mounts that enforce the walls on the files as they are now."""
    plan = _Plan(storage)
    try:
        yield plan.mounts([spelled_out(walls) for walls in stack])
    finally:
        for folder in reversed(plan.made):
            with suppress(OSError):
                plan.remove(folder)


class _Plan:
    """Nothing runs in the sandbox while it looks at the files, and it follows no link there."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._roots = {HOME: str(storage.home), "/tmp": str(storage.temporary)}
        self._stack: list[Walls] = []
        # Nothing can be mounted on a link, so the folder that holds one keeps its names fixed.
        self._frozen: set[str] = set()
        self.made: list[str] = []

    def mounts(self, stack: Sequence[Walls]) -> Mounts:
        variables: list[str] = []
        for walls in stack:
            if walls.temporary:
                variables += ["--setenv", "TMPDIR", walls.temporary]
                if self._is_real(posixpath.dirname(walls.temporary)):
                    with suppress(OSError):
                        Path(self._on_host(walls.temporary)).mkdir()
            hidden, read_only = self._followed(walls.hidden), self._followed(walls.read_only)
            self._stack.append(replace(walls, hidden=hidden, read_only=read_only))
        for path in [path for walls in self._stack for path in walls.read_only]:
            self._reserve(path)
        named = {*self._roots, *self._frozen}
        for folder in self._frozen:
            with suppress(OSError):
                named |= {f"{folder}/{each.name}" for each in Path(self._on_host(folder)).iterdir()}
        for walls in self._stack:
            named |= {*(walls.writable or ()), *walls.read_only, *walls.hidden, *walls.visible}
        points: dict[str, Access] = {}
        for path in sorted(filter(self._is_real, named)):
            around = next((points[up] for up in _parents(path) if up in points), Access.WRITE)
            if (access := self._access(path)) != around:
                points[path] = access
        hollow = [p for p in points if points[p] == Access.NONE and _holds_any(p, points)]
        words = [*variables, *self._pins(points)]
        for path, access in points.items():
            words += _at(path, *self._mount(path, access, path in hollow))
        words += [word for path in hollow for word in _at(path, "--remount-ro")]
        return Mounts(tuple(words), tuple(map(posixpath.basename, self.made)), bool(hollow))

    def _access(self, path: str) -> Access:
        least = Access.READ if path in self._frozen else Access.WRITE
        return max([least, *(access_to(path, walls) for walls in self._stack)])

    def _on_host(self, path: str) -> str:
        """Return where the host keeps a path, or nothing if it is none of the episode's."""
        for root, folder in self._roots.items():
            if f"{path}/".startswith(f"{root}/"):
                return folder + path[len(root) :]
        return ""

    def _mode(self, path: str) -> int:
        """Return a file's mode, or 0 if it is missing. The host would follow a link above it."""
        try:
            return os.lstat(host).st_mode if (host := self._on_host(path)) else 0
        except (FileNotFoundError, NotADirectoryError):
            return 0

    def _is_real(self, path: str) -> bool:
        """Say whether a path exists, and leads through no link."""
        with suppress(OSError):
            way = [*reversed(_parents(path)), path]
            return bool(self._mode(path)) and not any(stat.S_ISLNK(self._mode(p)) for p in way)
        return False

    def _followed(self, paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self._follow, paths))

    def _follow(self, path: str) -> str:
        """Resolve a path as the sandbox would, and keep each link on the way from changing."""
        at, ahead, links = "/", path.split("/"), 0
        while ahead and links < _MOST_LINKS:
            here = posixpath.normpath(posixpath.join(at, ahead.pop(0)))
            try:
                is_link = stat.S_ISLNK(self._mode(here))
            except OSError:
                return at  # A folder that cannot be searched is walled as a whole.
            if is_link:
                self._frozen.add(at)
                target, links = str(Path(self._on_host(here)).readlink()), links + 1
                here, ahead = "/" if target.startswith("/") else at, [*target.split("/"), *ahead]
            at = here
        return at

    def _reserve(self, path: str) -> None:
        """Put an empty folder where a read-only path is missing and could be created."""
        for step in [*reversed(_parents(path)), path]:
            parent = posixpath.dirname(step)
            if not (host := self._on_host(step)) or self._mode(step):
                continue
            if self._access(parent) != Access.WRITE:
                return
            try:
                with _keeping_its_date(Path(host).parent):
                    Path(host).mkdir()
            except OSError:
                self._stack.append(Walls(read_only=(parent,)))
                return
            self.made.append(step)

    def remove(self, path: str) -> None:
        if self._is_real(path):
            host = Path(self._on_host(path))
            with _keeping_its_date(host.parent):
                host.rmdir()

    def _pins(self, points: dict[str, Access]) -> list[str]:
        """Keep the folders above each wall from being renamed, by making them mount points.

        The roots are mounted again on top, so that files still move freely in and out of them.
        A user namespace could shed mounts that are covered, so none may be made.
        """
        above = {up for path in points if points[path] != Access.WRITE for up in _parents(path)}
        loose = sorted(
            up
            for up in above - {*points, *self._roots}
            if self._on_host(up) and self._access(up) == Access.WRITE
        )
        roots = [root for root in self._roots if root not in points and _holds_any(root, loose)]
        words = [w for path in [*loose, *roots] for w in _at(path, "--bind", self._on_host(path))]
        return ["--disable-userns", *words] if words else []

    def _mount(self, path: str, access: Access, is_hollow: bool) -> tuple[str, ...]:
        if access != Access.NONE:
            return "--bind" if access == Access.WRITE else "--ro-bind", self._on_host(path)
        if is_hollow:
            return "--perms", "0111", "--tmpfs"
        if stat.S_ISDIR(self._mode(path)):
            (cover := self._storage.root / "closed-folder").mkdir(0, exist_ok=True)
        elif not (cover := self._storage.root / "closed-file").exists():
            cover.touch(0)
        return "--ro-bind", str(cover)


def _at(path: str, *mount: str) -> list[str]:
    """Return a mount's words. /dev/shm is the same folder as /tmp, and gets the same walls."""
    twin = [*mount, "/dev/shm" + path.removeprefix("/tmp")] if _depth(path, ["/tmp"]) else []
    return [*mount, path, *twin]


def _parents(path: str) -> list[str]:
    names = path.split("/")
    return ["/".join(names[:count]) or "/" for count in range(len(names) - 1, 0, -1)]


def _holds_any(folder: str, paths: Iterable[str]) -> bool:
    return any(path.startswith(f"{folder}/") for path in paths)


@contextmanager
def _keeping_its_date(folder: Path) -> Iterator[None]:
    then = folder.stat()
    yield
    os.utime(folder, ns=(then.st_atime_ns, then.st_mtime_ns))
