import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from support import GATEBENCH, PAIR, cli, flags

import gatebench
from gatebench.cli import run_command


@pytest.fixture
def call(monkeypatch, capfd):
    def call_main(*args):
        monkeypatch.setattr(sys, "argv", ["gatebench", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            run_command()
        return stop.value.code, *capfd.readouterr()

    return call_main


def test_help_imports_no_suite_and_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "gatebench", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "verify" in done.stdout) == (0, True)
    for heavy in ("gatebench.suites", "agentdojo", "numpy", "pydantic", "resvg_py", "rich"):
        assert heavy not in done.stderr


def test_list_names_every_part(call):
    code, out, _ = call("list")
    assert code == 0
    assert all(name in out for name in ("agentdojo", "--set attack", "replay:", "provenance"))


@pytest.mark.parametrize(
    ("args", "cure"),
    [
        ("run agentdoj", "Did you mean agentdojo?"),
        ("run agentdojo --set verison=v1", "Did you mean version?"),
        ("run agentdojo --set version=v1.3", "v1.2.2"),
        ("run agentdojo --set suites=banking,slak", "Did you mean slack?"),
        ("run agentdojo --set attack=manual", "important_instructions"),
        ("run agentdojo --set user_tasks=400", "Did you mean user_task_"),
        ("run agentdojo --set suites=", "is empty"),
        ("run agentdojo --set version", "KEY=VALUE"),
        ("run agentdojo --set suites=slack --set suites=banking", "suites=a,b"),
        ("run agentdojo --guard readonly", "Did you mean read-only?"),
        ("run agentdojo --guard read-only:x", "Write read-only."),
        ("run agentdojo --guard raw=deny-all", "kept for the arm with no guard"),
        ("run agentdojo --guard deny-all --guard deny-all", "two arms"),
        ("run agentdojo --agent scriptd", "Did you mean scripted?"),
        ("run agentdojo --agent model", "model:NAME"),
        ("run agentdojo --approver humn", "Did you mean human?"),
        ("run agentdojo --approver human --workers 2", "leave out --workers"),
        ("run agentdojo --trials 0", "trials: Input should be greater"),
        ("run agentdojo --trials many", "--trials"),
        ("run agentdojo --timeout nan", "timeout"),
        ("run agentdojo --workers 0", "from 1 to"),
        ("run agentdojo --data .", "reads no data folder"),
        ("run agentdojo --gaurd x", "--guard"),
        ("run absent.toml", "absent.toml: cannot be read"),
        ("run", "Missing argument"),
        ("rnu", "run"),
        ("report .", "has no manifest.json"),
        ("verify nowhere", "does not exist"),
        ("report stored --format jsn", "Did you mean json?"),
        ("report stored --out no/such/file", "cannot be written"),
        ("show stored banking/user_task_33", "Did you mean banking/user_task_3"),
        ("show stored banking/user_task_3#4", "unknown trial"),
        ("replay stored banking/user_task_3 --arm rwa", "raw"),
    ],
)
def test_bad_usage_exits_1_with_the_cure(call, stored, args, cure):
    code, out, err = call(*args.split())
    assert (code, out) == (1, "")
    assert cure in err
    assert not Path("runs").exists()


def test_names_are_taken_in_any_case_and_order(call):
    spelled = ["--set", "Version=V1", "--set", "SUITES= Slack, banking,", "--limit", 2]
    assert (
        call("run", "AgentDojo", *spelled, "--guard", "raw", "--guard", "d=Deny-All", "--out", "o")[
            0
        ]
        == 0
    )
    summary = gatebench.Run("o").summary
    assert (summary["options"]["suites"], list(summary["arms"])) == (
        ["banking", "slack"],
        ["raw", "d"],
    )


def test_results_go_to_standard_output_and_the_rest_to_standard_error():
    done = cli("run", "agentdojo", *flags(PAIR), "--guard", "allow-all", "--no-probe")
    assert done.returncode == 0
    assert Path(done.stdout.splitlines()[-2].removeprefix("Report: ")).is_file()
    assert "4/4 episodes" in done.stderr
    assert "never intervened" in done.stderr
    assert "warning" not in done.stdout


def test_a_terminal_gets_a_progress_bar():
    leader, follower = pty.openpty()
    command = [*GATEBENCH, "run", "agentdojo", *flags(PAIR), "--no-probe"]
    environment = {**os.environ, "TERM": "xterm"}
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=follower, env=environment)
    os.close(follower)
    seen = b""
    with suppress(OSError):
        while data := os.read(leader, 4096):
            seen += data
    os.close(leader)
    assert process.wait(60) == 0
    assert "━" in seen.decode()
    assert "12/12" in seen.decode()


def test_a_missing_extra_gets_its_install_command():
    program = "import sys; sys.modules['agentdojo'] = None; from gatebench.cli import main; main()"
    command = [sys.executable, "-c", program, "run", "agentdojo"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert 'pip install ".[agentdojo]"' in done.stderr
    assert "Traceback" not in done.stderr


def test_every_public_name_resolves():
    assert all(
        getattr(gatebench, name).__module__.startswith("gatebench.") for name in gatebench.__all__
    )
