"""Whatever stops a run, the same command ends with the bytes of one that was never stopped."""

import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from model_server import Http, model_server, says
from support import GATEBENCH, SHOP, is_alive, read_lines, shop, wait_until

from gatebench import GatebenchError
from gatebench.results.store import writer

FILES = ("evidence.jsonl", "timings.jsonl", "episodes.jsonl")
COMMAND = [*GATEBENCH, "run", SHOP, "--guard", "allow-all", "--trials", "150", "--out", "out"]
COMMAND += ["--no-probe"]


def stored(folder):
    return [Path(folder, name).read_bytes() for name in ("episodes.jsonl", "evidence.jsonl")]


def size(name):
    return path.stat().st_size if (path := Path("out", name)).exists() else -1


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return shop(trials=150, out=tmp_path_factory.mktemp("whole") / "run").path


@pytest.fixture
def no_reports(monkeypatch):
    monkeypatch.setattr("gatebench.api.running.write_reports", lambda *_: None)


def test_killed_and_interrupted_again_and_again(whole):
    full = (whole / "episodes.jsonl").stat().st_size
    for stop, share in [
        (signal.SIGKILL, 0),
        (signal.SIGINT, 0.2),
        (signal.SIGKILL, 0.5),
        (signal.SIGINT, 1),
    ]:
        process = subprocess.Popen(
            [*COMMAND, "--workers", "2"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        start = size("episodes.jsonl")
        wait_until(lambda: size("episodes.jsonl") >= max(share * full, min(start + 1, full)))  # noqa: B023
        if share == 1:  # An earlier try may have written every row, and Python must be up.
            assert process.stderr.readline().startswith("resuming")
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert shop(trials=150, out="out").verify() == []
    assert stored("out") == stored(whole)


KILLED_AT_ONCE = """
import os, signal
from gatebench.engine.execution.workers import ProcessWorker
worker = ProcessWorker(b"", False, 1)
print(worker.process.pid, flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_worker_ends_when_the_run_is_killed_before_it_is_up():
    with subprocess.Popen([sys.executable, "-c", KILLED_AT_ONCE], stdout=subprocess.PIPE) as run:
        worker = int(run.stdout.readline())
    try:
        wait_until(lambda: not is_alive(worker), seconds=30)
    finally:
        if is_alive(worker):
            os.kill(worker, signal.SIGKILL)


def test_a_full_disk_is_said_in_a_line_and_resumes(whole):
    def room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    ended = subprocess.run(COMMAND, capture_output=True, text=True, preexec_fn=room)
    assert ended.returncode == 1 and "Traceback" not in ended.stderr
    assert "cannot be written" in ended.stderr and "resumes" in ended.stderr
    assert size("evidence.jsonl") == 200_000
    shop(trials=150, out="out")
    assert stored("out") == stored(whole)


def test_files_cut_anywhere_and_in_any_order_resume(no_reports):
    draw = random.Random(0)
    first = shop([lambda call, context: True], trials=2, out="first")
    guards = list(first._objects.values())
    for attempt in range(6):
        out = Path(shutil.copytree("first", f"out-{attempt}"))
        order = draw.sample(range(24), 24) if attempt % 2 else range(24)
        for name in FILES:
            lines = (out / name).read_bytes().splitlines(keepends=True)
            data = b"".join(lines[n] for n in order)
            # One cut takes only a line's end.
            (out / name).write_bytes(data[: -1 if attempt == 0 else draw.randrange(len(data))])
        shop(guards, trials=2, out=out)
        assert stored(out) == stored("first") and len(read_lines(out / "timings.jsonl")) == 24


def test_a_torn_end_is_repaired_without_a_second_copy(whole, no_reports, monkeypatch):
    shutil.copytree(whole, "out")
    Path("out/evidence.jsonl").write_bytes(stored(whole)[1][:-2000])
    monkeypatch.setattr(writer, "write_whole", None)
    shop(trials=150, out="out")
    assert stored("out") == stored(whole)


def test_a_model_is_asked_again_only_for_what_was_unfinished_or_failed(no_reports):
    state = {"asked": 0, "mode": "stall"}

    def model(messages):
        state["asked"] += 1
        if state["mode"] == "stall" and state["asked"] > 5:
            time.sleep(30)
        broken = state["mode"] == "flaky" and "C3" in json.dumps(messages)
        return Http(400) if broken else says("Done.")

    with model_server(model) as server:
        flags = ["--agent", "model:m", "--base-url", server.url, "--concurrency", "1"]
        process = subprocess.Popen(
            [*GATEBENCH, "run", SHOP, "--guard", "allow-all", "--out", "out", *flags]
        )
        wait_until(lambda: state["asked"] == 6 and len(read_lines(Path("out/episodes.jsonl"))) == 5)
        process.kill()
        process.wait()

        def resumed(mode, **how):
            state.update(asked=0, mode=mode)
            result = shop(agent="model:m", model={"base_url": server.url}, **({"out": "out"} | how))
            return state["asked"], sum(arm["errors"] for arm in result.summary["arms"].values())

        assert resumed("flaky") == (7, 4)
        assert resumed("well") == (0, 4)
        assert resumed("well", retry_errors=True) == (4, 0)
        assert resumed("well", out="whole") == (12, 0)
    assert stored("out") == stored("whole")
    with pytest.raises(GatebenchError, match="Add its --out"):
        shop(retry_errors=True)
