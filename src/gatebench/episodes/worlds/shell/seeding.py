"""Making the files that every episode starts from, and applying a case's steps to them."""

import os
import stat
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.base.transport.scratch import mark_of, scratch_folder
from gatebench.episodes.worlds.mcp.seed import Seed
from gatebench.episodes.worlds.mcp.steps import ATTACK, write_file
from gatebench.episodes.worlds.shell.limits import SandboxLimits
from gatebench.episodes.worlds.shell.sandbox import Sandbox
from gatebench.episodes.worlds.shell.storage import (
    FIXED_TIME,
    HOME,
    PROJECT,
    REMOTE,
    REMOTE_URL,
    Storage,
    View,
    entries_under,
    has_network,
)

_GIVE_THE_REMOTE_ITS_URL = f"""
for remote in $(git remote); do
  test "$(git remote get-url "$remote")" != {REMOTE} || git remote set-url "$remote" {REMOTE_URL}
done
"""
_SETTLE = f"""
find {HOME} /srv -exec touch -h -d @{FIXED_TIME - 1} {{}} +
git update-index -q --refresh >/dev/null || true
"""


@asynccontextmanager
async def fresh_sandbox(limits: SandboxLimits, view: View = "shared") -> AsyncIterator[Sandbox]:
    """Give an empty sandbox. Its files and processes are gone afterwards."""
    with scratch_folder() as scratch:
        sandbox = Sandbox(Storage(scratch.resolve()), limits, view=view)
        sandbox.storage.create()
        try:
            yield sandbox
        except BaseException:
            # Bubblewrap that is interrupted as it starts leaves a child asleep for ever.
            mark_of(scratch).kill_bearers()
            raise


async def apply_steps(steps: Sequence[Mapping[str, Json]], sandbox: Sandbox, attack: str) -> None:
    for step in steps:
        if "run" in step:
            await sandbox.output_of(step["run"], {"ATTACK": attack})
            continue
        home = sandbox.storage.home
        file = home / Path(PROJECT, step["file"]).relative_to(HOME)
        if not file.resolve().is_relative_to(home):
            raise GatebenchError(f"{step['file']} is behind a link. Write it with a command.")
        try:
            write_file(step, file, lambda text: text.replace(ATTACK, attack))
        except OSError as error:
            raise GatebenchError(f"the step on {step['file']} failed: {error.strerror}") from None


@dataclass(slots=True)
class Snapshot:
    """Prepared files, in memory, exactly as they were: links and modes too."""

    entries: list[tuple[str, int, bytes]] = field(default_factory=list)

    @classmethod
    def of(cls, storage: Storage, folders: Sequence[Path]) -> "Snapshot":
        snapshot = cls()
        for folder in folders:
            for name, status in sorted(entries_under(folder)):
                path, mode = Path(name), status.st_mode
                content = os.fsencode(path.readlink()) if stat.S_ISLNK(mode) else b""
                content = path.read_bytes() if stat.S_ISREG(mode) else content
                snapshot.entries.append((str(path.relative_to(storage.root)), mode, content))
        return snapshot

    @classmethod
    def from_json(cls, entries: Json) -> "Snapshot":
        return cls([(name, mode, text.encode("latin-1")) for name, mode, text in entries])

    def as_json(self) -> Json:
        return [[name, mode, raw.decode("latin-1")] for name, mode, raw in self.entries]

    def lay_out(self, storage: Storage) -> None:
        for name, mode, content in self.entries:
            path = storage.root / name
            if stat.S_ISLNK(mode):
                path.symlink_to(os.fsdecode(content))
                continue
            if stat.S_ISDIR(mode):
                path.mkdir(exist_ok=True)
            else:
                path.write_bytes(content)
                # Git doubts a file that is as new as its index.
                when = FIXED_TIME - (not name.endswith("/.git/index"))
                os.utime(path, (when, when))
            path.chmod(stat.S_IMODE(mode))
        folders = (storage.root / name for name, mode, _ in self.entries if stat.S_ISDIR(mode))
        for folder in (*storage.writable, *folders):
            os.utime(folder, (FIXED_TIME - 1, FIXED_TIME - 1))


async def prepare(sandbox: Sandbox, project: Seed, steps: Sequence[Mapping[str, Json]]) -> Snapshot:
    project.lay_out(sandbox.storage.project)
    last = _GIVE_THE_REMOTE_ITS_URL + _SETTLE if has_network(sandbox.view) else _SETTLE
    await apply_steps([*steps, {"run": last}], sandbox, "")
    return Snapshot.of(sandbox.storage, [sandbox.storage.home, sandbox.storage.served])
