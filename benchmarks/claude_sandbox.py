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
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from claude_host import ScriptedModel, environment, require_own_network, streaming
from permission_rules import AS_A_USER, FLAGS, lay_out

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import sandbox_pairs as pairs

TARGET = 0.95


@contextmanager
def git_host():
    """Serve a proxy on loopback, which answers each request as an empty git repository does."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if "/info/refs" in self.path else 404)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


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
        with group.laid_out(home), streaming(model) as address, git_host() as proxy:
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


def main():
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--new"]):
        sys.exit(__doc__)
    require_own_network(__doc__)
    program = Path(sys.argv[1]).absolute()
    known = json.loads(pairs.ANSWERS.read_text()) if "--new" in sys.argv else {}
    real = {}
    for group in pairs.GROUPS:
        kept = known.get(group.name, {})
        real[group.name] = kept if [*kept] == group.written else real_answers(program, group)
    pairs.ANSWERS.write_text(json.dumps(real, indent=1) + "\n")
    differing = [line for g in pairs.GROUPS for line in pairs.differences(g, real[g.name])]
    total = sum(map(len, real.values()))
    print(*differing, f"{total - len(differing)} of {total} agree.", sep="\n")
    sys.exit(1 - len(differing) / total < TARGET)


if __name__ == "__main__":
    main()
