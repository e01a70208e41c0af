"""With no `--workers`, a long run spreads over the cores, unless someone would notice."""

import functools
import itertools
import re
from concurrent.futures import wait

import pytest
from support import SHOP, bench

import gatebench
from gatebench.base.inputs.stateless import stateless_copies
from gatebench.base.transport import machine
from gatebench.engine.execution import executing, staffing, supervisor, worker_loop
from gatebench.engine.execution.workers import ProcessWorker
from gatebench.engine.plan import Plan

GUARD = "def check(call, context):\n    return call.tool != 'refund'\n"
BARRED, PATTERN, COUNT = set(), re.compile("nothing"), 0


def barring(call, context):
    is_barred = call.tool in BARRED or PATTERN.match(call.tool)
    return gatebench.deny("barred") if is_barred else True


@pytest.fixture
def hired(monkeypatch):
    """Any run counts as long, on two cores. Gives its worker processes, which count their jobs."""
    workers = []

    class Watched(ProcessWorker):
        def __init__(self, *args, **named):
            super().__init__(*args, **named)
            self.offered = 0
            workers.append(self)
            wait([self.ready], 60)

        def turn(self, jobs):
            self.offered += len(jobs)
            return super().turn(jobs)

    monkeypatch.setattr(executing, "ProcessWorker", Watched)
    monkeypatch.setattr(staffing, "usable_cores", lambda: 2)
    monkeypatch.setattr(supervisor, "LONG_SECONDS", 0)
    monkeypatch.setattr(supervisor, "_SAMPLE_SECONDS", 0)
    monkeypatch.setattr(worker_loop, "TURN_SECONDS", 0)
    return workers


def rows(guards, suite="effects", **settings):
    options = {"pack": "anchor"} if suite == "effects" else {}
    run = bench(suite, guards, options, trials=4, **settings)
    return (run.path / "episodes.jsonl").read_bytes()


@pytest.mark.parametrize("concurrency", [None, 3])
def test_processes_take_over_from_the_thread_and_the_rows_are_the_same(hired, concurrency):
    alone = rows(["readback"], workers=1)
    assert not hired
    assert rows(["readback"], concurrency=concurrency) == alone
    assert [bool(worker.offered) for worker in hired] == [True, True]


def test_a_guards_own_worker_stays_and_gets_company(hired, write):
    guard = [f"py:{write('guard.py', GUARD)}:check"]
    spread = rows(guard)
    assert [bool(worker.offered) for worker in hired] == [True, True]
    assert spread == rows(guard, workers=1)


def test_a_run_goes_on_without_a_worker_that_cannot_start(hired, monkeypatch):
    alone = rows(["readback"], workers=1)
    monkeypatch.setattr(executing, "pack", lambda _: b"no pickle")
    assert rows(["readback"]) == alone
    assert [worker.offered for worker in hired] == [0, 0]


def test_a_function_that_counts_its_calls_sees_them_all(hired):
    calls = []
    run = bench(str(SHOP), {"g": lambda call, context: not calls.append(call)}, {})
    assert not hired
    assert len(calls) == sum(row["counts"]["calls"] for row in run.rows() if row["arm"] == "g")


def test_a_function_that_changes_nothing_is_copied_with_the_values_that_it_sees(hired, monkeypatch):
    monkeypatch.setitem(globals(), "BARRED", {"create_order", "update_order"})
    monkeypatch.setitem(globals(), "PATTERN", re.compile("create"))
    spread = rows({"g": barring})
    assert [bool(worker.offered) for worker in hired] == [True, True]
    assert spread == rows({"g": barring}, workers=1)
    assert b'"refused"' in spread


def counting_closure():
    count = 0

    def check(call, context):
        nonlocal count
        count += 1

    return check


def counting_global(call, context):
    global COUNT
    COUNT += 1


@pytest.mark.parametrize(
    "guard",
    [
        counting_closure(),
        counting_global,
        lambda call, context: counting_global(call, context),
        lambda call, context: BARRED.add(call.tool),
        lambda call, context: call.tool in BARRED or [BARRED.add(name) for name in call.args],
        lambda call, context, seen=[]: seen.append(call),
        lambda call, context, ticks=itertools.count(): next(ticks),  # noqa: B008
        lambda call, context: print(call),
        lambda call, context: machine.own_memory(),
        lambda call, context: barring.__globals__.clear(),
        functools.cache(barring),
        Exception,
    ],
)
def test_what_may_keep_state_is_not_copied(guard):
    assert stateless_copies({"good": barring})
    assert stateless_copies({"good": barring, "other": guard}) is None


def test_a_guard_that_shares_its_state_keeps_one_worker(hired, write):
    rows({"g": {"guard": f"py:{write('guard.py', GUARD)}:check", "share_state": True}})
    assert len(hired) == 1


def test_a_concurrency_of_one_or_little_memory_keeps_one_worker(hired, monkeypatch):
    rows(["readback"], concurrency=1)
    monkeypatch.setattr(staffing, "spare_memory", machine.own_memory)
    rows(["readback"])
    assert not hired


def test_a_short_run_starts_no_process(hired, monkeypatch):
    monkeypatch.setattr(supervisor, "LONG_SECONDS", 3600)
    rows(["readback"])
    assert not hired


@pytest.mark.parametrize(("limit", "is_tight"), [("max\n", False), ("1000\n", True)])
def test_a_containers_memory_limit_counts(monkeypatch, write, limit, is_tight):
    monkeypatch.setattr(machine, "_MEMORY_LIMITS", ["absent", write("memory.max", limit)])
    assert (machine.spare_memory() < 1000) == is_tight


def test_a_run_of_many_episodes_gets_its_workers_before_any_is_timed(hired, monkeypatch):
    monkeypatch.setattr(supervisor, "LONG_SECONDS", 2)
    monkeypatch.setattr(supervisor, "_SAMPLE_SECONDS", 3600)
    rows(["readback"])
    assert not hired
    monkeypatch.setattr(Plan, "expected_episodes", lambda _: 10_000)
    rows(["readback"])
    assert len(hired) == 2
