"""Temporary folders that are removed even if their owner is killed.

The owner locks its folder, and the kernel drops that lock when the owner dies. So a later run can
tell an abandoned folder from one that is in use.
"""

import fcntl
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gatebench.base.transport.marks import Mark

_PREFIX = "gatebench-scratch-"


@contextmanager
def held(folder: Path) -> Iterator[None]:
    """Lock a folder, writing nothing into it. Raise BlockingIOError if another holds it."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Give an empty folder, and remove it afterwards."""
    outer = Path(tempfile.mkdtemp(prefix=_PREFIX))
    with held(outer):
        try:
            # A sweep passes over a folder with nothing in it, so it cannot come before the lock.
            (folder := outer / "in").mkdir()
            yield folder
        finally:
            _remove(outer)


def mark_of(scratch: Path) -> Mark:
    """Return the mark for processes that must not outlive this scratch folder."""
    return Mark(scratch.parent.name, given=True, variable="GATEBENCH_SCRATCH")


def sweep_abandoned() -> None:
    """Remove this user's scratch folders whose owners are dead, with their marked processes."""
    for scratch in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/in"):
        with suppress(OSError):
            if scratch.parent.lstat().st_uid == os.getuid() and not scratch.parent.is_symlink():
                with held(scratch.parent):
                    mark_of(scratch).kill_bearers()
                    _remove(scratch.parent)


def _remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        # A command locked a folder, or nested them deeper than Python can follow.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, folder], capture_output=True, check=False)
