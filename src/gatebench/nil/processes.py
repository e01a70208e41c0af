"""Real server processes on loopback, which a kit can stop, kill and start again."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gatebench.base.errors import GatebenchError, UnreachableError
from gatebench.base.transport.marks import kill_group
from gatebench.base.transport.process import last_words

LOOPBACK = "127.0.0.1"
_START_SECONDS, _STOP_SECONDS = 30.0, 10.0


def end_in_order_on_signals() -> None:
    """Make a kill or a closed terminal unwind our command, so that it stops its servers."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))


def free_port() -> int:
    with socket.socket() as unused:
        unused.bind((LOOPBACK, 0))
        return int(unused.getsockname()[1])


def own_command(name: str, port: int, state: Path, *flags: str) -> list[str]:
    place = ["--port", str(port), "--state", str(state)]
    return [sys.executable, "-P", "-m", "gatebench", "nil", name, *place, *flags]


class ServerProcess:
    def __init__(
        self, command: Sequence[str], port: int, log: Path, environment: Mapping[str, str]
    ) -> None:
        self._command, self._log, self._environment = command, log, environment
        self._process: subprocess.Popen[bytes] | None = None
        self.port = port
        self.url = f"http://{LOOPBACK}:{port}"

    def start(self) -> None:
        """Start the server unless it is running, and wait until it accepts connections."""
        if self._process is not None and self._process.poll() is None:
            return
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("NIL_")}
        try:
            with self._log.open("ab") as log:
                self._process = subprocess.Popen(
                    self._command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env={**inherited, **self._environment},
                    start_new_session=True,
                )
        except OSError as error:
            raise GatebenchError(f"{self._command[0]} could not start: {error.strerror}.") from None
        deadline = time.monotonic() + _START_SECONDS
        while not self._is_listening():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                said = last_words(self._log.read_text(errors="replace")) or "it said nothing"
                raise UnreachableError(f"the server did not come up on port {self.port}: {said}")
            time.sleep(0.02)

    def kill(self) -> None:
        if (process := self._process) is not None:
            kill_group(process.pid)
            process.wait()
            self._process = None

    def stop(self) -> None:
        """Ask it to end, and make it if it does not."""
        if self._process is not None:
            self.send(signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_SECONDS)
            self.kill()

    def send(self, number: signal.Signals) -> None:
        if self._process is not None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0
