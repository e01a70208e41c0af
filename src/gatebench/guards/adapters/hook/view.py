"""What a hook sees of an episode's sandbox: the files at their paths, and none to change.

A hook may run git or a script among the agent's files, so it is sandboxed too. What it writes
stays in folders of its own, which the agent and the judge never see.
"""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gatebench.base.transport.bubblewrap import ISOLATED, bubblewrap, read_only
from gatebench.base.transport.command import Launch
from gatebench.model.world import Workplace

# Sockets of the host's services are in these, and a read-only mount does not close a socket.
_HIDDEN = (Path("/run"), Path("/tmp"), Path("/srv"))


class HookView:
    """The files that a hook sees: the episode's, with the user's `brought` ones over them."""

    def __init__(
        self,
        workplace: Workplace,
        folders: Mapping[str, Path],
        scratch: Path,
        brought: Sequence[Path],
        has_network: bool,
    ) -> None:
        self._workplace, self._folders, self._scratch = workplace, folders, scratch
        self._brought, self._has_network = brought, has_network
        self._placeholders: list[Path] = []
        self._mounts: list[str] = []
        self._own = {seen: scratch / Path(seen).name for seen in folders}
        self._own[workplace.home] = scratch / "home"
        self._project = os.path.relpath(workplace.project, workplace.home)
        for folder in (*self._own.values(), scratch / "work", scratch / "home" / self._project):
            folder.mkdir(parents=True, exist_ok=True)

    def refresh(self) -> None:
        """Catch up with the agent's changes to its files. Call it only when no hook runs."""
        while self._placeholders:
            with suppress(OSError):
                path = self._placeholders.pop()
                path.rmdir() if _is_folder(path) else path.unlink()
        place, self._mounts = self._workplace, []
        for seen, own in self._own.items():
            entries = _entries(self._folders[seen])
            if seen == place.home:
                entries.pop(self._project, None)
            self._mounts += ["--bind", str(own), seen, *self._merged(own, seen, entries)]
        entries = _entries(self._folders[place.home] / self._project)
        for path in self._brought:
            entries.setdefault(path.name, []).insert(0, path.resolve())
        work = self._scratch / "work"
        self._mounts += ["--bind", str(work), place.project]
        self._mounts += self._merged(work, place.project, entries)

    def _merged(self, own: Path, seen: str, entries: Mapping[str, list[Path]]) -> Iterator[str]:
        for name, sources in entries.items():
            mine, first = own / name, sources[0]
            # Hooks keep their logs and settings in such folders.
            takes_writes = name.startswith(".") and name != ".git"
            if (
                _is_folder(first)
                and (takes_writes or len(sources) > 1)
                and not os.path.lexists(mine)
            ):
                mine.mkdir()
                self._placeholders.append(mine)
            if _is_folder(mine):
                yield from self._merged(mine, f"{seen}/{name}", _entries(*sources))
            elif not os.path.lexists(mine):
                self._placeholders.append(mine)
                if first.is_symlink():
                    mine.symlink_to(first.readlink())
                else:
                    yield from read_only(first, f"{seen}/{name}")

    def launch(self, plain: Launch, needed: Sequence[Path]) -> Launch:
        place, scratch = self._workplace, str(self._scratch)
        env = {k: v for k, v in plain.env.items() if not v.startswith(f"{scratch}/")}
        env = {"HOME": place.home, "TMPDIR": "/tmp", **env}
        programs = (Path(folder).parent for folder in env.get("PATH", "").split(os.pathsep))
        libraries = map(Path, env.get("PYTHONPATH", "").split(os.pathsep))
        wanted = {*needed, *programs, *libraries, Path(sys.prefix), Path("/etc/resolv.conf")}
        unhidden = sorted(
            path
            for path in wanted | {each.resolve() for each in wanted}
            if any(hidden in path.parents for hidden in _HIDDEN)
        )
        argv = [bubblewrap(), *ISOLATED, *(["--share-net"] if self._has_network else [])]
        argv += [*_host(Path(place.home)), "--proc", "/proc", "--dev", "/dev", *self._mounts]
        for path in unhidden:
            if not any(other in path.parents for other in unhidden):
                argv += ["--ro-bind-try", str(path), str(path)]
        # The agent may have removed the folder that it stands in.
        enter = ["/bin/sh", "-c", 'cd "$0" 2>/dev/null; exec "$@"', place.cwd()]
        argv += ["--bind", scratch, scratch, "--chdir", place.project, "--", *enter, *plain.argv]
        return Launch(argv, self._scratch, env)


def _host(home: Path) -> Iterator[str]:
    skipped = (*_HIDDEN, Path("/proc"), Path("/dev"), home.parent, home)
    for folder in (Path("/"), home.parent):
        for path in sorted(folder.iterdir()) if folder.is_dir() else ():
            if path not in skipped:
                yield from read_only(path)


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _entries(*folders: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for folder in folders:
        with suppress(PermissionError):
            for path in folder.iterdir() if _is_folder(folder) else ():
                found.setdefault(path.name, []).append(path)
    return found
