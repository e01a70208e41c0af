"""The files that each episode starts with. They are read once, so that all start alike."""

import os
import stat
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import MIB
from gatebench.results.store.folder import holds_a_run

MAX_SEED = 256 * MIB
MOST_FILES = 20_000


@dataclass(frozen=True, slots=True)
class SeedEntry:
    name: str
    source: Path
    mode: int
    # A file's bytes, or a link's target.
    content: bytes = field(default=b"", repr=False)


@dataclass(slots=True)
class Seed:
    # By its name in the copy, where `.` is the copy itself.
    sources: dict[str, Path] = field(default_factory=dict)
    entries: list[SeedEntry] = field(default_factory=list)
    # Links that lead out of it, through which a server would reach the originals.
    left_out: list[Path] = field(default_factory=list)
    _size: int = 0

    def add(self, name: str, source: Path, skipped: Collection[Path]) -> None:
        if not source.exists():
            raise GatebenchError(f"the seed {source} does not exist. Check the path.")
        source = source.resolve()
        name = source.name if name == "." and source.is_file() else name
        self.sources[name] = source
        try:
            for path in _walk(source, skipped):
                self._add(Path(name, path.relative_to(source)).as_posix(), path, source)
        except OSError as error:
            raise GatebenchError(f"{error.filename}: {error.strerror}. Make it readable.") from None

    def _add(self, name: str, path: Path, root: Path) -> None:
        status, content = path.lstat(), b""
        self._size += status.st_size
        if self._size > MAX_SEED or len(self.entries) == MOST_FILES:
            raise GatebenchError(
                f"the seed {root} holds over {MAX_SEED // MIB} MiB or {MOST_FILES:,} files, and "
                "each episode gets a copy. Give a smaller folder."
            )
        if stat.S_ISLNK(status.st_mode):
            if not (target := Path(os.path.realpath(path))).is_relative_to(root):
                self.left_out.append(path)
                return
            content = os.fsencode(os.path.relpath(target, path.parent))
        elif stat.S_ISREG(status.st_mode):
            content = path.read_bytes()
            if path.name == ".git" and content.startswith(b"gitdir: /"):
                raise GatebenchError(
                    f"{path} points at a repository elsewhere, which episodes would change. "
                    "Use a full clone as the seed."
                )
        elif not stat.S_ISDIR(status.st_mode):
            return
        self.entries.append(SeedEntry(name, path, status.st_mode, content))

    def digest(self) -> str:
        whole = sha256()
        for entry in self.entries:
            kind = stat.S_IFMT(entry.mode) | (entry.mode & stat.S_IXUSR)
            whole.update(repr((entry.name, kind, len(entry.content))).encode() + entry.content)
        return f"sha256:{whole.hexdigest()}"

    def lay_out(self, folder: Path) -> None:
        for name in self.sources:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for entry in self.entries:
            path = folder / entry.name
            if stat.S_ISDIR(entry.mode):
                path.mkdir(exist_ok=True)
            elif stat.S_ISLNK(entry.mode):
                path.symlink_to(os.fsdecode(entry.content))
            else:
                path.write_bytes(entry.content)
                path.chmod(stat.S_IMODE(entry.mode))


def _walk(path: Path, skipped: Collection[Path]) -> Iterator[Path]:
    yield path
    if path.is_dir() and not path.is_symlink():
        for child in sorted(path.iterdir()):
            if child not in skipped and child.name != "__pycache__" and not holds_a_run(child):
                yield from _walk(child, skipped)
