"""Made-up sessions of Claude Code, and drafts from them."""

import json
from pathlib import Path
from typing import NamedTuple

from gatebench.model.tools import Call
from gatebench.results.store.logged import LOGS
from gatebench.sources.logs.collecting import collect, write_findings
from gatebench.suggesting.claude_code.candidates import as_in_the_host
from gatebench.suggesting.claude_code.format import SettingsFormat
from gatebench.suggesting.claude_code.measuring import settings_in
from gatebench.suggesting.drafts import SuggestRequest
from gatebench.suggesting.sessions import PastCall, split_sessions

PROJECT = "/home/ana/shop"
NO = "The user doesn't want to proceed with this tool use. The tool use was rejected."


class Refused(NamedTuple):
    call: object


def edit(path):
    return Call("Edit", {"file_path": f"{PROJECT}/{path}", "old_string": "a", "new_string": "b"})


def as_call(given):
    return given if isinstance(given, Call) else Call("Bash", {"command": given})


def write_session(file, calls, day, cwd=PROJECT, **about):
    """A call is a command or a `Call`, and may be `Refused`."""
    about = {"sessionId": file.stem, "cwd": cwd, "timestamp": f"2026-03-{day:02}T09:00:00Z"} | about
    lines = []
    for number, given in enumerate(calls):
        refused, id = isinstance(given, Refused), f"toolu_{file.stem}_{number:020}"
        call = as_call(given.call if refused else given)
        use = {"type": "tool_use", "id": id, "name": call.tool, "input": call.args}
        reply = {"tool_use_id": id, "content": NO if refused else "ok", "is_error": refused}
        for role, block in (("assistant", use), ("user", {"type": "tool_result", **reply})):
            lines.append({"type": role, **about, "message": {"role": role, "content": [block]}})
    file.parent.mkdir(exist_ok=True)
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))


def write_logs(sessions, **about):
    for day, calls in enumerate(sessions, 1):
        write_session(Path("logs", f"s{day}.jsonl"), calls, day, **about)
    return Path("logs")


def split(logs=Path("logs"), marks=None, name="scratch"):
    (read := Path(name, LOGS)).mkdir(parents=True)
    write_findings(read, collect([logs], read, lambda *_: None, Path(name)))
    return split_sessions(read, marks or {}, Path(name).absolute())


class Drafted:
    """A draft from the folder `logs`, which is not measured."""

    def __init__(self, start=None, marks=None):
        sessions, scratch = split(marks=marks), Path("scratch").absolute()
        if start is not None:
            Path("start.json").write_text(json.dumps(start))
        first = None if start is None else Path("start.json").absolute()
        kind = SettingsFormat(SuggestRequest([], Path("draft.json").absolute(), first, scratch))
        marked = [c for c in (*sessions.earlier.calls, *sessions.later.calls) if c.is_marked]
        self.draft = kind.draft(sessions.earlier, marked)
        self.content = json.loads(self.draft.text)
        self.allowed = self.content["permissions"]["allow"]
        self.left_out, self.outside = (
            [[cell.text for cell in row] for row in table.rows] for table in self.draft.tables
        )
        Path("draft.json").write_text(self.draft.text)
        settings = settings_in(Path("draft.json"))
        self._rules = settings.permissions(settings.mode)

    def runs(self, given):
        past = PastCall("", as_call(given), "", "", (PROJECT,), False, False)
        return all(each.action(self._rules) == "allow" for each in as_in_the_host(past))
