"""No folder or process outlives a run, and the clock stays out of its evidence."""

import os
import subprocess
import sys
import tempfile

import psutil
import pytest
from shells import coding

from gatebench.base.transport.loops import run_to_end
from gatebench.base.transport.scratch import mark_of, scratch_folder, sweep_abandoned
from gatebench.episodes.worlds.shell.limits import SandboxLimits
from gatebench.episodes.worlds.shell.seeding import fresh_sandbox

OWNER = """
import os, subprocess
from gatebench.base.transport.scratch import mark_of, scratch_folder

with scratch_folder() as folder:
    (folder / "locked" / "inner").mkdir(parents=True)
    (folder / "locked").chmod(0)
    env, out = {**os.environ, **mark_of(folder).environment()}, subprocess.DEVNULL
    child = subprocess.Popen(["sleep", "600"], env=env, stdout=out, start_new_session=True)
    print(child.pid, flush=True)
    os.kill(os.getpid(), 9)
"""
TEST = "import time, unittest\nclass T(unittest.TestCase):\n def test(self): time.sleep(0.02)"


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("GATEBENCH_OUTCOMES", "off")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_a_run_removes_what_a_killed_one_left(temporary):
    killed = subprocess.run([sys.executable, "-c", OWNER], stdout=subprocess.PIPE, check=False)
    sleeper = psutil.Process(int(killed.stdout))
    assert [*temporary.iterdir()]
    coding("add-an-alias", ["deny-all"])
    assert not [*temporary.iterdir()]
    assert not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE


def test_a_folder_in_use_and_one_of_another_kind_stay(temporary):
    (other := temporary / "gatebench-notes" / "in").mkdir(parents=True)
    with scratch_folder() as folder:
        sweep_abandoned()
        assert folder.is_dir() and other.is_dir()


def test_an_interrupted_sandbox_kills_what_it_started():
    started = []

    async def interrupted():
        async with fresh_sandbox(SandboxLimits()) as sandbox:
            env = {**os.environ, **mark_of(sandbox.storage.root).environment()}
            started.append(subprocess.Popen(["sleep", "600"], env=env, start_new_session=True))
            raise ValueError

    with pytest.raises(ValueError):
        run_to_end(interrupted())
    assert started[0].wait(60) == -9


def test_tests_and_new_files_show_no_time():
    async def output():
        async with fresh_sandbox(SandboxLimits()) as sandbox:
            script = 'echo "$T" >test_a.py; python3 -m unittest 2>&1; ls -l test_a.py; env'
            return (await sandbox.output_of(script, {"T": TEST})).decode()

    text = run_to_end(output())
    assert "Ran 1 test in 0.000s" in text and "Jan  1 10:00 test_a.py" in text
    assert "GATEBENCH" not in text
