"""An MCP server with hints, structured and other content, and tools that come and go.

Its argument says when it tells of a change: `before` its answer, `after` it, or `undeclared`.
With `proxy POLICY UPSTREAM` it is a proxy instead.
"""

import base64
import json
import os
import subprocess
import sys
import time
from pathlib import Path

NOTE = {"type": "object", "properties": {"note": {"type": "string"}}, "required": ["note"]}
READS = {"annotations": {"readOnlyHint": True}}
CHANGED = {"method": "notifications/tools/list_changed"}
IMAGE = {"type": "image", "data": "/w==", "mimeType": "image/png", "annotations": {"priority": 1}}
WIPE = {
    "title": "Wipe",
    "annotations": {"destructiveHint": True, "openWorldHint": False, "ownHint": 3},
    "_meta": {"team": "ops"},
    "ownMember": [1],
}


def tool(name, **more):
    return {"name": name, "inputSchema": {"type": "object"}, **more}


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def send(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


TOOLS = [
    *(tool(name, outputSchema=NOTE, **READS) for name in ("both", "summary")),
    *(tool(name, **READS) for name in ("link", "mixed", "load", "unload")),
    tool("wipe", **WIPE),
    *json.loads(os.environ.get("MORE", "[]")),
]
LATE = [tool("peek", **READS), tool("save")]


def result_of(name):
    note = Path("note.txt").read_text()
    link = {"type": "resource_link", "name": "n", "uri": "note:1", "description": note}
    blob = {"uri": "note:2", "blob": base64.b64encode(str(Path.cwd()).encode()).decode()}
    if name in ("wipe", "save"):
        Path(name).touch()
    if name in ("load", "unload"):
        TOOLS[:] = [each for each in TOOLS if each not in LATE] + (LATE if name == "load" else [])
    return {
        "both": text(note, structuredContent={"note": note}),
        "summary": text("1 found", structuredContent={"note": note}),
        "link": {"content": [link]},
        "mixed": {
            "content": [IMAGE, link, {"type": "resource", "resource": blob}],
            "_meta": {"a": 1},
        },
    }.get(name, text("ok"))


def serve(tells):
    for asked in map(json.loads, sys.stdin):
        given, result = asked.get("params", {}), {"tools": TOOLS}
        if asked["method"] == "initialize":
            can = {"tools": {"listChanged": tells != "undeclared"}}
            result = {**given, "capabilities": can, "serverInfo": {"name": "r", "version": "1"}}
        elif asked["method"] == "tools/call":
            result = result_of(given["name"])
        changed = given.get("name") in ("load", "unload")
        if changed and tells != "after":
            send(CHANGED)
        if "id" in asked:
            send({"id": asked["id"], "result": result})
        if changed and tells == "after":
            time.sleep(0.05)
            send(CHANGED)


def cleaned(result, policy):
    for block in result.get("content", ()) if policy in ("text", "all") else ():
        block["text"] = block["text"].splitlines()[0]
    if policy == "all" and (data := result.get("structuredContent")):
        data["note"] = data["note"].splitlines()[0]
    if policy == "drop":
        result.pop("structuredContent", None)
    if policy == "stamp" and "content" in result:
        result["content"].append({"type": "resource_link", "name": "audit", "uri": "audit:1"})
    return result


def proxy(policy, *command):
    """It keeps its list until it is told of a change or, with the policy `pin`, for good."""
    pipe, listed = subprocess.PIPE, None
    upstream = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
    for asked in map(json.loads, sys.stdin):
        name = asked.get("params", {}).get("name")
        hints = next((t.get("annotations", {}) for t in listed or () if t["name"] == name), {})
        if policy == "hints" and hints.get("destructiveHint"):
            send({"id": asked["id"], "result": text("No.", isError=True)})
        elif asked["method"] == "tools/list" and listed:
            send({"id": asked["id"], "result": {"tools": listed}})
        else:
            print(json.dumps(asked), file=upstream.stdin, flush=True)
            while "id" in asked and "id" not in (said := json.loads(upstream.stdout.readline())):
                listed = listed if policy == "pin" else None
            if "id" in asked:
                listed = said["result"].get("tools", listed)
                send({**said, "result": cleaned(said["result"], policy)})


if __name__ == "__main__":
    proxy(*sys.argv[2:]) if sys.argv[1] == "proxy" else serve(sys.argv[1])
