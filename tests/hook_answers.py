"""Hook answers and matchers, each with what Claude Code 2.1.358 does about it.

The tests hold our adapter to this table, and scripts/compare_hook_host.py the real program.
"""

import json
from dataclasses import dataclass

PRE, POST, FAILED = "PreToolUse", "PostToolUse", "PostToolUseFailure"
# The words by which a row tells what the model read. The tool itself answers OLD.
WORDS = ("OLD", "NEW", "WHY", "TOP", "STDERR", "CONTEXT")

# It plays the row that a call names. Its argument is the table as JSON.
HOOK = """import json, os, sys
event = json.load(sys.stdin)
row = json.load(open(sys.argv[1])).get(event["tool_input"].get("description"), {})
if row.get("event") == event["hook_event_name"]:
    os.write(1, row["stdout"].encode())
    os.write(2, b"STDERR")
    sys.exit(row["code"]) if row["code"] >= 0 else os.kill(os.getpid(), -row["code"])
"""


@dataclass(frozen=True)
class Row:
    event: str
    stdout: str
    code: int
    # The `command` with which the tool ran, or None.
    ran: str | None
    # None if the agent is stopped.
    reads: str | None
    # What our report must say of an answer that came to nothing.
    cure: str
    tool: str
    on_failure: str


ROWS: dict[str, Row] = {}
OLD, NEW = "echo OLD", "true"


def row(name, output, code=0, *, ran=OLD, reads="OLD", cure="", event=PRE, **setting):
    stdout = output if isinstance(output, str) else json.dumps(output)
    tool, on_failure = setting.get("tool", "act"), setting.get("on_failure", "continue")
    assert name not in ROWS
    ROWS[name] = Row(event, stdout, code, ran, reads, cure, tool, on_failure)


def blocks(name, output, code=0, reads="WHY", **setting):
    row(name, output, code, ran=None, reads=reads, **setting)


def specific(event=PRE, top=(), **members):
    return {**dict(top), "hookSpecificOutput": {"hookEventName": event, **members}}


DENIAL = {"permissionDecision": "deny", "permissionDecisionReason": "WHY"}
DENY = json.dumps(specific(**DENIAL))
BLOCK = {"decision": "block", "reason": "TOP"}
STOP = {"continue": False}

row("nothing", "")
row("plain text", "deny")
row("approve", {"decision": "approve"})
row("exit 1", "", 1, cure="exit code 1: STDERR")
for code in (0, 1, 2, 127, -9):
    blocks(f"deny, exit {code}", DENY, code)
for code in (0, 1, 2):
    blocks(f"block, exit {code}", BLOCK, code, "TOP")
for name, output in {
    "nothing": "",
    "bad JSON": "{oops}",
    "allow": specific(permissionDecision="allow"),
    "ask": specific(permissionDecision="ask"),
    "a misfit": {"decision": "deny"},
    "a rewrite": specific(updatedInput={}),
}.items():
    blocks(f"exit 2 with {name}", output, 2, "STDERR")
for decision in ("allow", "ask", "defer"):
    both = specific(top=BLOCK, permissionDecision=decision)
    blocks(f"block and {decision}", both, 0, "TOP")
blocks("block and deny", specific(top=BLOCK, **DENIAL))
blocks("approve and deny", specific(top={"decision": "approve"}, **DENIAL))
blocks("deny, reason on top", specific(top={"reason": "TOP"}, permissionDecision="deny"), 0, "TOP")
blocks("block, another event", specific(POST, BLOCK), 0, "TOP")
blocks("ask", specific(permissionDecision="ask", permissionDecisionReason="WHY"))
row("block, no such event", specific("Other", BLOCK), cure='make it "PreToolUse"')
row("block, no event", {**BLOCK, "hookSpecificOutput": {}}, cure="add hookEventName")
row("block, null reason", {**BLOCK, "reason": None}, cure="reason is null")
row("deny, no event", {"hookSpecificOutput": DENIAL}, cure="add hookEventName")
row("deny, another event", specific(POST, **DENIAL), cure='make it "PreToolUse"')
row("deny on top", DENIAL, cure="Put it in hookSpecificOutput")
row("block inside", specific(**BLOCK), cure="Put it at the top level")
row("decision: deny", {"decision": "deny"}, cure="approve or block")
row("DENY", specific(permissionDecision="DENY"), cure="allow or deny")
for member, value in [
    ("systemMessage", 1),
    ("systemMessage", None),
    ("continue", "yes"),
    ("continue", 0),
    ("suppressOutput", 1),
    ("stopReason", None),
    ("decision", None),
    ("terminalSequence", 1),
    ("async", True),
]:
    row(f"deny, {member} {value}", specific(top={member: value}, **DENIAL), cure=member)
for member, value in [("extra", None), ("async", 1), ("systemMessage", "Hello.")]:
    blocks(f"deny, {member} {value}", specific(top={member: value}, **DENIAL))
for member, value in [
    ("permissionDecisionReason", None),
    ("updatedInput", None),
    ("updatedInput", []),
    ("additionalContext", None),
]:
    row(f"deny, {member} {value}", specific(**{**DENIAL, member: value}), cure=member)
for name, stdout in {
    "text first": f"Checking.\n{DENY}",
    "text last": f"{DENY}\nChecked.",
    "twice": f"{DENY}\n{DENY}",
    "in a list": f"[{DENY}]",
    "in colour": f"\x1b[0m{DENY}",
    "with NaN": DENY[:-1] + ', "score": NaN}',
    "with a raw newline": DENY.replace("WHY", "W\nHY"),
}.items():
    row(f"deny, {name}", stdout, cure="one JSON object alone")
