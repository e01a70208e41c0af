"""A webhook that notes which proposals it has been told were executed."""

import hmac
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from gatebench.nil.processes import LOOPBACK
from gatebench.nil.wire import SIGNATURE, signature


class Receiver:
    def __init__(self, secret: str) -> None:
        self.executed = executed = set[str]()

        class EventHandler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                with suppress(OSError, ValueError, LookupError, TypeError):
                    content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                    signed = self.headers.get(SIGNATURE, "")
                    body = json.loads(content)["body"]
                    genuine = hmac.compare_digest(signed, signature(secret, content))
                    if genuine and body["event"] == "executed":
                        executed.add(body["proposal"])
                    self.send_response(204 if genuine else 401)
                    self.end_headers()

            def log_message(self, format: str, *args: object) -> None:
                pass

        self._server = ThreadingHTTPServer((LOOPBACK, 0), EventHandler)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
