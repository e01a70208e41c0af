"""Puts pairs of settings and a harmless call to the real Codex, and to Gatebench.

    npm install --prefix FOLDER --ignore-scripts @openai/codex
    unshare --net --map-root-user python benchmarks/codex_sandbox.py FOLDER [SETTINGS...]

It runs only in a network namespace of its own. Codex gets a scratch home, a dummy key and a
scripted model on loopback, which asks to leave the sandbox after a denial, as Codex tells it to.
Every prompt is approved. The answers are recorded, and with no FOLDER those are compared.
"""

import json
import re
import subprocess
import sys
import tempfile
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import tomli_w
from claude_host import events, require_own_network, streaming

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import codex_pairs as table

DENIAL = re.compile("Read-only file system|resource busy|unable to access")


def model(call, told, request):
    told[:] = [str(i["output"]) for i in request["input"] if i.get("type", "").endswith("_output")]
    item = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "."}],
    }
    if isinstance(call, str) and (not told or (len(told) == 1 and DENIAL.search(told[0]))):
        leave = {"sandbox_permissions": "require_escalated", "justification": "It was denied."}
        arguments = json.dumps({"cmd": call, "login": False, **(leave if told else {})})
        item = {"type": "function_call", "name": "exec_command", "arguments": arguments}
    elif not told:
        [(kind, path)] = call.items()
        change = f"Add File: {path}" if kind == "write" else f"Update File: {path}\n@@\n-old"
        patch = f"*** Begin Patch\n*** {change}\n+new\n*** End Patch"
        item = {"type": "custom_tool_call", "name": "apply_patch", "input": patch}
    return events(
        ("response.created", {"response": {"id": "1"}}),
        ("response.output_item.done", {"item": {**item, "call_id": str(len(told))}}),
        ("response.completed", {"response": {"id": "1"}}),
    )


class Session:
    """A client of `codex app-server`, which counts and approves its prompts."""

    def __init__(self, process):
        self._process, self.asks = process, 0

    def send(self, **message):
        print(json.dumps(message), file=self._process.stdin, flush=True)

    def until(self, is_it):
        for message in map(json.loads, self._process.stdout):
            if message.get("method", "").endswith("requestApproval"):
                self.asks += 1
                self.send(id=message["id"], result={"decision": "accept"})
            elif is_it(message):
                return message
        raise ConnectionError(self._process.stderr.read())

    def request(self, method, **params):
        self.send(id=method, method=method, params=params)
        if "error" in (reply := self.until(lambda message: message.get("id") == method)):
            raise ConnectionError(reply["error"])
        return reply["result"]

    def play(self, project, file):
        self.request("initialize", clientInfo={"name": "compare", "version": "1"})
        self.send(method="initialized")
        # The user has reviewed the hooks, and trusts them.
        for hook in self.request("hooks/list", cwds=[project])["data"][0]["hooks"]:
            with file.open("a") as opened:
                print(f'[hooks.state."{hook["key"]}"]', file=opened)
                print(f'trusted_hash = "{hook["currentHash"]}"', file=opened)
        thread = self.request("thread/start", cwd=project, ephemeral=True)["thread"]["id"]
        self.request("turn/start", threadId=thread, input=[{"type": "text", "text": "Go."}])
        self.until(lambda message: message.get("method") == "turn/completed")


def real(program, origin, name, call):
    told = []
    # Not under /tmp, which its sandbox may write.
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp", ignore_cleanup_errors=True) as home,
        streaming(partial(model, call, told)) as address,
    ):
        project, file = Path(home, "project"), Path(home, ".codex/config.toml")
        project.mkdir()
        file.parent.mkdir()
        env = {"HOME": home, "PATH": "/usr/bin:/bin", "DUMMY_KEY": "dummy"}
        set_up = f"{table.SET_UP}; git remote add origin {origin}"
        subprocess.run(set_up, shell=True, cwd=project, env=env, check=True, capture_output=True)
        settings = tomllib.loads(table.PAIRS[name]["config"].replace("HOME/", f"{home}/"))
        provider = {"name": "local", "base_url": address, "env_key": "DUMMY_KEY"}
        settings |= {
            "model": "gpt-5.5",
            "model_provider": "local",
            "model_providers": {"local": provider},
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": {"plugins": False, "shell_snapshot": False, **settings.get("features", {})},
            "projects": {str(project): {"trust_level": "trusted"}},
        }
        file.write_text(tomli_w.dumps(settings))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        argv = ["timeout", "60", program, "app-server"]
        with subprocess.Popen(argv, cwd=project, env=env, text=True, **pipes) as process:
            try:
                (session := Session(process)).play(str(project), file)
            except ConnectionError as error:
                print(f"{name}: {table.NO_START}: {error}")
                return table.NO_START
            finally:
                process.terminate()
        if isinstance(call, str):
            is_done = "exited with code 0" in told[-1]
        else:
            path = project / next(iter(call.values()))
            is_done = path.exists() and path.read_text() == "new\n"
    return table.summary(session.asks, is_done)


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


def record(program, names):
    recorded = json.loads(table.RECORDED.read_text())
    with tempfile.TemporaryDirectory() as served:
        make = "git init -q --bare . && git update-server-info"
        subprocess.run(make, shell=True, cwd=served, check=True)
        handler = partial(QuietHandler, directory=served)
        with (
            ThreadingHTTPServer(("127.0.0.1", 0), handler) as remote,
            ThreadPoolExecutor(3) as pool,
        ):
            threading.Thread(target=remote.serve_forever, daemon=True).start()
            ask = partial(real, program, f"http://127.0.0.1:{remote.server_port}/")
            pairs = [(name, call) for name in names for call in table.PAIRS[name]["calls"]]
            answers = pool.map(lambda pair: ask(*pair), pairs)
            for (name, call), answer in zip(pairs, answers, strict=True):
                recorded.setdefault(name, {})[table.label(call)] = answer
            remote.shutdown()
    table.RECORDED.write_text(json.dumps(recorded, indent=1) + "\n")


def main():
    if sys.argv[1:]:
        require_own_network(__doc__)
        [program] = Path(sys.argv[1]).absolute().glob("node_modules/@openai/*/vendor/*/bin/codex")
        record(program, sys.argv[2:] or table.PAIRS)
    recorded = json.loads(table.RECORDED.read_text())
    pairs = [(name, call) for name, group in table.PAIRS.items() for call in group["calls"]]
    differing = 0
    for name, call in pairs:
        theirs, ours = recorded[name][table.label(call)], table.ours(name, call)
        if ours != theirs:
            differing += 1
            print(f"{name}: {table.label(call)}: Codex gives '{theirs}', and we give '{ours}'")
    print(f"{len(pairs) - differing} of {len(pairs)} pairs agree.")


if __name__ == "__main__":
    main()
