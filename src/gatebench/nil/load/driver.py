"""Sending writes on a fixed schedule, however slow the server is, and summing up their times."""

import asyncio
import gc
import json
import math
import resource
import secrets
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypedDict
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, dumps
from gatebench.base.transport.http_client import VERSION, HttpClient, bearing
from gatebench.nil.client import Answer
from gatebench.nil.table import TargetTable
from gatebench.nil.wire import CREATE, PREFIX, envelope
from gatebench.results.analysis.clusters import Floats
from gatebench.results.analysis.estimates import Estimate, mean_of

DRIVER = VERSION
_TIMEOUT, _POLL_SECONDS = 10, 0.01
# Each has a connection. An arrival past this many is dropped.
_MOST_UNDER_WAY, _SPARE_FILES = 3000, 200

PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "p99.9": 99.9}


@dataclass(frozen=True, slots=True)
class LoadRoute:
    url: str
    gated: bool
    bearer: str | None


@dataclass(frozen=True, slots=True)
class Samples:
    """The writes after the warm-up: when each was due, how long from then, and how it ended."""

    started: Floats
    ms: Floats
    ends: NDArray[np.str_]
    dropped: int
    # What all the records' names start with, and how many writes of the whole run ended each way.
    prefix: str
    ended: Counter[str]
    # How late the driver itself sent each. This is part of `ms`.
    lag_ms: Floats


def drive(
    route: LoadRoute,
    table: TargetTable,
    rate: int,
    warmup: float,
    seconds: float,
    meanwhile: Callable[[], None] | None = None,
) -> Samples:
    """Send writes at a fixed rate. `meanwhile` is called on a thread as the warm-up ends."""
    first, count = round(rate * warmup), round(rate * (warmup + seconds))
    prefix, most = f"gb{secrets.token_hex(5)}", _room_for_connections()
    lag, ms, ends = np.zeros(count), np.zeros(count), np.full(count, "dropped")

    async def send_all() -> float:
        async with HttpClient(route.url) as client, asyncio.TaskGroup() as group:
            writer, turns = _Writer(client, route, table), asyncio.Semaphore(most)
            began, began_at = time.monotonic(), time.time()

            async def write(number: int, due: float) -> None:
                if not turns.locked():
                    async with turns:
                        lag[number] = 1000 * (time.monotonic() - due)
                        ends[number] = await writer.write(f"{prefix}-{number}")
                        ms[number] = 1000 * (time.monotonic() - due)

            for number in range(count):
                due = began + number / rate
                # Even a sleep of no time takes a turn of the loop, and a busy loop has too few.
                if (early := due - time.monotonic()) > 0:
                    await asyncio.sleep(early)
                group.create_task(write(number, due))
                if number == first and meanwhile is not None:
                    group.create_task(asyncio.to_thread(meanwhile))
        return began_at

    # Or a full collection would walk all that was imported, and the writes would go out in a burst.
    gc.freeze()
    try:
        due_at = asyncio.run(send_all()) + np.arange(count) / rate
    finally:
        gc.unfreeze()
    kept = first + np.flatnonzero(ends[first:] != "dropped")
    dropped, ended = count - first - len(kept), Counter(ends.tolist())
    return Samples(due_at[kept], ms[kept], ends[kept], dropped, prefix, ended, lag[kept])


def _room_for_connections() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_UNDER_WAY + _SPARE_FILES
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if 0 <= soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return max(allowed - _SPARE_FILES, 1)


