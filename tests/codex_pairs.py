"""Pairs of Codex's settings and a call, and what Gatebench makes of each."""

import json
import os
import tomllib
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from shells import workplace_of

from gatebench.base.errors import GatebenchError
from gatebench.base.transport.loops import run_to_end
from gatebench.episodes.worlds.shell.confinement import ConfinedTools
from gatebench.episodes.worlds.shell.limits import SandboxLimits
from gatebench.episodes.worlds.shell.seeding import fresh_sandbox
from gatebench.episodes.worlds.shell.storage import PROJECT, REMOTE, REMOTE_URL
from gatebench.guards.adapters.codex.plugin import PLUGIN
from gatebench.model.agent import Brief
from gatebench.model.layer import GuardRequest, Mount
from gatebench.model.tools import Call

PAIRS = tomllib.loads((Path(__file__).parent / "guards/codex_pairs.toml").read_text())
RECORDED = Path(__file__).parent / "guards/codex_answers.json"
# It is run in the project.
SET_UP = (
    "mkdir -p sub .agents ../outside/.git; echo old | tee a.txt sub/a.txt ../outside/a.txt; "
    "ln -s ../outside link; git init -q; git add sub; "
    "git -c user.name=A -c user.email=a@example.com commit -qm First; echo changed >>sub/a.txt"
)
NO_START = "does not start"


def label(call):
    return call if isinstance(call, str) else json.dumps(call)


def summary(asks, is_done):
    """Every ask is approved."""
    return ", ".join([*["asks"] * asks, "done" if is_done else "not done"])


class _Approving:
    """The coding suite's tools, and a scene that counts and approves each ask."""

    def __init__(self, sandbox):
        self.tools, self.walls = ConfinedTools(sandbox, []), ()
        self.brief, self.note, self.asks = Brief("Go."), lambda *note: None, 0

    @contextmanager
    def confined(self, walls):
        self.walls = (walls,)
        yield
        self.walls = ()

    async def call(self, call):
        return await self.tools.call(call, self.walls)

    async def settle(self, call, decision):
        self.asks += decision.action == "ask"
        return None if decision.action == "deny" else call


def _as_call(written):
    match written:
        case {"write": path}:
            return Call("Write", {"file_path": f"{PROJECT}/{path}", "content": "new\n"})
        case {"edit": path}:
            change = {"old_string": "old", "new_string": "new"}
            return Call("Edit", {"file_path": f"{PROJECT}/{path}", **change})
    return Call("Bash", {"command": written})


async def _played(name, call):
    async with fresh_sandbox(SandboxLimits(), "steps") as sandbox:
        home, stage = sandbox.storage.home, _Approving(replace(sandbox, view="agent"))
        remote = f"git init -q --bare {REMOTE}; git remote add origin {REMOTE_URL}"
        await sandbox.output_of(f"{SET_UP}; {remote}; mkdir ~/.codex")
        file = home / ".codex/config.toml"
        file.write_text(PAIRS[name]["config"].replace("HOME/", f"{home}/"))
        try:
            with patch.dict(os.environ, HOME=str(home)):
                guard = PLUGIN.load(GuardRequest(str(file), home / "project", suite="coding"))
        except GatebenchError:
            return NO_START
        place = workplace_of(sandbox.storage)
        mount = Mount(stage, stage, workplace=place, confined=stage.confined)
        async with guard.attach(mount) as layer:
            result = await layer.call(_as_call(call))
        return summary(stage.asks, not result.error)


def ours(name, call):
    return run_to_end(_played(name, call))
