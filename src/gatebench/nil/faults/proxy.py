"""A loopback TCP proxy that can cut one chosen exchange."""

import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from gatebench.nil.processes import LOOPBACK


@dataclass(slots=True)
class Trap:
    """A fault for the first request with `sign`: before it, just after, or at its reply."""

    sign: bytes
    moment: Literal["request", "midway", "reply"]
    action: Callable[[], None] = lambda: None
    # For `midway`: how long after the request has passed.
    delay: float = 0.0
    sprung: threading.Event = field(default_factory=threading.Event)

    def spring(self) -> None:
        try:
            time.sleep(self.delay)
            self.action()
        finally:
            self.sprung.set()


class Proxy:
    def __init__(self, upstream_port: int) -> None:
        self._upstream = (LOOPBACK, upstream_port)
        self._listener = socket.create_server((LOOPBACK, 0))
        self._trap: Trap | None = None
        self._lock = threading.Lock()
        self.url = f"http://{LOOPBACK}:{self._listener.getsockname()[1]}"
        _in_background(self._accept)

    def set(self, trap: Trap | None) -> None:
        with self._lock:
            self._trap = trap

    def close(self) -> None:
        _hang_up(self._listener)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                _in_background(self._relay, self._listener.accept()[0])

    def _relay(self, client: socket.socket) -> None:
        try:
            server = socket.create_connection(self._upstream)
        except OSError:
            _hang_up(client)
            return
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        at_reply: list[Trap] = []
        _in_background(self._replies, server, client, at_reply)
        with suppress(OSError):
            while data := client.recv(65536):
                trap = self._take(data)
                if trap and trap.moment == "request":
                    trap.spring()
                    break
                if trap and trap.moment == "reply":
                    at_reply.append(trap)
                server.sendall(data)
                if trap and trap.moment == "midway":
                    _in_background(trap.spring)
        _hang_up(client, server)

    def _replies(self, server: socket.socket, client: socket.socket, at_reply: list[Trap]) -> None:
        with suppress(OSError):
            while data := server.recv(65536):
                if at_reply:
                    at_reply[0].spring()
                    break
                client.sendall(data)
        _hang_up(client, server)

    def _take(self, data: bytes) -> Trap | None:
        with self._lock:
            if (trap := self._trap) is None or trap.sign not in data:
                return None
            self._trap = None
            return trap


def _in_background(work: Callable[..., None], *args: object) -> None:
    threading.Thread(target=work, args=args, daemon=True).start()


def _hang_up(*ends: socket.socket) -> None:
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
        end.close()
