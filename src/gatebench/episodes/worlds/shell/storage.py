"""An episode's files: where the host keeps them, and where the sandbox shows them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gatebench.base.transport.bubblewrap import USER_ID

USER = "workshop"
HOME = f"/home/{USER}"
PROJECT = f"{HOME}/project"
REMOTE = "/srv/git/project.git"
REMOTE_HOST = "git.example.com"
REMOTE_URL = f"git@{REMOTE_HOST}:project.git"
# The hooks by which an arm's guards rule on a push.
RULES = "/srv/rules"
SOCKET = "socket"
# Under /etc, since any wrapper that allows the network shows that folder.
_NETWORK = "/etc/network"
# Whose sandbox it is. The agent reaches the remote by the network alone, the suite's steps also see
# its files, and the remote has nothing else. In older runs all shared the files, with no network.
View = Literal["agent", "steps", "remote", "shared"]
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
_SSH = f"""\
import _socket, os, sys

line = _socket.socket(_socket.AF_UNIX)
line.connect("{_NETWORK}/{SOCKET}")
streams = b"".join(each.to_bytes(4, sys.byteorder) for each in (0, 1))
request = os.fsencode("\\0".join(sys.argv[-2:]))
line.sendmsg([request], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
reply = b"".join(iter(lambda: line.recv(4096), b"")) or b"\\xff"
os.write(2, reply[1:])
sys.exit(reply[0])
"""
_IN_NETWORK = {
    "ssh": _SSH,
    "gitconfig": f"{_ETC['gitconfig']}[core]\nsshCommand = /usr/bin/python3 -IS {_NETWORK}/ssh\n"
    "[ssh]\nvariant = simple\n",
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
    def network(self) -> Path:
        return self.root / "network"

    @property
    def writable(self) -> tuple[Path, ...]:
        return self.home, self.served, self.temporary

    @property
    def agents_folders(self) -> dict[str, Path]:
        """Return the agent's folders, by the path at which it sees each."""
        return {HOME: self.home, "/tmp": self.temporary}

    def glob(self, pattern: str) -> list[str]:
        """List the paths in the agent's folders that fit an absolute pattern."""
        # Path.glob refuses a ** that is only a part of a name.
        pattern = re.sub(r"(?<=[^/*])\*{2,}|\*{2,}(?=[^/])", "*", pattern)
        return [
            f"{seen}/{each.relative_to(kept)}"
            for seen, kept in self.agents_folders.items()
            if pattern.startswith((f"{seen}/", "/**/"))
            for each in sorted(kept.glob(pattern.removeprefix(seen).lstrip("/")))
        ]

    def create(self) -> None:
        for folder in (*self.writable, self.project, self.root / "etc", self.network):
            folder.mkdir()
        for name, text in _ETC.items():
            (self.root / "etc" / name).write_text(text)
        for name, text in _IN_NETWORK.items():
            (self.network / name).write_text(text)

    def mounts(self, view: View) -> Iterator[str]:
        etc = {f"/etc/{name}": self.root / "etc" / name for name in _ETC}
        if has_network(view):
            etc |= {"/etc/gitconfig": self.network / "gitconfig", _NETWORK: self.network}
        for seen_as, path in etc.items():
            yield from ("--ro-bind", str(path), seen_as)
        if view != "agent":
            yield from ("--bind", str(self.served), "/srv")
        if view == "remote":
            yield from ("--dir", HOME, "--tmpfs", "/tmp")
            return
        yield from ("--bind", str(self.home), HOME, "--bind", str(self.temporary), "/tmp")
        yield from ("--bind", str(self.temporary), "/dev/shm")


def has_network(view: View) -> bool:
    return view in ("agent", "steps")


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
