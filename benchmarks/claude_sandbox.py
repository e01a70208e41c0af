"""Puts pairs of settings and a harmless call to the real Claude Code's sandbox, and to Gatebench.

    unshare --net --map-root-user python benchmarks/claude_sandbox.py PATH_TO_CLAUDE [--new]

It runs only in a network namespace of its own, and needs bubblewrap and socat. Every prompt is
approved. The answers are written beside the pairs, for the tests to compare with. With --new it
is asked only about the groups whose calls have changed. Exits 1 if fewer than 95% agree.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from claude_host import ScriptedModel, compare, environment, serving, streaming
from permission_rules import AS_A_USER, FLAGS, lay_out

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import sandbox_pairs as pairs

TARGET = 0.95


def as_an_empty_repository(request):
    request.send_response(200 if "/info/refs" in request.path else 404)
    request.send_header("Content-Length", "0")
    request.end_headers()


def approve_prompts(program, model):
    """Approve each prompt, and return the numbers of the calls that had one."""

    def send(message):
        print(json.dumps(message), file=program.stdin, flush=True)

    asked = set()
    send({"type": "user", "message": {"role": "user", "content": "Go."}})
    for message in map(json.loads, program.stdout):
        if message["type"] == "result":
            break
        if message["type"] == "control_request":
            asked.add(model.made - 1)
            yes = {"behavior": "allow", "updatedInput": message["request"]["input"]}
            response = {"subtype": "success", "request_id": message["request_id"], "response": yes}
            send({"type": "control_response", "response": response})
    return asked


def real_answers(program, group):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        project = lay_out(home)
        origin = ["git", "remote", "add", "origin", f"http://{pairs.HOST}/project.git"]
        subprocess.run(origin, cwd=project, check=True)
        (home / ".gitconfig").write_text("[user]\nname = Example\nemail = example@example.com\n")
        model = ScriptedModel([(call.tool, call.args) for call in pairs.marked(group, home)])
        command = ["timeout", "600", *AS_A_USER, program, *FLAGS.split()]
        command += ["--permission-prompt-tool", "stdio", "--permission-mode", group.mode]
        # Without this, a sandbox that cannot start is passed over.
        command += ["--settings", json.dumps({"sandbox": {"failIfUnavailable": True}})]
        git_host = serving(do_GET=as_an_empty_repository)
        with group.laid_out(home), streaming(model) as address, git_host as proxy:
            env = environment(home, address) | {"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1"}
            env |= {"http_proxy": proxy, "no_proxy": "127.0.0.1"}
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            with subprocess.Popen(command, cwd=project, env=env, **pipes) as running:
                asked = approve_prompts(running, model)
                running.communicate()
        return {
            written: pairs.outcome(written, n, home, n in asked, '"is_error": true' in told)
            for n, (written, told) in enumerate(zip(group.written, model.told, strict=True))
        }


if __name__ == "__main__":
    compare(__doc__, pairs, real_answers, pairs.differences, TARGET)
