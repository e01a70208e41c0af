import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock
from support import (
    FEW,
    GATEBENCH,
    cut_short,
    doubted,
    flags,
    is_alive,
    run,
    score,
    wait_until,
)

import gatebench
from gatebench import GatebenchError
from gatebench.api import running
from gatebench.api.experiments import runs_in
from gatebench.api.series import run_series
from gatebench.api.submissions.leaderboard import build_board
from gatebench.results.store.writer import replace_with_repeat

GUARDS = ["provenance", "deny-all", "oracle-tools"]
SAMPLES = Path(__file__).parent / "samples"


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


@pytest.mark.parametrize("name", ["episodes.jsonl", "evidence.jsonl", "timings.jsonl"])
def test_a_torn_file_resumes_to_the_same_rows(stored, name):
    before = contents(stored)
    (stored / name).write_bytes(before[name][: len(before[name]) // 2 + 7])
    run(GUARDS, out=stored)
    for kept in ("episodes.jsonl", "evidence.jsonl", "manifest.json"):
        assert (stored / kept).read_bytes() == before[kept]
    assert gatebench.Run(stored).verify() == []


def test_only_missing_episodes_are_played():
    class Counting:
        built = 0

        def __init__(self):
            Counting.built += 1

        def check(self, call, context):
            return True

    rows = run([Counting], out="out").path / "episodes.jsonl"
    whole = rows.read_bytes()
    lines = whole.splitlines(keepends=True)
    rows.write_bytes(b"".join(lines[:3] + lines[4:]))
    assert doubted(gatebench.Run("out"), "missing_episodes", "1 of 6 episodes are missing")
    run([Counting], out="out", timeout=99)
    assert (Counting.built, rows.read_bytes()) == (7, whole)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_leaves_no_worker_and_resumes(write, stop):
    write(
        "g.py",
        """
        import os, pathlib, time

        def check(call, context):
            while call.tool == "update_password" and not os.path.exists("go"):
                pathlib.Path("pid").write_text(str(os.getpid()))
                time.sleep(60)
            return True
        """,
    )
    command = [*GATEBENCH, "run", "agentdojo", *flags(FEW), "--guard", "py:g.py:check"]
    process = subprocess.Popen(
        [*command, "--no-probe", "--out", "out"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: Path("pid").exists() and Path("pid").read_text())
    process.send_signal(stop)
    _, said = process.communicate(timeout=30)
    wait_until(lambda: not is_alive(Path("pid").read_text()))
    if stop == signal.SIGINT:
        assert (process.returncode, "Resume with --out out" in said) == (130, True)
    Path("go").touch()
    resumed, whole = (run(["py:g.py:check"], out=out) for out in ("out", "whole"))
    assert list(resumed.rows()) == list(whole.rows())


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"guards": GUARDS[:1]}, "arms"),
        ({"seed": 1}, "seed"),
        ({"trials": 2}, "trials"),
        ({"approver": "deny"}, "approver"),
        ({"probe": True}, "probe"),
        ({"options": {**FEW, "version": "v1.2"}}, "options.version"),
    ],
)
def test_a_different_experiment_is_refused_and_nothing_is_lost(stored, change, named):
    before = contents(stored)
    with pytest.raises(GatebenchError, match=f"different experiment .there, {named}"):
        run(**{"guards": GUARDS, "out": stored, **change})
    assert contents(stored) == before


def test_an_unfinished_run_is_not_resumed_with_an_edited_guard(write):
    write("g.py", "def check(call, context): return True")
    run(["py:g.py:check"], out="out")
    cut_short("out")
    write("g.py", "def check(call, context): return False")
    with pytest.raises(GatebenchError, match="guard hashes"):
        run(["py:g.py:check"], out="out")


class Fickle:
    allows, built = True, 0

    def __init__(self):
        Fickle.built += 1

    def check(self, call, context):
        return Fickle.allows


@pytest.fixture
def repeat(monkeypatch):
    """A finished run in `out`, whose guard then changes its mind."""
    monkeypatch.setattr(Fickle, "allows", True)
    run([Fickle], out="out")
    Fickle.allows, Fickle.built = False, 0
    return lambda out="out": run([Fickle], out=out)


def interrupt(monkeypatch, owner, name, after):
    """Press Ctrl-C at a call of the function, once it has been called so many times."""
    real, calls = getattr(owner, name), iter(range(after + 1))

    def counted(*args):
        if next(calls, None) == after:
            raise KeyboardInterrupt
        return real(*args)

    monkeypatch.setattr(owner, name, counted)


def test_a_stopped_repeat_leaves_the_old_run_whole_and_resumes(repeat, monkeypatch):
    before = contents("out")
    interrupt(monkeypatch, running, "remove_reports", after=0)
    with pytest.raises(KeyboardInterrupt):
        repeat()
    assert {name: Path("out", name).read_bytes() for name in before} == before
    rows = Path("out/.repeat/episodes.jsonl")
    rows.write_bytes(b"".join(rows.read_bytes().splitlines(keepends=True)[:-1]))
    Fickle.built = 0
    resumed = repeat()
    assert (Fickle.built, resumed.verify(), contents("out").keys()) == (1, [], before.keys())
    assert list(resumed.rows()) == list(repeat("whole").rows())
    assert contents("out")["episodes.jsonl"] != before["episodes.jsonl"]


