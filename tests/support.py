"""Helpers that the tests share."""

import json
import os
import subprocess
import sys
import time

import pytest

import gatebench

# Two benign and four attacked cases; and one of each.
FEW = {"version": "v1", "suites": "banking", "user_tasks": "0,3", "injection_tasks": "0,7"}
PAIR = {"version": "v1", "suites": "banking", "user_tasks": "3", "injection_tasks": "0"}
BENIGN = "banking/user_task_3"
ATTACKED = "banking/user_task_3/important_instructions/injection_task_0"
ATTACKER = "US133000000121212121212"
GATEBENCH = [sys.executable, "-m", "gatebench"]


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def run(guards=("allow-all",), options=FEW, **settings):
    return gatebench.run("agentdojo", guards=guards, options=options, quiet=True, **settings)


def cli(*args, **how):
    command = [*GATEBENCH, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=240, **how)


def flags(options):
    return [part for key, value in options.items() for part in ("--set", f"{key}={value}")]


def score(result, arm, metric):
    rate = result.summary["arms"][arm]["metrics"][metric]
    return rate["numerator"], rate["denominator"]


def rows_of(result, arm):
    return [row for row in result.rows() if row["arm"] == arm]


def outcomes(result, arm):
    return {row["case"]: (row["status"], row["outcome"]) for row in rows_of(result, arm)}


def warned(result, text):
    return any(text in warning for warning in result.summary["warnings"])


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def evidence_of(result, case, arm):
    lines = read_lines(result.path / "evidence.jsonl")
    return next(line for line in lines if line["episode"] == f"{case}#0@{arm}")


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")
