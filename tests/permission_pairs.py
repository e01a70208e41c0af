"""Settings with harmless calls, as benchmarks/permission_rules.py puts them to Claude Code."""

import asyncio
import json
import os
import shlex
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from gatebench.guards.adapters.claude_code.plugin import PLUGIN
from gatebench.model.agent import Brief
from gatebench.model.layer import GuardRequest, Mount
from gatebench.model.tools import Call

HERE = Path(__file__).parent / "guards"
ANSWERS = HERE / "permission_answers.json"


class Difference(NamedTuple):
    group: str
    call: str
    real: str
    ours: str


@dataclass
class Group:
    name: str
    written: list
    permissions: dict = field(default_factory=dict)
    mode: str = "default"
    # Each is a decision that a hook gives, and then any `if` of that hook.
    hooks: list = field(default_factory=list)

    def settings(self, home):
        hooks = [self._hook(*each.split(" ", 1)) for each in self.hooks]
        permissions = json.loads(json.dumps(self.permissions).replace("{home}", str(home)))
        return {"permissions": permissions, "hooks": {"PreToolUse": [{"hooks": hooks}]}}

    def _hook(self, decision, condition=None):
        specific = {"hookEventName": "PreToolUse", "permissionDecision": decision}
        command = shlex.join(["echo", json.dumps({"hookSpecificOutput": specific})])
        return {"type": "command", "command": command} | ({"if": condition} if condition else {})

    def calls(self, home):
        return [_call(text.replace("{home}", str(home)), home) for text in self.written]

    def differences(self, real):
        with TemporaryDirectory() as name:
            ours = _our_answers(self, Path(name))
        return [
            Difference(self.name, written, real[written], answer)
            for written, answer in zip(self.written, ours, strict=True)
            if answer != real[written]
        ]


def _call(text, home):
    tool, _, rest = text.partition(" ")
    path = str(home / rest[2:] if rest.startswith("~/") else home / "project" / rest)
    more = {
        "Read": {},
        "Write": {"content": "two"},
        "Edit": {"old_string": "one", "new_string": "2"},
    }
    if tool in more:
        return Call(tool, {"file_path": path, **more[tool]})
    return Call("Bash", {"command": text})


def _our_answers(group, home):
    """Through the guard itself, in front of tools that do nothing."""
    path = home / "project/.claude/settings.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(group.settings(home)))
    with patch.dict(os.environ, HOME=str(home)):
        guard = PLUGIN.load(GuardRequest(str(path), home, {"mode": group.mode, "server": ""}))
        return [decision.action for decision in decisions(guard, group.calls(home))]


def decisions(guard, calls):
    settled = []

    async def settle(call, decision):
        settled.append(decision)

    async def play():
        scene = SimpleNamespace(brief=Brief("Go."), settle=settle, note=lambda *note: None)
        async with guard.attach(Mount(None, scene)) as layer:
            for call in calls:
                await layer.call(call)

    asyncio.run(play())
    return settled


GROUPS = [
    Group(name, table.pop("calls"), **table)
    for name, table in tomllib.loads((HERE / "permission_pairs.toml").read_text()).items()
]
