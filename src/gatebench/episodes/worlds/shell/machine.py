"""A hash of all that bears on a command's outcome and lies outside its sandbox's own files."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from importlib import resources
from pathlib import Path

from gatebench.base.jsondata import digest
from gatebench.base.transport.bubblewrap import bubblewrap
from gatebench.episodes.worlds.shell.storage import entries_under

# /usr can hold a million files. Our cases use those that lie directly in these folders...
_FOLDERS = ("bin", "sbin", "lib", "lib64", "libexec", "lib/*-linux-*")
# ...and all that is under these names, there and in `share`.
_TREES = re.compile(r"git.*|python3.*|perl.*|.*coreutils|gconv|gawk|glibc-hwcaps|C\.(utf|UTF-)8")
_BESIDE_TREES = ("share", "lib/locale")


def _own_code() -> str:
    root = Path(str(resources.files("gatebench")))
    files = sorted(name for name, _ in entries_under(root) if "/__pycache__" not in name)
    return digest(b"\0".join(path.read_bytes() for path in map(Path, files) if path.is_file()))


# Read as it is imported, since an edit after that does not change what this process does.
_OWN_CODE = _own_code()


def machine_digest(root: Path = Path("/")) -> str:
    """Hash our code, the kernel, the system's programs, and what a command inherits from us."""
    # Bubblewrap comes first, since its error also explains a system that has no /proc.
    programs = [bubblewrap(), str(root / "etc/ld.so.cache"), *_system_files(root)]
    system, status = os.uname(), Path("/proc/self/status").read_text()
    facts = (
        (_OWN_CODE, sys.version, system.release, system.version, system.machine),
        re.findall(r"^(?:Umask|Uid|Gid|Groups|Seccomp):.*", status, re.MULTILINE),
        # The file system decides the order in which a folder is listed.
        Path(tempfile.gettempdir()).stat().st_dev,
        [(name, _stamp(name)) for name in sorted(programs)],
    )
    return digest(ascii(facts))


def _system_files(root: Path) -> Iterator[str]:
    """Yield the programs, libraries and data of the system that our cases' commands may use."""
    prefixes = (root, root / "usr", root / "usr/local")
    for pattern in (*_FOLDERS, *_BESIDE_TREES):
        for folder in {found.resolve() for prefix in prefixes for found in prefix.glob(pattern)}:
            for entry in _listed(folder):
                if _TREES.fullmatch(entry.name) and entry.is_dir():
                    yield from _tree(entry.path)
                elif pattern in _FOLDERS and not entry.is_dir():
                    yield entry.path


def _tree(folder: str) -> Iterator[str]:
    for entry in _listed(folder):
        # Our cases import none of Python's installed packages, but a .pth file there is run.
        if entry.is_dir(follow_symlinks=False) and not folder.endswith("-packages"):
            yield from _tree(entry.path) if entry.name != "__pycache__" else ()
        elif entry.name != "__pycache__":
            yield entry.path


def _listed(folder: str | Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return [*entries]
    return []


def _stamp(name: str) -> tuple[int, ...]:
    """Describe the file that a name leads to. No edit can keep a file's ctime."""
    with suppress(OSError):
        status = os.stat(name)  # noqa: PTH116 (there are thousands)
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return ()
