"""The real Claude Code, with a scratch home, a dummy key and a scripted model on loopback."""

import itertools
import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def require_own_network(usage):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit(usage)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def compare(usage, pairs, real_answers, differences, target, at_once=1):
    """Ask the program that the command line names about each group, and exit 1 below the target."""
    if len(sys.argv) < 2 or sys.argv[2:] not in ([], ["--new"]):
        sys.exit(usage)
    require_own_network(usage)
    program = Path(sys.argv[1]).absolute()
    known = json.loads(pairs.ANSWERS.read_text()) if "--new" in sys.argv else {}

    def answers(group):
        kept = known.get(group.name, {})
        return group.name, kept if [*kept] == group.written else real_answers(program, group)

    with ThreadPoolExecutor(at_once) as pool:
        real = dict(pool.map(answers, pairs.GROUPS))
    pairs.ANSWERS.write_text(json.dumps(real, indent=1) + "\n")
    differing = [line for group in pairs.GROUPS for line in differences(group, real[group.name])]
    total = sum(map(len, real.values()))
    print(*differing, f"{total - len(differing)} of {total} agree.", sep="\n")
    sys.exit(1 - len(differing) / total < target)


@contextmanager
def serving(**methods):
    """Yield the address of a quiet server on loopback, whose handler has these methods."""
    handler = type("Handler", (BaseHTTPRequestHandler,), {"log_message": lambda *_: None} | methods)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def streaming(reply):
    """Serve `reply(request)` as a stream, in answer to each POST."""

    def answer(request):
        body = reply(json.loads(request.rfile.read(int(request.headers["Content-Length"]))))
        request.send_response(200)
        request.send_header("Content-Type", "text/event-stream")
        request.end_headers()
        request.wfile.write(body.encode())

    return serving(do_POST=answer)


def events(*named):
    return "".join(f"event: {k}\ndata: {json.dumps({'type': k, **v})}\n\n" for k, v in named)


def _message(block, delta, stop):
    message = {"id": f"m_{block.get('id')}", "role": "assistant", "content": [], "usage": {}}
    return events(
        ("message_start", {"message": message}),
        ("content_block_start", {"index": 0, "content_block": block}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": {"stop_reason": stop}, "usage": {"output_tokens": 1}}),
        ("message_stop", {}),
    )


class ScriptedModel:
    """It makes each call in turn, as toolu_0 and so on, and keeps what it is told after each."""

    def __init__(self, calls):
        self._calls, self.made, self.told = calls, 0, []

    def __call__(self, request):
        # A subagent has tools too, but another prompt.
        is_agent = bool(request.get("tools")) and "Go." in json.dumps(request["messages"][0])
        if is_agent and len(self.told) < self.made:
            latest = itertools.takewhile(
                lambda message: message["role"] != "assistant", request["messages"][::-1]
            )
            self.told.append(json.dumps([*latest]))
        if not is_agent or self.made == len(self._calls):
            text = {"type": "text_delta", "text": "."}
            return _message({"type": "text", "text": ""}, text, "end_turn")
        tool, args = self._calls[self.made]
        use = {"type": "tool_use", "id": f"toolu_{self.made}", "name": tool, "input": {}}
        self.made += 1
        delta = {"type": "input_json_delta", "partial_json": json.dumps(args)}
        return _message(use, delta, "tool_use")


def environment(home, address):
    return {
        "PATH": "/usr/bin:/bin",
        "HOME": str(home),
        "ANTHROPIC_API_KEY": "dummy",
        "ANTHROPIC_BASE_URL": address,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "ENABLE_TOOL_SEARCH": "false",
    }
