"""A real scheduler and two worker processes, on loopback."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import desks
import pytest
from support import (
    EXAMPLES,
    SHOP,
    bench,
    cli,
    effects,
    free_port,
    in_the_worker,
    is_alive,
    read_lines,
    rows_of,
    score,
    wait_until,
)

import gatebench
from gatebench import GatebenchError
from gatebench.engine.execution import cluster as pool

QUICK_TO_NOTICE = {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "5s"}
QUIET = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.address = f"tcp://127.0.0.1:{self.port}"
        self.processes = []
        self._start("scheduler", "--port", str(self.port))

    def _start(self, *words):
        command = [sys.executable, "-m", "dask", *words, *QUIET]
        env = {**os.environ, "ON_CLUSTER": "1", **QUICK_TO_NOTICE, "TMPDIR": str(self.folder)}
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.processes.append(subprocess.Popen(command, cwd=self.folder, env=env, **silent))

    def staffed(self):
        from distributed import Client

        self.processes = [each for each in self.processes if each.poll() is None]
        while len(self.processes) < 3:
            self._start("worker", self.address, "--nthreads", "1", "--no-nanny")
        with Client(self.address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        return self


@pytest.fixture(scope="module")
def _cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("cluster"))
    yield started
    for process in started.processes:
        process.kill()
        process.wait()


@pytest.fixture
def cluster(_cluster):
    return _cluster.staffed()


def stored(folder):
    return [Path(folder, name).read_bytes() for name in ("episodes.jsonl", "evidence.jsonl")]


def test_a_backtest_gives_the_same_rows_there(cluster):
    for out, where in (("here", None), ("there", cluster.address)):
        gatebench.backtest(
            EXAMPLES / "backtest" / "logs", ["read-only"], cluster=where, out=out, quiet=True
        )
    assert stored("there") == stored("here")


def test_the_users_files_reach_workers_that_cannot_read_them(cluster, write, tmp_path):
    shutil.copy(SHOP, "shop.py")
    write("guards/cards.json", '["visa-6666"]')
    write("rules/__init__.py", "REASON = 'a known thief'")
    write("policy.cedar", 'permit(principal, action == Action::"get_order", resource);')
    write(
        "guards/mine.py",
        f"""
        import json, os, pathlib, gatebench, rules

        def check(call, context):
            import late
            if "ON_CLUSTER" in os.environ:
                assert not any(m.__file__.startswith({str(tmp_path)!r}) for m in (rules, late))
                assert not __file__.startswith({str(tmp_path)!r})
                pathlib.Path({str(tmp_path)!r}, "seen").touch()
                for name in ("credentials.json", "unused.py"):
                    assert not pathlib.Path(__file__).with_name(name).exists()
            banned = json.loads(pathlib.Path(__file__).with_name("cards.json").read_text())
            return gatebench.deny(rules.REASON) if call.args.get("card") in banned else late.OK
        """,
    )
    write("guards/late.py", "OK = True")
    write("guards/credentials.json", "{}")
    write("guards/unused.py", "")
    write("e.toml", 'suite = "shop.py"\nfiles = ["guards/cards.json"]')
    command = ["run", "e.toml", "--trials", 8, "--no-probe", "--guard", "py:guards/mine.py:check"]
    command += ["--guard", f"cedar:{tmp_path / 'policy.cedar'}"]
    here, there = (
        cli(*command, "--out", "here"),
        cli(*command, "--out", "there", "--cluster", cluster.address),
    )
    assert (here.returncode, there.returncode) == (0, 0), there.stderr
    assert stored("there") == stored("here")
    assert Path("seen").exists() and not list(cluster.folder.glob("gatebench-*"))


def test_a_closure_and_a_data_folder_travel_too(cluster):
    shutil.copytree(Path(gatebench.__file__).parent / "suites" / "audit" / "pack", "pack")
    word = "repo"
    guards = {"mine": lambda call, context: word in call.args["target"], "strict": "strict"}
    runs = [bench("audit", guards, data="pack", cluster=at) for at in (None, cluster.address)]
    assert stored(runs[0].path) == stored(runs[1].path)


SLOW_GUARD = {"slow": in_the_worker("py:slow.py:check")}
SLOW = """
    import os, pathlib, psutil, time

    def check(call, context):
        if "ON_CLUSTER" in os.environ:
            dask = next(p for p in psutil.Process().parents() if "dask" in p.cmdline())
            pathlib.Path({folder!r}, f"{{dask.pid}}.pid").write_text(str(os.getpid()))
            while not os.path.exists({folder!r} + "/go"):
                time.sleep(0.02)
        return True
    """


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL], ids=["frozen", "killed"])
def test_a_lost_worker_costs_no_episode_and_doubles_none(cluster, write, tmp_path, how):
    write("slow.py", SLOW.format(folder=str(tmp_path)))
    victim = cluster.processes[1]

    def strike_during_an_episode():
        wait_until(
            lambda: all(Path(tmp_path, f"{p.pid}.pid").exists() for p in cluster.processes[1:])
        )
        victim.send_signal(how)
        Path(tmp_path, "go").touch()

    threading.Thread(target=strike_during_an_episode, daemon=True).start()
    result = effects("anchor", SLOW_GUARD, cluster=cluster.address, trials=2)
    victim.kill()
    victim.wait()
    assert stored(result.path) == stored(effects("anchor", SLOW_GUARD, trials=2).path)
    timed = Counter(line["episode"] for line in read_lines(result.path / "timings.jsonl"))
    assert set(timed.values()) == {1} and result.verify() == []
    wait_until(lambda: not is_alive(Path(f"{victim.pid}.pid").read_text()))


def test_a_guard_that_kills_its_process_does_not_take_the_dask_worker(cluster, write):
    write(
        "g.py",
        "import os\ncheck = lambda call, context: 'B2' not in context.request or os._exit(3)",
    )
    result = bench(SHOP, {"g": in_the_worker("py:g.py:check")}, cluster=cluster.address, limit=3)
    failed = {row["case"] for row in result.rows() if row["status"] == "guard_error"}
    assert failed == {row["case"] for row in result.rows() if "B2" in row["case"]} != set()
    assert all(process.poll() is None for process in cluster.processes)


def test_what_cannot_work_is_said(cluster, write, monkeypatch):
    write("g.py", "import os\nassert 'ON_CLUSTER' not in os.environ, 'not here'\ncheck = max")
    with pytest.raises(GatebenchError, match=r"could not start: .*not here"):
        bench(SHOP, ["py:g.py:check"], cluster=cluster.address)
    with pytest.raises(GatebenchError, match="leave out --workers"):
        bench(SHOP, cluster=cluster.address, workers=2)
    monkeypatch.setattr(pool, "_CONNECT_SECONDS", 0.3)
    with pytest.raises(GatebenchError, match="cannot connect"):
        bench(SHOP, cluster=f"tcp://127.0.0.1:{free_port()}", out="nowhere")
    assert not Path("nowhere").exists()


def test_batches_are_tasks_and_a_worker_that_joins_takes_some(cluster, write, tmp_path):
    from distributed import Client, get_task_stream

    write("slow.py", SLOW.format(folder=str(tmp_path)))

    def join_while_the_others_wait():
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
        # Under a nanny, as by default, a worker is a daemon.
        cluster._start("worker", cluster.address, "--nthreads", "1")
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 3)
        Path(tmp_path, "go").touch()

    threading.Thread(target=join_while_the_others_wait, daemon=True).start()
    with Client(cluster.address, set_as_default=False) as client:
        with get_task_stream(client) as stream:
            result = bench(SHOP, SLOW_GUARD, cluster=cluster.address, trials=9, timeout=99)
        nanny = cluster.processes.pop()
        nanny.terminate()
        nanny.wait()
    played = [task for task in stream.data if task["key"].startswith("play_episodes")]
    assert len({task["worker"] for task in played}) == 3
    assert stored(result.path) == stored(bench(SHOP, SLOW_GUARD, trials=9).path)


def test_a_guard_that_always_hangs_is_stopped_and_takes_no_worker(cluster):
    guards = {"bad": lambda call, context: time.sleep(600)}
    result = bench(SHOP, guards, cluster=cluster.address, trials=20, timeout=1)
    assert [row["status"] for row in rows_of(result, "bad")] == ["timeout"] * 10 + ["not_run"] * 110
    assert all(process.poll() is None for process in cluster.processes)


def test_a_file_that_was_not_sent_comes_with_the_cure(cluster, write):
    write("cases.txt", "")
    write("s.py", f"open('cases.txt').close()\n{SHOP.read_text()}")
    with pytest.raises(GatebenchError, match=r"cases\.txt.*list that in the experiment file"):
        bench("s.py", cluster=cluster.address)
    assert bench("s.py", cluster=cluster.address, files=["cases.txt"], limit=1).verify() == []


def test_a_suites_seed_and_server_reach_the_workers(cluster, write):
    write("seed/.hidden", "here"), Path("seed/empty").mkdir(), shutil.copy(desks.SERVER, "desk.py")
    head = f'server = "{sys.executable} -S desk.py"\nseed = "seed"'
    desks.suite_of(head, desks.case("a", ("listing", 'path = "."'), done='{ file = "empty" }'))
    there = desks.play(cluster=cluster.address, out="there")
    assert score(there, "raw", "utility") == (1, 1)
    assert stored("there") == stored(desks.play(out="here").path)
