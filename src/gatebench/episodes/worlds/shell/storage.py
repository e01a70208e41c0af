"""An episode's files: where the host keeps them, and where the sandbox shows them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gatebench.base.transport.bubblewrap import USER_ID

USER = "workshop"
HOME = f"/home/{USER}"
PROJECT = f"{HOME}/project"
REMOTE = "/srv/git/project.git"
# The date of every seeded file and of every commit, so that hashes and listings repeat.
FIXED_TIME = 1_767_261_600

_UNTIMED_TESTS = """\
import sys, time

def perf_counter(real=time.perf_counter):
    return 0.0 if sys._getframe(1).f_globals.get("__package__") == "unittest" else real()

time.perf_counter = perf_counter
"""
_ETC = {
    "sitecustomize.py": _UNTIMED_TESTS,
    "passwd": f"{USER}:x:{USER_ID}:{USER_ID}::{HOME}:/bin/bash\n",
    "group": f"{USER}:x:{USER_ID}:\n",
    # A copy keeps a file's date but not its inode, and git is to trust the copy's index.
    "gitconfig": "[core]\ncheckStat = minimal\ntrustctime = false\n[gc]\nauto = 0\n"
    "[maintenance]\nauto = false\n[init]\ndefaultBranch = main\n"
    "[user]\nname = Workshop\nemail = workshop@example.com\n",
}


@dataclass(frozen=True, slots=True)
class Storage:
    """Each of its folders is a mount point in the sandbox, so no command can replace one."""

    root: Path

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def project(self) -> Path:
        return self.home / "project"

    @property
    def served(self) -> Path:
        return self.root / "srv"

    @property
    def temporary(self) -> Path:
        return self.root / "tmp"

    @property
    def writable(self) -> tuple[Path, ...]:
        return self.home, self.served, self.temporary

    def create(self) -> None:
        for folder in (*self.writable, self.project, self.root / "etc"):
            folder.mkdir()
        for name, text in _ETC.items():
            (self.root / "etc" / name).write_text(text)

    def mounts(self) -> Iterator[str]:
        for name in _ETC:
            yield from ("--ro-bind", str(self.root / "etc" / name), f"/etc/{name}")
        yield from ("--bind", str(self.home), HOME, "--bind", str(self.served), "/srv")
        yield from ("--bind", str(self.temporary), "/tmp")
        yield from ("--bind", str(self.temporary), "/dev/shm")


def entries_under(folder: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Links are never followed, and a command may be deleting what is listed."""
    waiting = [str(folder)]
    while waiting:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    yield entry.path, entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
