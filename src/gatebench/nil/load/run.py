"""A load run: each rate, repeated, direct and gated in turn."""

import os
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypedDict

import psutil

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.base.masking.redaction import redact
from gatebench.nil.load.driver import (
    DRIVER,
    LoadRoute,
    Measured,
    Samples,
    drive,
    measured,
    overhead,
    waits,
)
from gatebench.nil.load.stack import IMPATIENT, BreakerRun, OwnStack
from gatebench.nil.table import TargetTable
from gatebench.results.analysis.clusters import Floats
from gatebench.results.analysis.estimates import Estimate

FORMAT = 1
MAX_RATE, MAX_SECONDS = 10_000, 3600
_USUAL_LAG_MS = 10


class AtRate(TypedDict):
    rate: int
    direct: Measured | None
    gated: Measured
    overhead_ms: dict[str, Estimate | None]


class Load(TypedDict):
    format: int
    server: str
    machine: dict[str, Json]
    warmup_seconds: float
    seconds: float
    repeats: int
    stall_seconds: float
    rates: list[AtRate]
    breaker: BreakerRun | None
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class LoadPlan:
    rates: Sequence[int]
    warmup: float
    seconds: float
    repeats: int
    stall: float
    breaker: bool

    def __post_init__(self) -> None:
        if not all(1 <= rate <= MAX_RATE for rate in self.rates):
            raise GatebenchError(f"--rates takes whole numbers from 1 to {MAX_RATE:,}.")
        if not (1 <= self.seconds <= MAX_SECONDS and 0 <= self.warmup <= MAX_SECONDS):
            raise GatebenchError(
                f"--seconds must be from 1, and --warmup from 0, to {MAX_SECONDS}."
            )
        if not 0 <= self.stall < self.seconds:
            raise GatebenchError("--stall must be from 0 to less than --seconds.")


# By rate and by `direct` or `gated`: every wait, in order.
Waits = dict[tuple[int, str], Floats]


def load_own(plan: LoadPlan, say: Callable[[str], None]) -> tuple[Load, Waits]:
    with ExitStack() as exits:
        stack = OwnStack(exits)

        def stall() -> None:
            time.sleep((plan.seconds - plan.stall) / 2)
            stack.stall(plan.stall)

        routes = {"direct": stack.direct, "gated": stack.gated}
        found, all_waits = load_given(plan, stack.table, routes, say, stall if plan.stall else None)
        found["server"] = "Gatebench's own gate and backend, a process each"
    if plan.breaker:
        say("the breaker, under a backend that hangs")
        with ExitStack() as exits:
            found["breaker"] = OwnStack(exits, IMPATIENT).breaker_run(min(plan.rates))
    return found, all_waits


def load_given(
    plan: LoadPlan,
    table: TargetTable,
    routes: dict[str, LoadRoute],
    say: Callable[[str], None],
    stall: Callable[[], None] | None = None,
) -> tuple[Load, Waits]:
    machine, rates, all_waits = _machine(), [], Waits()
    for rate in plan.rates:
        runs: dict[str, list[Samples]] = {name: [] for name in routes}
        for repeat in range(plan.repeats):
            # Turn about, so that neither always follows the other.
            for name in list(routes)[:: -1 if repeat % 2 else 1]:
                say(f"{rate} a second, {name}, {repeat + 1} of {plan.repeats}")
                run = partial(drive, routes[name], table, rate, plan.warmup, plan.seconds)
                runs[name].append(run(stall if name == "gated" else None))
        all_waits |= {(rate, name): waits(each) for name, each in runs.items()}
        direct = runs.get("direct")
        rates.append(
            AtRate(
                rate=rate,
                direct=measured(direct, plan.seconds) if direct else None,
                gated=measured(runs["gated"], plan.seconds),
                overhead_ms=overhead(direct, runs["gated"]) if direct else {},
            )
        )
    found = Load(
        format=FORMAT,
        server=redact(table.client.url),
        machine=machine,
        warmup_seconds=plan.warmup,
        seconds=plan.seconds,
        repeats=plan.repeats,
        stall_seconds=plan.stall,
        rates=rates,
        breaker=None,
        warnings=list(_warnings(plan, rates)),
    )
    return found, all_waits


def _warnings(plan: LoadPlan, rates: Sequence[AtRate]) -> Iterator[str]:
    if few := [str(at["rate"]) for at in rates if at["gated"]["writes"] < 1000]:
        yield f"At {', '.join(few)} a second there are under 1,000 writes, so p99.9 is the slowest."
    for at in rates:
        for name, each in (("direct", at["direct"]), ("gated", at["gated"])):
            if each and (each["failed"] or each["dropped_iterations"]):
                yield (
                    f"At {at['rate']} a second, {name}, {each['failed']:,} writes failed and "
                    f"{each['dropped_iterations']:,} were dropped. They count as slowest of all."
                )
            if each and _is_the_drivers(each):
                yield (
                    f"At {at['rate']} a second, {name}, the driver was the bottleneck: it sent "
                    f"writes {each['driver_lag_ms']['p99']:,.0f} ms late at p99, and that is in "
                    "the latency. Lower the rate, or give it a core of its own."
                )
    if plan.repeats == 1 and rates[0]["direct"]:
        yield "With one repeat, the overhead has no interval."


def _is_the_drivers(found: Measured) -> bool:
    """Tell whether the driver's lag is much of the p99, and beyond a timer's usual lateness."""
    lag, p99 = found["driver_lag_ms"]["p99"] or 0, found["latency_ms"]["p99"]
    return lag > max(_USUAL_LAG_MS, (p99 or 0) / 4)


def _machine() -> dict[str, Json]:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(x.partition(":")[2].strip() for x in lines if x.startswith("model name"))
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return {
        "platform": platform.platform(),
        "processor": processor,
        "cores": usable,
        "memory_gib": round(psutil.virtual_memory().total / 2**30, 1),
        "python": platform.python_version(),
        "driver": DRIVER,
        # Format 1 has this member.
        "k6": None,
    }
