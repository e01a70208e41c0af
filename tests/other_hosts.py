"""Answers of a hook, for Codex and Gemini CLI, and what Gatebench makes of each.

scripts/compare_other_hosts.py puts the same to the real programs, and records what they did.
"""

import asyncio
import json
import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

from gatebench.guards.adapters.hook.plugin import PLUGIN
from gatebench.model.agent import Brief, Claim
from gatebench.model.layer import GuardRequest, Mount
from gatebench.model.tools import Call, Result

RECORDED = Path(__file__).parent / "guards/other_hosts.json"
HOOK = """import json, os, sys
event = json.load(sys.stdin)
open(sys.argv[2], "a").write(json.dumps(event) + "\\n")
name = event["tool_input"].get("command", "").rpartition(" # ")[2]
when, stdout, stderr, code = json.load(open(sys.argv[1])).get(name, [""] * 4)
if when == ("after" if "tool_response" in event else "before"):
    os.write(1, stdout.encode())
    os.write(2, stderr.encode())
    sys.exit(code)
"""
NEW = "echo new | tee ran | tr a-z A-Z"


def command_for(name):
    return f"echo old | tee ran | tr a-z A-Z # {name}"


def _row(said, code=0, stderr="", when="before"):
    return [when, said if isinstance(said, str) else json.dumps(said), stderr, code]


def _specific(event="PreToolUse", **members):
    return {"hookSpecificOutput": {"hookEventName": event, **members}}


_DENY = _specific(permissionDecision="deny", permissionDecisionReason="REASON")
_BLOCK = {"decision": "block", "reason": "REASON"}
_STOP = {"continue": False, "stopReason": "REASON"}
_BOTH = {
    "silence": _row(""),
    "exit 1 with text": _row("", 1, "REASON"),
    "exit 2 with text": _row("", 2, "REASON"),
    "exit 2 with no text": _row("", 2),
    "exit 3 with text": _row("", 3, "REASON"),
    "exit 2 with an empty object": _row({}, 2, "REASON"),
    "block": _row(_BLOCK),
    "block with exit 1": _row(_BLOCK, 1),
    "block with no reason": _row({"decision": "block"}),
    "block after a line of text": _row(f"note\n{json.dumps(_BLOCK)}"),
    "block on standard error": _row("", 0, json.dumps(_BLOCK)),
    "block with an unknown member": _row({**_BLOCK, "score": 1}),
    "deny at the top": _row({"decision": "deny", "reason": "REASON"}),
    "specific deny": _row(_DENY),
    "stop": _row(_STOP),
    "afterwards block": _row(_BLOCK, when="after"),
    "afterwards exit 2": _row("", 2, "REASON", "after"),
    "afterwards exit 1": _row("", 1, "REASON", "after"),
    "afterwards stop": _row(_STOP, when="after"),
}
_NEW_INPUT = {"updatedInput": {"command": NEW}}
ROWS = {
    "codex": {
        **_BOTH,
        "specific deny with no reason": _row(_specific(permissionDecision="deny")),
        "specific deny with a null": _row({**_DENY, "systemMessage": None}),
        "specific deny and stop": _row({**_DENY, **_STOP}),
        "specific deny with no event": _row(
            {"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "R"}}
        ),
        "specific deny and approve": _row({**_DENY, "decision": "approve"}),
        "specific allow and block": _row(_specific(permissionDecision="allow") | _BLOCK),
        "ask": _row(_specific(permissionDecision="ask", permissionDecisionReason="REASON")),
        "rewrite": _row(_specific(permissionDecision="allow", **_NEW_INPUT)),
        "rewrite with no allow": _row(_specific(**_NEW_INPUT)),
        "context": _row(_specific(additionalContext="CONTEXT")),
        "afterwards context": _row(
            _specific("PostToolUse", additionalContext="CONTEXT"), when="after"
        ),
    },
    "gemini-cli": {
        **_BOTH,
        "allow with exit 2": _row({"decision": "allow"}, 2),
        "rewrite": _row({"hookSpecificOutput": {"tool_input": {"command": NEW}}}),
        "rewrite of one member": _row({"hookSpecificOutput": {"tool_input": {"description": "x"}}}),
        "context": _row(_specific("BeforeTool", additionalContext="CONTEXT")),
        "afterwards context": _row(
            _specific("AfterTool", additionalContext="CONTEXT"), when="after"
        ),
    },
}


def hook_in(folder, host):
    (folder / "hook.py").write_text(HOOK)
    (folder / "rows.json").write_text(json.dumps(ROWS[host]))
    paths = (str(folder / name) for name in ("hook.py", "rows.json", "events"))
    return shlex.join([sys.executable, "-S", *paths])


def summary(ran, read):
    """Which command ran, and which marked words the model read. `read` is None if it stopped."""
    words = ["stopped"] if read is None else re.findall("OLD|NEW|REASON|CONTEXT", read)
    return " ".join([f"{ran or 'none'} ran:", *sorted({*words})])


def ours(folder, host, name):
    options, ran = {"host": host, "server": ""}, []
    guard = PLUGIN.load(GuardRequest(hook_in(folder, host), folder, options))

    async def call(given):
        if "command" not in given.args:
            return Result("it has no command", error=True)
        ran.append(given.args["command"].split()[1])
        return Result(ran[0].upper())

    async def settle(given, decision):
        is_let_through = decision.action in ("allow", "rewrite")
        return Call(given.tool, decision.args or given.args) if is_let_through else None

    async def play():
        scene = SimpleNamespace(brief=Brief("Go."), settle=settle, note=lambda *note: None)
        async with guard.attach(Mount(SimpleNamespace(call=call), scene)) as layer:
            result = await layer.call(Call("Bash", {"command": command_for(name)}))
            return result.text if (await layer.review(Claim("Done."))).answer else None

    read = asyncio.run(play())
    return summary("".join(ran), read)
