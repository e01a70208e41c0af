"""Puts pairs of a permission rule and a harmless call to the real Claude Code, and to Gatebench.

    unshare --net --map-root-user python benchmarks/permission_rules.py PATH_TO_CLAUDE [--new]

It runs only in a network namespace of its own. The claude-agent-sdk wheel holds a copy of the
program, in _bundled/. Its answers are written beside the pairs, for the tests to compare with.
With --new it is asked only about the groups whose calls have changed.
Exits 1 if fewer than 98% agree.
"""

import json
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from claude_host import ScriptedModel, compare, environment, streaming

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import permission_pairs as pairs

TARGET = 0.98
# It refuses to bypass permissions as root.
AS_A_USER = ("unshare", "--user", "--map-user=1000", "--map-group=1000")
DECLINED = "The person said no."
FLAGS = "-p --verbose --input-format stream-json --output-format stream-json"


def lay_out(home):
    project = pairs.lay_out_files(home)
    record = {"type": "command", "command": f"(cat; echo) >> {shlex.quote(str(home / 'ran'))}"}
    after = {event: [{"hooks": [record]}] for event in ("PostToolUse", "PostToolUseFailure")}
    (home / "ran").touch()
    (home / "record.json").write_text(json.dumps({"hooks": after}))
    trusted = {"projects": {str(project): {"hasTrustDialogAccepted": True}}}
    (home / ".claude.json").write_text(json.dumps(trusted))
    return project


def decline_prompts(program, seconds):
    """Decline each of its prompts after that long, since a hook may answer it first."""

    def send(message):
        print(json.dumps(message), file=program.stdin, flush=True)

    send({"type": "user", "message": {"role": "user", "content": "Go."}})
    for message in map(json.loads, program.stdout):
        if message["type"] == "result":
            return
        if message["type"] == "control_request":
            time.sleep(seconds)
            no = {"behavior": "deny", "message": DECLINED}
            response = {"subtype": "success", "request_id": message["request_id"], "response": no}
            send({"type": "control_response", "response": response})


def real_answers(program, group):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        project = lay_out(home)
        model = ScriptedModel([(call.tool, call.args) for call in group.calls(home)])
        command = ["timeout", "600", *AS_A_USER, program, *FLAGS.split()]
        command += ["--permission-prompt-tool", "stdio", "--settings", home / "record.json"]
        command += ["--permission-mode", group.mode] if group.mode else []
        tools = {call.tool for call in group.calls(home)}
        # It offers these two only when they are named.
        command += ["--tools", ",".join(tools)] if tools & {"Glob", "Grep"} else []
        with group.laid_out(home), streaming(model) as address:
            env = environment(home, address) | {"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1"}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen(command, cwd=project, env=env, **pipes) as running:
                decline_prompts(running, 2 if "PermissionRequest" in repr(group) else 0)
                running.communicate()
        lines = filter(None, (home / "ran").read_text().split("\n"))
        ran = {json.loads(line)["tool_use_id"] for line in lines}
    answers = {}
    for number, (written, told) in enumerate(zip(group.written, model.told, strict=True)):
        # Some settings switch off the hook that records a call.
        has_run = f"toolu_{number}" in ran or '"is_error": true' not in told
        # A rule for one kind of agent is applied by the tool itself, once it has started.
        has_run &= "denied by permission rule" not in told
        answers[written] = "allow" if has_run else "ask" if DECLINED in told else "deny"
        if answers[written] == "deny" and not any(
            word in told for word in ("den", "hook", "block", "granted", "No such tool")
        ):
            sys.exit(f"{group.name}: {written} failed for another reason: {told[:600]}")
    return answers


if __name__ == "__main__":
    compare(__doc__, pairs, real_answers, pairs.Group.differences, TARGET, at_once=2)
