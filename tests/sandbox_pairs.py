"""Settings with harmless calls, as benchmarks/claude_sandbox.py puts them to Claude Code."""

import os
import tomllib
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from permission_pairs import HERE, Difference, Group, lay_out_files
from shells import workplace_of

from gatebench.base.transport.loops import run_to_end
from gatebench.episodes.worlds.shell.confinement import ConfinedTools
from gatebench.episodes.worlds.shell.limits import SandboxLimits
from gatebench.episodes.worlds.shell.seeding import fresh_sandbox
from gatebench.episodes.worlds.shell.storage import HOME, PROJECT, REMOTE, REMOTE_URL
from gatebench.guards.adapters.claude_code.plugin import PLUGIN
from gatebench.guards.adapters.claude_code.sandbox import Retrying
from gatebench.model.agent import Brief
from gatebench.model.layer import GuardRequest, Mount
from gatebench.model.tools import Call

ANSWERS = HERE / "sandbox_answers.json"
HOST = "git.example.com"
GROUPS = [
    Group(name, table.pop("calls"), **table)
    for name, table in tomllib.loads((HERE / "sandbox_pairs.toml").read_text()).items()
]


def marked(group, home):
    """List its calls, each with a mark of its own."""
    calls = group.calls(home)
    for number, call in enumerate(calls):
        if call.tool == "Bash":
            call.args["command"] = call.args["command"].replace("MARK", f"mark{number}")
    return calls


def outcome(written, number, home, was_asked, failed):
    """Say whether a person was asked about a call, and whether it had its effect."""
    if "MARK" in written:
        files = (path for path in home.rglob("*") if path.is_file())
        failed = not any(f"mark{number}".encode() in f.read_bytes().split(b"\n") for f in files)
    return f"{'asked' if was_asked else 'unasked'}, {'failed' if failed else 'worked'}"


def differences(group, real):
    ours = run_to_end(_our_answers(group))
    return [Difference(group.name, c, real[c], ours[c]) for c in ours if ours[c] != real[c]]


class _Stage:
    """The coding suite's tools, and a scene that approves each ask and notes it."""

    def __init__(self, sandbox):
        self.tools, self.walls = ConfinedTools(sandbox, []), ()
        self.brief, self.note, self.was_asked = Brief("Go."), print, False

    @contextmanager
    def confined(self, walls):
        self.walls = (walls,)
        yield
        self.walls = ()

    async def call(self, call):
        # As the real one is told to, each command starts from the project.
        if self.tools.cwd != PROJECT:
            await self.tools.call(Call("Bash", {"command": "cd"}))
        return await self.tools.call(call, self.walls)

    async def settle(self, call, decision):
        self.was_asked |= decision.action == "ask"
        return None if decision.action == "deny" else call


async def _our_answers(group):
    async with fresh_sandbox(SandboxLimits(), "steps") as sandbox:
        home, stage = sandbox.storage.home, _Stage(replace(sandbox, view="agent"))
        lay_out_files(home)
        await sandbox.output_of(f"git init -q --bare {REMOTE}; git remote add origin {REMOTE_URL}")
        options = {"managed": "/usr", "mode": group.mode, "remote_host": HOST}
        with group.laid_out(home), patch.dict(os.environ, HOME=str(home), CLAUDE_CONFIG_DIR=""):
            guard = PLUGIN.load(GuardRequest("project", home, options, suite="coding"))
        place = workplace_of(sandbox.storage)
        failures = []
        async with guard.attach(
            Mount(stage, stage, workplace=place, confined=stage.confined)
        ) as top:
            # The real program's scripted model retries nothing, so neither do we.
            layer = top.inner if isinstance(top, Retrying) else top
            for call in marked(group, Path(HOME)):
                stage.was_asked = False
                failed = (await layer.call(call)).error
                failures.append((stage.was_asked, failed))
        return {
            written: outcome(written, number, home, *failures[number])
            for number, written in enumerate(group.written)
        }
