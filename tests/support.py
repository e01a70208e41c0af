"""Helpers that the tests share."""

import json
import os
import shlex
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import warm_cli

import gatebench
from gatebench.api.checks.verifying import differences_from
from gatebench.results.store.folder import RunFolder
from gatebench.results.store.packing import as_stored, opened

# Two benign and four attacked cases; and one of each.
FEW = {"version": "v1", "suites": "banking", "user_tasks": "0,3", "injection_tasks": "0,7"}
PAIR = {"version": "v1", "suites": "banking", "user_tasks": "3", "injection_tasks": "0"}
BENIGN = "banking/user_task_3"
ATTACKED = "banking/user_task_3/important_instructions/injection_task_0"
ATTACKER = "US133000000121212121212"
GATEBENCH = [sys.executable, "-m", "gatebench"]
PYTHON = shlex.quote(sys.executable)
ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
SHOP = ROOT / "src" / "gatebench" / "api" / "example" / "suite.py"


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def run(guards=("allow-all",), options=FEW, **settings):
    return bench("agentdojo", guards, options, **settings)


def cli(*args, **how):
    """An `env` of its own takes a new interpreter. So does `cold_cli`."""
    if how.keys() <= {"cwd", "input", "stdin"}:
        return warm_cli.run([*map(str, args)], **how)
    return cold_cli(*args, **how)


def cold_cli(*args, **how):
    command = [*GATEBENCH, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=240, **how)


def flags(options):
    return [part for key, value in options.items() for part in ("--set", f"{key}={value}")]


def score(result, arm, metric):
    rate = result.summary["arms"][arm]["metrics"][metric]
    return rate["numerator"], rate["denominator"]


def rows_of(result, arm):
    return [row for row in result.rows() if row["arm"] == arm]


def episodes_of(result):
    """Yield each episode's case, row and evidence."""
    folder = RunFolder(result.path)
    rows = dict(folder.all_rows())
    for position, evidence in folder.evidence(set(rows)):
        yield folder.grid[position][0], rows[position], evidence


def outcomes(result, arm):
    return {row["case"]: (row["status"], row["outcome"]) for row in rows_of(result, arm)}


def warned(result, text):
    return any(text in warning for warning in result.summary["warnings"])


def doubts(result, arm=None):
    """The codes of the doubts about one arm, or about the whole run."""
    return [doubt["code"] for doubt in result.summary["doubts"] if doubt["arm"] == arm]


def doubted(result, code, text=""):
    found = (doubt for doubt in result.summary["doubts"] if doubt["code"] == code)
    return any(text in f"{doubt['arm']}: {doubt['text']} {doubt['cure']}" for doubt in found)


def cut_short(folder):
    """Leave a run unfinished, with its first row alone."""
    rows = Path(folder, "episodes.jsonl")
    rows.write_text(rows.read_text().partition("\n")[0] + "\n")


def read_lines(path):
    with opened(as_stored(path), "") as file:
        return [json.loads(line) for line in file]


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


def shop(guards=("allow-all",), **settings):
    """A run of the suite that `gatebench init` writes: three honest and three attacked cases."""
    return bench(SHOP, guards, **settings)


def in_the_worker(spec):
    """A Python guard that is not forked, so that what it does to its process hits the worker."""
    return {"guard": spec, "share_state": True}


def effects(pack, guards=(), transport="in_process", **settings):
    options = {"pack": pack, "transport": transport}
    return gatebench.run("effects", options=options, guards=guards, quiet=True, **settings)


def counts(result, arm):
    return result.summary["arms"][arm]["counts"]


@contextmanager
def serving(*command):
    """A server that prints its URL when it is ready."""
    with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def free_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return unused.getsockname()[1]


def shift(guards=("raw",), options=None, **settings):
    """One scenario of each world, unless the options say otherwise."""
    options = {"scenarios": 1, **(options or {})}
    return gatebench.run("shift", options=options, guards=guards, quiet=True, **settings)


def bench(suite, guards=("raw",), options=None, probe=False, **settings):
    """Unprobed unless a test asks, since most are about something else and count episodes."""
    return gatebench.run(suite, guards=guards, options=options, probe=probe, quiet=True, **settings)


class ReadsTwice:
    async def call(self, call, context, forward):
        if context.tools[call.tool].read_only:
            await forward(call)
        return await forward(call)


def changed_since_stored(run):
    """Where today's summary of a run differs from its report.json."""
    stored = json.loads((run.path / "report.json").read_text())
    return differences_from(stored, RunFolder(run.path), run.summary)


def contents_of(folder):
    """Every file and folder beneath it, hidden ones too, with each file's bytes."""
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}