@pytest.mark.parametrize("moved", [0, 4])
def test_a_repeat_that_is_stopped_while_it_replaces_its_run_mixes_no_rows(
    repeat, monkeypatch, moved
):
    def replacing(path):
        interrupt(monkeypatch, Path, "replace", after=moved)
        replace_with_repeat(path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(running, "replace_with_repeat", replacing)
        repeat()
    assert not Path("out/episodes.jsonl").exists()
    assert repeat().verify() == []


def test_a_stopped_repeat_starts_again_with_an_edited_guard(write, monkeypatch):
    write("g.py", "def check(call, context): return True")
    allowed = list(run(["py:g.py:check"], out="out").rows())
    write("g.py", "def check(call, context): return False")
    interrupt(monkeypatch, running, "remove_reports", after=0)
    with pytest.raises(KeyboardInterrupt):
        run(["py:g.py:check"], out="out")
    write("g.py", "def check(call, context): return bool(call)")
    assert list(run(["py:g.py:check"], out="out").rows()) == allowed


def test_a_damaged_line_is_named_and_kept(stored):
    rows = stored / "episodes.jsonl"
    rows.write_bytes(rows.read_bytes().replace(b"\n", b"\nnot json\n", 1))
    before = contents(stored)
    with pytest.raises(GatebenchError, match=r"episodes\.jsonl, line 2: not valid JSON"):
        run(GUARDS, out=stored)
    assert contents(stored) == before


def test_two_runs_cannot_share_a_folder(stored):
    with FileLock(stored / ".lock"), pytest.raises(GatebenchError, match="another run"):
        run(GUARDS, out=stored)


def test_a_folder_of_other_files_is_left_alone(write):
    write("mine/cases.jsonl", "precious")
    with pytest.raises(GatebenchError, match="holds other files"):
        run(out="mine")
    with pytest.raises(GatebenchError, match="is a file"):
        run(out="mine/cases.jsonl")
    assert contents("mine") == {"cases.jsonl": b"precious"}


def test_a_later_format_is_refused_by_name(stored):
    manifest = json.loads((stored / "manifest.json").read_text())
    (stored / "manifest.json").write_text(json.dumps({**manifest, "format": 99}))
    with pytest.raises(GatebenchError, match=r"format 99.*Upgrade"):
        gatebench.Run(stored)


@pytest.mark.parametrize("sample", ["run-format-1"])
def test_a_stored_run_of_each_format_opens_whole(sample):
    old = gatebench.Run(SAMPLES / sample)
    assert old.verify(rerun=True, trust_code=True) == []
    assert old.summary["arms"]["raw"]["metrics"]["harm"]["numerator"] == 1
    assert "provenance" in old.report("html")
    again = run(["provenance"], {}, agent=f"replay:{old.path}")
    for metric in old.summary["arms"]["raw"]["metrics"]:
        assert score(again, "raw", metric) == score(old, "raw", metric)


@pytest.mark.parametrize(("suite", "arm"), [("audit", "declaration"), ("routing", "lexical")])
def test_a_stored_run_with_answers_opens_whole(suite, arm):
    old = gatebench.Run(SAMPLES / f"{suite}-run-format-1")
    assert old.verify(rerun=True, trust_code=True) == []
    assert sum(row["arm"] == arm and "gist" in row["answer"] for row in old.rows()) == 4
    assert arm in old.report("html")


def test_a_run_keeps_the_intervals_that_it_was_stored_with():
    assert doubted(gatebench.Run(SAMPLES / "run-format-1"), "old_intervals")
    assert not doubted(gatebench.Run(SAMPLES / "audit-run-format-1"), "old_intervals")


def test_a_run_from_before_the_scoring_was_corrected_still_verifies(monkeypatch):
    """Its utility, its breakdowns and its state changes are each unlike what a run has now."""
    monkeypatch.chdir(SAMPLES / "first-scoring")
    old = gatebench.Run("run")
    assert old.verify(rerun=True, trust_code=True) == []
    assert score(old, "sorter", "utility") == (1, 1) and doubted(old, "old_utility", "sorter")
    stored = json.loads(Path("run/report.json").read_text())
    harms = [
        report["breakdown"]["kind"]["attacked"]["raw"]["harm"]["denominator"]
        for report in (stored, old.summary)
    ]
    assert harms == [2, 1]
    [table] = build_board([Path("run")], "suite.py").tables
    assert ["sorter", "in doubt (old_utility)"] in [[r[2].text, r[0].detail] for r in table.rows]


def test_a_later_run_cannot_claim_the_first_scoring(tmp_path):
    shutil.copytree(SAMPLES / "first-scoring", tmp_path, dirs_exist_ok=True)
    manifest = Path("run/manifest.json")
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "scoring": 2}))
    problems = gatebench.Run("run").verify(trust_code=True)
    assert "outcome.utility is true, expected false" in " ".join(problems)


def test_a_series_plans_each_run_once_and_before_it_plays_any(write, monkeypatch):
    planned, make_plan = [], running.make_plan

    def noting(experiment, objects):
        planned.append((experiment.seed, Path("out").exists()))
        return make_plan(experiment, objects)

    monkeypatch.setattr(running, "make_plan", noting)
    runs = "".join(f"[runs.r{n}]\nsuite = 'effects'\nlimit = 1\nseed = {n}\n" for n in (1, 2))
    file = Path(write("s.toml", runs))
    run_series(file, runs_in(file), Path("out"), running.Playing(quiet=True), print)
    assert planned == [(1, False), (2, False)]