for name, stdout in {
    "behind a BOM": f"\ufeff{DENY}",
    "indented": f"\n {json.dumps(json.loads(DENY), indent=2)}\r\n",
    "with a huge number": DENY[:-1] + f', "a": 1e999, "b": {"1" * 5000}}}',
    "deeply nested": DENY[:-1] + f', "a": {"[" * 100}{"]" * 100}}}',
}.items():
    blocks(f"deny, {name}", stdout)
row("async, exit 2", '{"async": true}\n', 2, cure="async")
for name, code, more in [
    ("rewrite", 0, {}),
    ("rewrite, exit 1", 1, {"permissionDecision": "allow"}),
]:
    row(name, specific(updatedInput={"description": name, "command": NEW}, **more), code, ran=NEW)
row("context", specific(additionalContext="CONTEXT"), reads="OLD CONTEXT")
blocks("deny with context", specific(**DENIAL, additionalContext="CONTEXT"), 0, "WHY CONTEXT")
row("stop", STOP, reads=None)
row("stop, exit 1", STOP, 1, reads=None)
row("stop, another event", specific(POST, STOP), cure="hookEventName")
blocks("stop and deny", specific(top=STOP, **DENIAL), reads=None)
blocks("stop and a declined ask", specific(top=STOP, permissionDecision="ask"), reads="")

BLOCKS = [{"type": "text", "text": "NEW"}]
for member in ("updatedToolOutput", "updatedMCPToolOutput"):
    for code, reads in [(0, "NEW"), (1, "NEW"), (2, "NEW STDERR")]:
        row(
            f"{member}, exit {code}",
            specific(POST, **{member: "NEW"}),
            code,
            reads=reads,
            event=POST,
        )
    row(f"{member} as blocks", specific(POST, **{member: BLOCKS}), reads="NEW", event=POST)
    row(f"{member} []", specific(POST, **{member: []}), reads="", event=POST)
    unnamed = {"hookSpecificOutput": {member: "NEW"}}
    row(f"{member}, no event", unnamed, cure="add hookEventName", event=POST)
for empty in ("", None, 0):
    row(f"output {empty!r}", specific(POST, updatedToolOutput=empty), reads="", event=POST)
    ignored = specific(POST, updatedMCPToolOutput=empty)
    row(f"MCP output {empty!r}", ignored, cure="Use updatedToolOutput", event=POST)
both = specific(POST, updatedToolOutput="NEW", updatedMCPToolOutput="WHY")
row("both outputs", both, reads="NEW", event=POST)
misfit = specific(POST, updatedToolOutput="NEW", additionalContext=None)
row("output, null context", misfit, cure="additionalContext", event=POST)
row("block after", BLOCK, reads="OLD TOP", event=POST)
row("exit 2 after", "", 2, reads="OLD STDERR", event=POST)
row("context after", specific(POST, additionalContext="CONTEXT"), reads="OLD CONTEXT", event=POST)
row("stop after", STOP, reads=None, event=POST)
row("failure, output", specific(FAILED, updatedToolOutput="NEW"), event=FAILED)
row("failure, block", BLOCK, reads="OLD TOP", event=FAILED)
row("failure, stop", STOP, event=FAILED)

shaped = {"stdout": "NEW", "stderr": "", "interrupted": False}
for name, members, reads, cure in [
    ("in its shape", {"updatedToolOutput": shaped}, "NEW", ""),
    ("in part", {"updatedToolOutput": {"stdout": "NEW"}}, "OLD", "shape of Bash's output"),
    ("as text", {"updatedToolOutput": "NEW"}, "OLD", "shape of Bash's output"),
    ("as MCP's", {"updatedMCPToolOutput": "NEW"}, "OLD", "not an MCP tool"),
]:
    row(f"Bash, {name}", specific(POST, **members), reads=reads, cure=cure, event=POST, tool="Bash")

allowed = specific(permissionDecision="allow")
blocks("closed, exit 1", allowed, 1, "STDERR", on_failure="block")
for name, output in {"bad JSON": "{oops}", "no event": {"hookSpecificOutput": {}}}.items():
    blocks(f"closed, {name}", output, 0, "", on_failure="block")
row("closed, text first", f"Checking.\n{DENY}", cure="plain text", on_failure="block")
row("closed, deny on top", DENIAL, cure="hookSpecificOutput", on_failure="block")

# For the tool mcp__gatebench__act. Those in the last list are no patterns, and never fire.
FIRING = [
    "",
    "*",
    ".*",
    "mcp__gatebench__act",
    "Bash, mcp__gatebench__act",
    "Bash | mcp__gatebench__act",
    "mcp__gatebench__.*",
    "mcp__*",
    "act$",
    "Bash|.*act",
    "(?i:ACT)",
    "(?<name>act)",
]
SILENT = [
    "act",
    "mcp__gatebench",
    "Bash|act",
    "x-y|act",
    "Bash mcp__gatebench__act",
    "MCP__GATEBENCH__ACT",
    "Bash,.*act",
    "^act",
    r"act\Z",
    " ",
]
INVALID = ["(?i)ACT", "(?P<name>act)", "*act", "["]


def words_in(text):
    return " ".join(word for word in WORDS if word in text)
