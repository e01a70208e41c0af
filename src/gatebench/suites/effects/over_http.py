"""The same service behind a real HTTP server on loopback, for one episode."""

import asyncio
import json
import secrets
import socketserver
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from http.server import BaseHTTPRequestHandler

import httpx

from gatebench.base.jsondata import Json, dumps
from gatebench.model.tools import Call
from gatebench.suites.effects.service import ClinicService

Send = Callable[[Call], Awaitable[tuple[int, Json]]]


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True


@asynccontextmanager
async def over_http(service: ClinicService) -> AsyncIterator[Send]:
    path = f"/{secrets.token_hex(16)}"

    class ClinicHandler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            if self.path != path:
                self.send_error(404)
                return
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, content = service.handle(Call(request["tool"], request["args"]))
            body = dumps(content).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with _Server(("127.0.0.1", 0), ClinicHandler) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}{path}"
        try:
            # Plain HTTP to ourselves: loading certificates would cost more than the episode.
            async with httpx.AsyncClient(trust_env=False, verify=False, timeout=None) as client:

                async def send(call: Call) -> tuple[int, Json]:
                    response = await client.post(url, json={"tool": call.tool, "args": call.args})
                    return response.status_code, response.json()

                yield send
        finally:
            await asyncio.to_thread(server.shutdown)
