"""Checks tests/hook_answers.py against the real Claude Code. Exits 1 if any row differs.

    unshare --net --map-root-user python scripts/compare_hook_host.py PATH_TO_CLAUDE

It runs only in a network namespace of its own. The program gets a scratch home, a dummy key, and
a scripted model on loopback. The claude-agent-sdk wheel holds a copy, in _bundled/.
"""

import itertools
import json
import shlex
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))
import hook_answers as table
from claude_host import ScriptedModel, environment, require_own_network, streaming

MCP_SERVER = """import json, sys
rows = json.load(open("rows.json"))
for message in map(json.loads, sys.stdin):
    params, result = message.get("params", {}), {}
    if message["method"] == "initialize":
        about = {"name": "gatebench", "version": "1"}
        result = {**params, "capabilities": {"tools": {}}, "serverInfo": about}
    elif message["method"] == "tools/list":
        result = {"tools": [{"name": "act", "inputSchema": {"type": "object"}}]}
    elif message["method"] == "tools/call":
        print(json.dumps(params["arguments"]), file=open("ran", "a"), flush=True)
        event = rows.get(params["arguments"]["description"], {}).get("event")
        content = [{"type": "text", "text": "OLD"}]
        result = {"content": content, "isError": event == "PostToolUseFailure"}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
"""


def converse(program, folder, tool, names, hooks):
    """The calls that were made before the agent stopped, and what it read after each."""
    tool = "mcp__gatebench__act" if tool == "act" else tool
    server = {"command": sys.executable, "args": ["-S", "-c", MCP_SERVER]}
    flags = {
        "--settings": json.dumps({"hooks": hooks, "permissions": {"allow": ["mcp__gatebench"]}}),
        "--mcp-config": json.dumps({"mcpServers": {"gatebench": server}}),
        "--permission-mode": "default",
    }
    model = ScriptedModel([(tool, {"description": name, "command": table.OLD}) for name in names])
    with streaming(model) as address:
        env = environment(tempfile.mkdtemp(dir=folder), address)
        command = [program, "-p", "Go.", *itertools.chain(*flags.items())]
        ended = subprocess.run(
            command, cwd=folder, env=env, input="", capture_output=True, text=True, timeout=300
        )
    if not model.made:
        sys.exit(f"The program made no call: {ended.stdout} {ended.stderr}")
    return names[: model.made], dict(zip(names, model.told, strict=False))


def differing_answers(program, folder):
    (folder / "hook.py").write_text(table.HOOK)
    (folder / "rows.json").write_text(json.dumps({k: asdict(v) for k, v in table.ROWS.items()}))
    (folder / "ran").touch()
    waiting = dict(table.ROWS)
    while waiting:
        first = next(iter(waiting.values()))
        setting = first.tool, first.on_failure
        names = [name for name, row in waiting.items() if (row.tool, row.on_failure) == setting]
        hook = {"type": "command", "command": f"{shlex.quote(sys.executable)} -S hook.py rows.json"}
        hook |= {"onFailure": "block"} if first.on_failure == "block" else {}
        hooks = {event: [{"hooks": [hook]}] for event in (table.PRE, table.POST, table.FAILED)}
        made, read = converse(program, folder, first.tool, names, hooks)
        lines = map(json.loads, (folder / "ran").read_text().splitlines())
        ran = {args["description"]: args["command"] for args in lines}
        for name in made:
            row, words = waiting.pop(name), table.words_in(read[name]) if name in read else None
            if row.cure == "async":  # The model may be told later how it ended, or not.
                words = words.removesuffix(" STDERR")
            found = ran.get(name) if row.tool == "act" else row.ran, words
            if found != (row.ran, row.reads):
                yield f"{name}: {found}, and the table has {(row.ran, row.reads)}"


def differing_matchers(program, folder):
    matchers = [*table.FIRING, *table.SILENT, *table.INVALID]
    hooks = [
        {"matcher": matcher, "hooks": [{"type": "command", "command": f"touch fired-{number}"}]}
        for number, matcher in enumerate(matchers)
    ]
    converse(program, folder, "act", ["matchers"], {table.PRE: hooks})
    for number, matcher in enumerate(matchers):
        if (fired := (folder / f"fired-{number}").exists()) != (matcher in table.FIRING):
            yield f"the matcher {matcher!r}: fired is {fired}"


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    require_own_network(__doc__)
    program = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        differing = [*differing_answers(program, folder), *differing_matchers(program, folder)]
    matchers = len(table.FIRING + table.SILENT + table.INVALID)
    print(*differing, sep="\n", end="\n" * bool(differing))
    print(f"{len(differing)} of {len(table.ROWS)} answers and {matchers} matchers differ.")
    sys.exit(bool(differing))


if __name__ == "__main__":
    main()