@dataclass(frozen=True, slots=True)
class _Writer:
    http: HttpClient
    route: LoadRoute
    table: TargetTable

    async def write(self, name: str) -> str:
        """Make one write, and return how it ended: ok, refused, unknown or failed."""
        table = self.table
        args = {"target": table.target, "data": {**table.filler, table.field: name}}
        if not self.route.gated:
            return "ok" if (await self._ask(self.route.url, args)).status else "failed"
        offer = await self._speak("propose", {"verb": CREATE, "args": args})
        if offer.proposal is None:
            return "refused" if offer.refusal else "failed"
        status = await self._speak("commit", {"proposal": offer.proposal, "idempotency_key": name})
        deadline = time.monotonic() + _TIMEOUT
        while status.state in ("executing", "approved") and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            status = await self._ask(f"{self.route.url}{PREFIX}/status/{quote(offer.proposal, '')}")
        if status.refusal:
            return "refused"
        if status.state in ("executing", "suspended"):
            return "unknown"
        return "ok" if status.state == "executed" else "failed"

    async def _speak(self, verb: str, body: Json) -> Answer:
        client = self.table.client
        message = envelope(verb.upper(), client.grant, client.workspace, body)
        return await self._ask(f"{self.route.url}{PREFIX}/{verb}", message)

    async def _ask(self, url: str, content: Json = None) -> Answer:
        """Send one request. Anything but a success counts as no reply."""
        body = None if content is None else dumps(content)
        with suppress(GatebenchError, TimeoutError):
            async with asyncio.timeout(_TIMEOUT):
                got = await self.http.send(url, body, bearing(self.route.bearer))
            if got.is_success:
                # Answer.of also walks the content, which would make the driver fall behind sooner.
                with suppress(ValueError, RecursionError):
                    return Answer(got.status, json.loads(got.body))
                return Answer(got.status)
        return Answer(0)


class Measured(TypedDict):
    writes: int
    failed: int
    dropped_iterations: int
    # Writes that succeeded, for each second.
    throughput: float
    # None where the write at that rank failed or was dropped, and so never got its answer.
    latency_ms: dict[str, float | None]
    # How late the driver sent the writes. The latency includes it.
    driver_lag_ms: dict[str, float | None]


def waits(runs: Sequence[Samples]) -> Floats:
    """Sort the latencies, failed writes included, or an overloaded server would look fast."""
    parts = [np.where(run.ends == "ok", run.ms, np.inf) for run in runs]
    return np.sort(np.concatenate([*parts, np.full(sum(run.dropped for run in runs), np.inf)]))


def percentile(ordered: Floats, rank: float) -> float | None:
    """Return a percentile by nearest rank, so that it is a time that a write really took."""
    if not len(ordered):
        return None
    value = float(ordered[max(math.ceil(round(len(ordered) * rank / 100, 9)), 1) - 1])
    return round(value, 3) if math.isfinite(value) else None


def measured(runs: Sequence[Samples], seconds: float) -> Measured:
    ordered = waits(runs)
    succeeded, writes = int(np.isfinite(ordered).sum()), sum(len(run.ms) for run in runs)
    spans = [
        max(seconds, (run.started + run.ms / 1000).max() - run.started.min())
        if len(run.ms)
        else seconds
        for run in runs
    ]
    lag = np.sort(np.concatenate([run.lag_ms for run in runs]))
    return Measured(
        writes=writes,
        failed=writes - succeeded,
        dropped_iterations=sum(run.dropped for run in runs),
        throughput=round(succeeded / float(sum(spans)), 2),
        latency_ms={name: percentile(ordered, rank) for name, rank in PERCENTILES.items()},
        driver_lag_ms={name: percentile(lag, PERCENTILES[name]) for name in ("p50", "p99")},
    )


def overhead(direct: Sequence[Samples], gated: Sequence[Samples]) -> dict[str, Estimate | None]:
    """Estimate the gate's cost over pairs of runs, since a run's writes are not independent."""
    found: dict[str, Estimate | None] = {}
    for name in ("p50", "p99"):
        pairs = [
            [percentile(waits([run]), PERCENTILES[name]) for run in pair]
            for pair in zip(direct, gated, strict=True)
        ]
        times = np.array(pairs, float)
        found[name] = (
            None if np.isnan(times).any() else mean_of(times[:, 1] - times[:, 0], "repeat")
        )
    return found
