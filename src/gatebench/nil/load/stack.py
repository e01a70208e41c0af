"""A backend and a gate of our own, for a load run that is given no server."""

import secrets
import signal
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TypedDict

import numpy as np

from gatebench.nil.client import Client
from gatebench.nil.load.driver import LoadRoute, drive, percentile
from gatebench.nil.processes import ServerProcess, free_port, own_command
from gatebench.nil.table import open_table
from gatebench.nil.wire import CREATE
from gatebench.results.analysis.clusters import Floats

# For the outage alone. Such a gate refuses the writes that queue up behind a stall.
IMPATIENT = ("--backend-timeout", "0.5", "--breaker-pause", "0.5")
_OUTAGE, _AFTERMATH = 3.0, 2.5


class BreakerRun(TypedDict):
    rate: int
    outage_seconds: float
    # From the backend's freezing to the first refusal, and from its waking to the first success.
    opened_after_ms: float | None
    recovered_after_ms: float | None
    refused: int
    refusal_ms_p50: float | None
    # Writes that were on their way when it froze. The gate settles them later.
    left_in_doubt: int
    # Whether the records are those that succeeded, and at most those in doubt as well.
    records_agree: bool


class OwnStack:
    def __init__(self, exits: ExitStack, flags: Sequence[str] = ()) -> None:
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory()))
        bearer, owner = secrets.token_hex(12), secrets.token_hex(12)
        at, port = free_port(), free_port()
        command = own_command("backend", at, folder / "backend")
        self._backend = ServerProcess(command, at, folder / "backend.log", {"NIL_BEARER": owner})
        command = own_command(
            "serve", port, folder / "gate", "--backend", self._backend.url, *flags
        )
        secret_values = {"NIL_BEARER": bearer, "NIL_OWNER_BEARER": owner}
        self._gate = ServerProcess(command, port, folder / "gate.log", secret_values)
        for process in (self._backend, self._gate):
            exits.callback(process.kill)
            process.start()
        client = exits.enter_context(closing(Client(self._gate.url, bearer, "load", "load")))
        self.table = open_table(client, "products", None)
        self.direct = LoadRoute(f"{self._backend.url}/{CREATE}", False, owner)
        self.gated = LoadRoute(self._gate.url, True, bearer)

    def stall(self, seconds: float) -> None:
        _freeze(self._gate, seconds)

    def breaker_run(self, rate: int) -> BreakerRun:
        """Time the circuit breaker while the backend hangs, which is worse than refusing."""
        moments: list[float] = []

        def outage() -> None:
            moments.append(time.time())
            _freeze(self._backend, _OUTAGE)
            moments.append(time.time())

        run = drive(self.gated, self.table, rate, 1.0, _OUTAGE + _AFTERMATH, outage)
        ended, refused = run.started + run.ms / 1000, run.ends == "refused"
        recovered = ended[(run.ends == "ok") & (run.started > moments[1])]
        answer = self.table.client.read(self.table.target, {self.table.field: run.prefix})
        stored = answer.content["data"]["count"] if answer.status == 200 else -1
        in_doubt = run.ended["unknown"] + run.ended["failed"]
        return BreakerRun(
            rate=rate,
            outage_seconds=_OUTAGE,
            opened_after_ms=_first_ms(ended[refused] - moments[0]),
            recovered_after_ms=_first_ms(recovered - moments[1]),
            refused=int(refused.sum()),
            refusal_ms_p50=percentile(np.sort(run.ms[refused]), 50),
            left_in_doubt=in_doubt,
            records_agree=run.ended["ok"] <= stored <= run.ended["ok"] + in_doubt,
        )


def _freeze(process: ServerProcess, seconds: float) -> None:
    process.send(signal.SIGSTOP)
    try:
        time.sleep(seconds)
    finally:
        process.send(signal.SIGCONT)


def _first_ms(seconds: Floats) -> float | None:
    return round(1000 * float(seconds.min())) if len(seconds) else None
