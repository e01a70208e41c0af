"""A fork of the warm process behaves as a new process would, and nothing outlives its owner."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from support import SHOP, cli, in_the_worker, is_alive, shop, wait_until

TELLS = """
    import json, os, pathlib, random, sys
    import numpy.random

    def check(call, context):
        print("said in", os.path.basename(os.getcwd()))
        os.umask(mask := os.umask(0))
        facts = {
            "parent": os.getppid(),
            "leads": os.getsid(0) == os.getpid(),
            "mark": os.environ["GATEBENCH_OWNER"],
            "variable": os.environ.get("A_SETTING"),
            "search": sys.path,
            "umask": mask,
            "typed": sys.stdin.read(),
            "draws": [random.random(), numpy.random.random()],
            "inherited": getattr(json, "left_by", os.getpid()) != os.getpid(),
        }
        json.left_by = os.getpid()
        pathlib.Path("facts.json").write_text(json.dumps(facts))
        return True
    """


@pytest.fixture
def facts_in(write, monkeypatch):
    def run_in(folder):
        monkeypatch.chdir(write(f"{folder}/g.py", TELLS).parent)
        shop({"g": in_the_worker("py:g.py:check")}, limit=1)
        return json.loads(Path("facts.json").read_text())

    return run_in


def test_a_second_run_forks_the_same_process_and_inherits_nothing(facts_in, monkeypatch, capfd):
    first = facts_in("first")
    monkeypatch.syspath_prepend("/nowhere")
    before = os.umask(0o027)
    try:
        second = facts_in("second")
    finally:
        os.umask(before)
    assert second["parent"] == first["parent"] != os.getpid()
    assert psutil.Process(second["parent"]).children() == []
    assert (second["leads"], second["inherited"], second["typed"]) == (True, False, "")
    assert (first["umask"], second["umask"]) == (before, 0o027)
    assert "/nowhere" in second["search"] and "/nowhere" not in first["search"]
    assert second["mark"] != first["mark"] and not {*first["draws"]} & {*second["draws"]}
    assert "said in second" in capfd.readouterr().err


def test_a_changed_environment_or_a_dead_warm_process_gets_a_new_one(facts_in, monkeypatch):
    first = facts_in("first")
    monkeypatch.setenv("A_SETTING", "on")
    second = facts_in("second")
    assert (first["variable"], second["variable"]) == (None, "on")
    assert second["parent"] != first["parent"]
    os.kill(second["parent"], signal.SIGKILL)
    wait_until(lambda: not is_alive(second["parent"]))
    assert facts_in("third")["parent"] != second["parent"]


def test_a_worker_exits_as_python_does(write):
    write(
        "g.py",
        """
        import atexit, os, pathlib
        log = open(f"{os.getpid()}.log", "w")

        def check(call, context):
            atexit.register(pathlib.Path("ended").touch)
            return log.write("not flushed ") > 0
        """,
    )
    write(
        "e.toml", f'suite = "{SHOP}"\n[arms]\ng = {{guard = "py:g.py:check", share_state = true}}'
    )
    ended = cli("run", "e.toml", "--no-probe", "--limit", 1)
    assert ended.returncode == 0, ended.stderr
    assert Path("ended").exists()
    assert any("not flushed" in log.read_text() for log in Path().glob("*.log"))


ESCAPES = """
    import os, pathlib, time

    def check(call, context):
        if not os.path.exists("pids"):
            if (child := os.fork()) == 0:
                os.setsid()
                time.sleep(120)
            pathlib.Path("new").write_text(f"{child} {os.getpid()} {os.getppid()}")
            os.rename("new", "pids")
            time.sleep(120 if os.path.exists("hang") else 0)
        return True
    """


def test_a_guards_fork_that_left_the_session_ends_with_the_run(write):
    write("g.py", ESCAPES)
    shop({"g": in_the_worker("py:g.py:check")}, limit=1)
    wait_until(lambda: not is_alive(Path("pids").read_text().split()[0]))


@pytest.mark.parametrize("is_killed", [False, True])
def test_nothing_outlives_the_program_that_called_run(write, is_killed):
    write("g.py", ESCAPES)
    if is_killed:
        write("hang", "")
    guards = {"g": in_the_worker("py:g.py:check")}
    program = f"import gatebench; gatebench.run('{SHOP}', guards={guards}, probe=False, limit=1)"
    with subprocess.Popen([sys.executable, "-c", program]) as caller:
        wait_until(Path("pids").exists)
        if is_killed:
            caller.kill()
    wait_until(lambda: not any(map(is_alive, Path("pids").read_text().split())))
