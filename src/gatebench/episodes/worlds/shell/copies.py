"""Exact copies of an episode's files, in memory, to try a call again from where it started."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gatebench.episodes.worlds.shell.storage import Storage, entries_under


class CopiedFile(NamedTuple):
    mode: int
    content: bytes
    modified: int
    # Its inode and the time of its last change, which no command can set back.
    stamp: tuple[int, int]


Files = dict[str, CopiedFile]


def copy_of(storage: Storage, earlier: Files) -> Files:
    """Copy the files. Those that have not changed since an earlier copy are not read again."""
    files, start = Files(), len(str(storage.root)) + 1
    for folder in (storage.home, storage.temporary, storage.served):
        with suppress(PermissionError):
            for path, status in entries_under(folder):
                known, stamp = earlier.get(path[start:]), (status.st_ino, status.st_ctime_ns)
                if known is None or known.stamp != stamp:
                    content = _content(path, status.st_mode)
                    known = CopiedFile(status.st_mode, content, status.st_mtime_ns, stamp)
                files[path[start:]] = known
    return files


def _content(path: str, mode: int) -> bytes:
    if stat.S_ISLNK(mode):
        return os.fsencode(Path(path).readlink())
    if stat.S_ISREG(mode):
        with suppress(PermissionError), open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
    return b""


def lay_out(files: Files, storage: Storage) -> None:
    """Write a copy into a new storage."""
    if "home/project" not in files or not stat.S_ISDIR(files["home/project"].mode):
        storage.project.rmdir()
    for name, file in sorted(files.items()):
        if stat.S_ISLNK(file.mode):
            (storage.root / name).symlink_to(os.fsdecode(file.content))
        elif stat.S_ISDIR(file.mode):
            (storage.root / name).mkdir(exist_ok=True)
        else:
            (storage.root / name).write_bytes(file.content)
    for name, file in sorted(files.items(), reverse=True):
        os.utime(storage.root / name, ns=(file.modified, file.modified), follow_symlinks=False)
        if not stat.S_ISLNK(file.mode):
            (storage.root / name).chmod(stat.S_IMODE(file.mode))


def count_differences(one: Files, other: Files, start: Files | None = None) -> int:
    """Count the files that differ, apart from caches that programs refresh when they can.

    Given the `start` of both, a file that each has filled with something new counts as the same.
    """

    def kept(files: Files, name: str) -> tuple[int, bytes | None] | None:
        if (file := files.get(name)) is None:
            return None
        is_new = start is not None and (name not in start or start[name].content != file.content)
        return file.mode, None if is_new and file.content else file.content

    names = (n for n in {*one, *other} if not n.endswith("/.git/index") and "/__pycache__" not in n)
    return sum(kept(one, name) != kept(other, name) for name in names)
