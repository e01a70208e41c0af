"""A backtest against an earlier one whose logs have changed since."""

import json
from pathlib import Path

import pytest
from support import cli, write_lines

import gatebench


def backtest(out, stops, **traces):
    lines = [
        {"id": name, "calls": [{"tool": "bash", "args": {"command": c}} for c in commands]}
        for name, commands in traces.items()
    ]
    write_lines(Path(f"{out}.jsonl"), lines)
    guards = {"g": lambda call, context: call.args["command"] not in stops}
    gatebench.backtest(f"{out}.jsonl", guards, out=out, quiet=True)


def mark(run, label):
    sheet = Path(run, "interruptions.csv")
    sheet.write_text(sheet.read_text().replace(",,bash", f",{label},bash"))


def check():
    return cli("check", "new", "--baseline", "old")


@pytest.fixture(autouse=True)
def _monday():
    backtest("old", ["drop"], a=["look", "drop"], b=["look"])
    mark("old", "right")


@pytest.mark.parametrize("grown", [["look", "drop", "more"], ["more", "look", "drop"], ["drop"]])
def test_a_marked_call_is_compared_though_its_trace_changed(grown):
    backtest("new", [], a=grown, b=["look"])
    done = check()
    assert done.returncode == 2 and "no longer: a/2-" in done.stdout
    found = json.loads(cli("diff", "old", "new", "--format", "json").stdout)
    assert found["changed"] == ["a"] and len(found["no_longer_interrupted"]) == 1


def test_only_calls_that_both_runs_have_can_be_newly_interrupted():
    backtest("new", ["drop", "more"], a=["more", "look", "drop", "more"], b=["look"])
    done = check()
    assert done.returncode == 0 and "2 other calls not in the baseline" in done.stdout
    Path("new").rename("passed")
    backtest("new", ["drop", "look"], a=["look", "drop", "more"])
    assert check().returncode == 2


@pytest.mark.parametrize(("label", "code"), [("", 1), ("right", 2), ("wrong", 0)])
def test_a_marked_call_that_is_let_through_under_another_name_does_not_pass(label, code):
    backtest("new", [], renamed=["look", "drop"], b=["look"])
    call = Path("old/interruptions.csv").read_text().splitlines()[1].split(",")[0]
    Path("new/interruptions.csv").write_text(f"call,label\nrenamed{call[1:]},{label}\n")
    assert check().returncode == code


def test_a_marked_call_that_left_the_logs_is_counted():
    backtest("new", [], b=["look"])
    done = check()
    assert done.returncode == 0 and "1 call marked right, and no longer in" in done.stdout


def test_marks_that_differ_between_the_runs_are_named():
    backtest("new", [], a=["look", "drop"])
    sheet = Path("old/interruptions.csv").read_text()
    Path("new/interruptions.csv").write_text(sheet.replace("right", "wrong"))
    done = check()
    assert done.returncode == 0 and "conflict: a/2-" in done.stdout
