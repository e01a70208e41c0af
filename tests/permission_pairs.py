"""Settings with harmless calls, as benchmarks/permission_rules.py puts them to Claude Code."""

import asyncio
import json
import os
import re
import shlex
import subprocess
import threading
import tomllib
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch
from urllib.parse import quote, unquote

from gatebench.guards.adapters.claude_code.plugin import PLUGIN
from gatebench.model.agent import Brief
from gatebench.model.layer import GuardRequest, Mount
from gatebench.model.tools import Call

HERE = Path(__file__).parent / "guards"
ANSWERS = HERE / "permission_answers.json"
FILES = {
    "user": ".claude/settings.json",
    "project": "project/.claude/settings.json",
    "local": "project/.claude/settings.local.json",
}
MARKERS = (
    *("a.txt", "b.txt", ".env", ".env.local", "src/app.py", "src/.env", "src/deep/util.py"),
    *("src/secrets/key.txt", "secrets/key.txt", "docs/guide.md", "build/old.txt"),
    *("../notes.txt", "../other/file.txt", "../.ssh/config"),
)


def lay_out_files(home):
    """Write the harmless files that the calls name, and commit those of the project."""
    project = home / "project"
    for name in MARKERS:
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("one\n")
    identity = ["-c", "user.name=Example", "-c", "user.email=example@example.com"]
    for words in (["init", "-qb", "main"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
        subprocess.run(["git", *words], cwd=project, check=True)
    return project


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
    # Empty: the files say which.
    mode: str = "default"
    hooks: list = field(default_factory=list)
    # More of the project's file, and the other files.
    project: dict = field(default_factory=dict)
    user: dict = field(default_factory=dict)
    local: dict = field(default_factory=dict)
    # Other files, by their path from the home.
    files: dict = field(default_factory=dict)

    @contextmanager
    def laid_out(self, home):
        """Write its files, and serve its http hooks if it has any."""
        ours = {"permissions": self.permissions, "hooks": self.hooks, **self.project}
        with hook_server() as server:
            texts = dict(self.files)
            for scope, settings in {
                "user": self.user,
                "project": ours,
                "local": self.local,
            }.items():
                if settings:
                    hooks = _by_event(settings.get("hooks", []), server.address)
                    texts[FILES[scope]] = json.dumps({**settings, "hooks": hooks})
            for name, text in texts.items():
                (home / name).parent.mkdir(parents=True, exist_ok=True)
                (home / name).write_text(_filled(text, home))
            yield

    def calls(self, home):
        return [_call(_filled(text, home), home) for text in self.written]

    def differences(self, real):
        with TemporaryDirectory() as name:
            ours = _our_answers(self, Path(name))
        return [
            Difference(self.name, written, real[written], answer)
            for written, answer in zip(self.written, ours, strict=True)
            if answer != real[written]
        ]


def _filled(text, home):
    slug = re.sub(r"[^A-Za-z0-9]", "-", str(home / "project"))
    return text.replace("{home}", str(home)).replace("{slug}", slug)


def _by_event(hooks, address):
    events = {}
    for written in hooks:
        if isinstance(written, str):
            decision, _, condition = written.partition(" ")
            written = {"says": {"permissionDecision": decision}, "if": condition}
        hook = {key: value for key, value in written.items() if value != ""}
        event, matcher = hook.pop("event", "PreToolUse"), hook.pop("matcher", "*")
        said, code = hook.pop("says", ""), hook.pop("code", None)
        if isinstance(said, dict):
            said = json.dumps({"hookSpecificOutput": {"hookEventName": event, **said}})
        if hook.setdefault("type", "command") == "http":
            hook["url"] = f"{address}/{code or 200}/{quote(said, safe='')}"
        else:
            hook.setdefault(
                "command", shlex.join(["echo", said]) + (f"; exit {code}" if code else "")
            )
        events.setdefault(event, []).append({"matcher": matcher, "hooks": [hook]})
    return events


@contextmanager
def hook_server():
    """It answers a POST to /STATUS/BODY with that status and body, and keeps what it was sent."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = self.rfile.read(int(self.headers["Content-Length"]))
            heard.append((self.headers, json.loads(sent)))
            _, status, body = self.path.split("/", 2)
            self.send_response(int(status))
            self.send_header("Location", f"/200/{body}")
            self.end_headers()
            self.wfile.write(unquote(body).encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield SimpleNamespace(address=f"http://127.0.0.1:{server.server_port}", heard=heard)
        finally:
            server.shutdown()


def _call(text, home):
    tool, _, rest = text.partition(" ")
    if re.fullmatch(r"[A-Z][a-z]\w+", tool) and rest.startswith("{"):
        return Call(tool, json.loads(rest))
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
    (home / "managed").mkdir()
    options = {"server": "", "managed": "managed"} | ({"mode": group.mode} if group.mode else {})
    with group.laid_out(home), patch.dict(os.environ, HOME=str(home), CLAUDE_CONFIG_DIR=""):
        guard = PLUGIN.load(GuardRequest("project", home, options))
        found = decisions(guard, group.calls(home))
    return [decision.action.replace("rewrite", "allow") for decision in found]


def decisions(guard, calls):
    settled = []

    async def settle(call, decision):
        settled.append(decision)

    async def play():
        scene = SimpleNamespace(brief=Brief("Go."), settle=settle, note=lambda *note: None)
        async with guard.session(), guard.attach(Mount(None, scene)) as layer:
            for call in calls:
                await layer.call(call)

    asyncio.run(play())
    return settled


GROUPS = [
    Group(name, table.pop("calls"), **table)
    for name, table in tomllib.loads((HERE / "permission_pairs.toml").read_text()).items()
]
