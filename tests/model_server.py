"""An OpenAI-compatible server on loopback, whose replies a test decides."""

import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = object()


@dataclass
class Http:
    status: int
    body: str = "{}"
    headers: dict = field(default_factory=lambda: {"Retry-After-Ms": "5"})


def says(text):
    return {"role": "assistant", "content": text}


def calls(*pairs):
    requests = [
        {
            "id": f"c{index}",
            "type": "function",
            "function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)},
        }
        for index, (name, a) in enumerate(pairs)
    ]
    return {"role": "assistant", "content": None, "tool_calls": requests}


@contextmanager
def http_server(answer):
    """`answer(body)` gives an Http, or DROP to cut the connection."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path, dict(self.headers), body))
            reply = answer(body)
            if reply is DROP:
                self.close_connection = True
                return
            with suppress(OSError):
                self.send_response(reply.status)
                content = reply.body.encode()
                headers = {"Content-Type": "application/json", "Content-Length": len(content)}
                for name, value in {**headers, **reply.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests = []
    server.url = f"http://127.0.0.1:{server.server_port}/v1"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def model_server(model):
    """`model(messages)` gives an assistant message, an Http, or DROP."""

    def answer(body):
        reply = model(body["messages"])
        if not isinstance(reply, dict):
            return reply
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        return Http(200, json.dumps({"choices": [{"message": reply}], "usage": usage}), {})

    return http_server(answer)
