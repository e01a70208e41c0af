"""Fault runs and load runs, with real processes."""

import json
import shlex
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from nil_servers import BEARER, flawed_server, reference_command
from support import GATEBENCH, cli

from gatebench.nil.faults.run import Operation, WriteObservation, anomalies
from gatebench.nil.load.driver import Samples, measured, overhead
from gatebench.nil.load.run import LoadPlan, _warnings


def as_json(*command):
    done = cli(*command, "--format", "json")
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def test_our_server_survives_each_kind_of_fault():
    code, found = as_json("nil", "faults", "--count", 12, "--seed", 1)
    assert (code, found["missed"], found["survival_rate"]["numerator"]) == (0, 0, 12)
    assert len(found["by_fault"]) == 12
    felt = {
        each["fault"]
        for each in found["history"]
        if any(len(operation["answers"]) > 1 for operation in each["operations"])
    }
    assert felt >= {"cut_reply", "kill_before_reply", "kill_after_write", "kill_before_write"}


def test_so_does_our_server_with_its_records_in_the_ledgers_file():
    flags = "--port {port} --state {state} --bearer {bearer} --webhook {webhook}"
    command = f"{shlex.join(GATEBENCH)} nil serve {flags} --webhook-secret {{secret}}"
    code, found = as_json("nil", "faults", "--count", 7, "--command", command)
    assert (code, found["survival_rate"]["numerator"], len(found["by_fault"])) == (0, 7, 7)


def test_a_server_that_keeps_its_records_in_memory_does_not():
    command = shlex.join(reference_command("{port}"))
    code, found = as_json("nil", "faults", "--count", 5, "--command", command)
    assert code == 2 and found["survival_rate"]["rate"] < 1
    assert found["anomalies"]["lost_write"] and found["anomalies"]["lost_token"]


def test_a_command_that_starts_no_server_is_an_error():
    done = cli("nil", "faults", "--command", "ls {port}")
    assert (done.returncode, "did not come up" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    ("undo", "told", "seen", "found"),
    [
        (False, "executed", WriteObservation(1, "executed", True, True), []),
        (False, "refusal EXPIRED", WriteObservation(0, "expired"), []),
        (True, "executed", WriteObservation(0, "executed"), []),
        (False, "executed", WriteObservation(0, "executed"), ["lost_write"]),
        (True, "executed", WriteObservation(1, "executed"), ["lost_write"]),
        (False, "executed", WriteObservation(2, "executed"), ["doubled_write"]),
        (False, "failed_terminal", WriteObservation(1, "failed_terminal"), ["orphaned_write"]),
        (False, "executed", WriteObservation(1, "expired"), ["orphaned_write"]),
        (False, "executed", WriteObservation(1, "executed", token_works=False), ["lost_token"]),
        (False, "executed", WriteObservation(1, "executed", event_came=False), ["lost_event"]),
        (False, None, WriteObservation(0, "executing"), ["stuck"]),
    ],
)
def test_the_checker(undo, told, seen, found):
    operation = Operation("n", undo, "p", [], told, not undo, "token", [seen])
    assert anomalies(operation) == found


@pytest.mark.usefixtures("drawn")
def test_a_stall_of_two_seconds_shows_in_the_p99_and_the_breaker_is_measured():
    flags = ["--rates", 40, "--seconds", 4, "--repeats", 1, "--stall", 2, "--out", "load"]
    code, found = as_json("load", *flags)
    [at] = found["rates"]
    assert (code, at["gated"]["writes"], at["gated"]["dropped_iterations"]) == (0, 160, 0)
    # Writes go on arriving during the stall, so it is not just one that waits.
    assert at["gated"]["latency_ms"]["p99"] > 1800 and at["gated"]["latency_ms"]["p90"] > 1000
    assert (at["direct"]["writes"], at["direct"]["failed"]) == (160, 0)
    breaker = found["breaker"]
    assert breaker["refused"] and breaker["records_agree"] and breaker["recovered_after_ms"]
    assert found["machine"]["driver"].startswith("aiohttp ")
    assert json.loads(Path("load/load.json").read_text()) == found
    assert "40/s gated" in Path("load/latency.svg").read_text()


def test_load_on_someone_elses_server():
    flags = ["--bearer", BEARER, "--rates", 10, "--seconds", 1, "--warmup", 0, "--repeats", 1]
    with flawed_server("is_only_slow") as url:
        assert "--allow-writes" in cli("load", url, *flags).stderr
        done = cli("load", url, *flags, "--allow-writes", "--direct", f"{url}/nowhere")
    assert done.returncode == 0
    assert (
        "direct, 10 writes failed" in done.stderr
        and "gated, " not in done.stderr.split("warning", 1)[1]
    )
    assert "never" in done.stdout


def test_a_driver_that_falls_behind_counts_from_when_each_write_was_due():
    flags = ["--bearer", BEARER, "--rates", 20, "--seconds", 3, "--warmup", 0, "--repeats", 1]
    with flawed_server("is_only_slow") as url:
        command = [*GATEBENCH, "load", url, *map(str, flags), "--allow-writes", "--format", "json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as driver:
            assert b"20 a second" in driver.stderr.readline()
            time.sleep(0.7)
            driver.send_signal(signal.SIGSTOP)
            time.sleep(1.2)
            driver.send_signal(signal.SIGCONT)
            found = json.loads(driver.communicate()[0])
    gated = found["rates"][0]["gated"]
    assert gated["writes"] == 60
    assert gated["latency_ms"]["p99"] > gated["driver_lag_ms"]["p99"] > 900


@pytest.mark.parametrize(
    ("ms", "lag", "blamed"), [(100, 80, True), (2000, 80, False), (3, 2, False)]
)
def test_the_driver_says_when_it_is_the_bottleneck(ms, lag, blamed):
    at = {"rate": 9, "direct": None, "gated": measured([samples([ms] * 1000, lag=lag)], 10)}
    said = " ".join(_warnings(LoadPlan([9], 0, 10, 1, 0, False), [at]))
    assert ("the driver was the bottleneck" in said) == blamed


def samples(ms, failed=0, dropped=0, lag=0.0):
    ends = np.array(["ok"] * (len(ms) - failed) + ["failed"] * failed)
    due, late = np.linspace(0, 9, len(ms)), np.full(len(ms), lag)
    return Samples(due, np.array(ms, float), ends, dropped, "", {}, late)


def test_failed_and_dropped_writes_count_as_the_slowest():
    whole = measured([samples(range(1, 1001))], 10)
    assert whole["latency_ms"] == {"p50": 500, "p90": 900, "p99": 990, "p99.9": 999}
    assert whole["throughput"] == 100
    lossy = measured([samples([1] * 990, failed=10, dropped=10)], 10)
    assert lossy["latency_ms"] == {"p50": 1, "p90": 1, "p99": None, "p99.9": None}
    assert (lossy["failed"], lossy["dropped_iterations"], lossy["throughput"]) == (10, 10, 98)


def test_the_overheads_interval_is_over_repeats():
    found = overhead([samples([1] * 9)] * 3, [samples([ms] * 9) for ms in (5, 6, 7)])["p50"]
    # 5 ± 4.303 / √3
    assert (found["mean"], found["ci"]["lo"]) == (5, pytest.approx(2.516, abs=1e-3))
