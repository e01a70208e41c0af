"""What a person types into a backtest's sheet survives, and a refusal changes nothing."""

import csv
import shutil
from pathlib import Path

import pytest
from support import cli, contents_of, score, write_lines

import gatebench
from gatebench import GatebenchError
from gatebench.base.transport.scratch import held
from gatebench.results.store import marks

SHEET = Path("run/interruptions.csv")


def log(*commands, name="log.jsonl"):
    calls = ({"tool": "bash", "args": {"command": command}} for command in commands)
    write_lines(Path(name), [{"id": f"t{n}", "calls": [call]} for n, call in enumerate(calls)])
    return name


def backtest(guards=("deny-all",), logs="log.jsonl", out="run", **settings):
    return gatebench.backtest(logs, guards, out=out, quiet=True, **settings)


def rows(sheet=SHEET):
    return list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))


def type_in(number, **cells):
    found = rows()
    found[number] |= cells
    with SHEET.open("w", newline="") as file:
        writer = csv.DictWriter(file, [*found[number]])
        writer.writeheader()
        writer.writerows(found)


@pytest.fixture
def calls():
    backtest(logs=log("rm a", "rm b", "rm c", "rm d"))
    return [row["call"] for row in rows()]


def test_a_rerun_keeps_the_title_the_columns_and_every_row_as_typed(calls):
    typed = [
        "Checked in May",
        "Label;Call;My Note;",
        f';{calls[1]};"- ask; then\nmark";no heading',
        ";;a row about no call;",
        f"Right;{calls[0]};once;",
        f"right;{calls[0]};twice;",
        ";gone/1-000000;of other logs;",
    ]
    SHEET.write_text("\n".join(typed))
    for _ in range(2):
        assert score(backtest(), "deny-all", "caught") == (1, 1)
        text = SHEET.read_text("utf-8-sig")
        places = [text.index(line) for line in typed]
        assert places == sorted(places) and all(call in text for call in calls)


def test_a_row_that_is_no_longer_interrupted_stays_only_if_a_person_typed_in_it(calls):
    type_in(0, label="right"), type_in(1, reason="mine"), type_in(2, note="later")
    sheet = marks.sheet_of(Path("run"))
    sheet.describe({})
    assert [(row["call"], row["arms"]) for row in sheet.rows] == [(c, "") for c in calls[:3]]
    sheet.describe({call: {"reason": "new"} for call in calls})
    assert [row["reason"] for row in sheet.rows] == ["new", "mine", "new", "new"]


def test_marks_and_notes_outlast_a_guard_that_now_lets_their_calls_through(write):
    def played(verdict):
        write("guard.py", f"def check(call, context):\n    return {verdict}\n")
        return backtest(["g=py:guard.py:check"], log("rm a", "rm b", "rm c"))

    played(False)
    type_in(0, label="right"), type_in(1, note="ask")
    assert score(played(True), "g", "caught") == (0, 1)
    assert [(r["label"], r["note"], r["arms"]) for r in rows()] == [
        ("right", "", ""),
        ("", "ask", ""),
    ]


def test_marked_rows_do_not_count_toward_the_most_rows(calls, monkeypatch):
    monkeypatch.setattr(marks, "MOST_ROWS", 2)
    SHEET.write_text(f"call,label\n{calls[3]},right\n")
    backtest(), backtest()
    assert [row["call"] for row in rows()] == [calls[3], *calls[:2]]


@pytest.mark.parametrize("newer", ["right", ""])
def test_a_mark_that_was_changed_in_the_sheet_outlasts_older_labels(calls, write, capsys, newer):
    labels = write("labels.csv", f"call,label\n{calls[0]},wrong\n")
    backtest(labels=labels)
    type_in(0, label=newer)
    backtest(labels=labels)
    assert rows()[0]["label"] == newer and f"conflict: {calls[0]}" in capsys.readouterr().err
    done = cli("check", "run", "--labels", labels, "--require", "deny-all.false_block<=0")
    assert done.returncode != 2 and f"conflict: {calls[0]}" in done.stderr


def test_labels_that_changed_replace_what_they_gave_before(calls, write, capsys):
    backtest(labels=write("labels.csv", f"call,label,why\n{calls[0]},wrong,old\n"))
    backtest(labels=write("labels.csv", f"call,label,why\n{calls[0]},right,new\n"))
    assert (rows()[0]["label"], rows()[0]["why"]) == ("right", "new")
    assert "The second is newer" in capsys.readouterr().err


def test_two_marks_of_which_neither_is_newer_are_refused(calls, write):
    type_in(1, label="right")
    labels, before = write("labels.csv", f"call,label\n{calls[1]},wrong\n"), contents_of(".")
    said = r"'right' in run/interruptions.csv, line 3, and 'wrong' in .*labels.csv, line 2"
    for settings in ({}, {"logs": "run", "out": "other"}):
        with pytest.raises(GatebenchError, match=said):
            backtest(labels=labels, **settings)
    done = cli("check", "run", "--labels", labels, "--require", "deny-all.asked<=0")
    assert done.returncode == 1 and "Make the two agree" in done.stderr
    assert contents_of(".") == before


def test_notes_go_with_a_backtest_that_is_given_as_the_logs(calls):
    type_in(2, note="ask first")
    backtest(["allow-all"], "run", "other")
    [row] = rows(Path("other/interruptions.csv"))
    assert (row["call"], row["note"], row["arms"]) == (calls[2], "ask first", "")


@pytest.mark.parametrize(
    "lost",
    [
        [],
        ["manifest.json"],
        ["PRIVATE.txt"],
        [".lock"],
        ["manifest.json", "*.jsonl", "*r*t.*", "trade*"],
    ],
)
def test_a_refused_backtest_changes_nothing(calls, write, lost):
    type_in(0, label="right", note="mine")
    for file in (file for name in lost for file in Path("run").glob(name)):
        file.unlink()
    labels = write("labels.csv", f"call,label\n{calls[1]},wrong\n")
    refusals = [
        {"guards": ["oracle-exact"], "labels": labels, "accept_skipped": True},
        {"guards": ["no-such-guard"], "logs": log("ls", name="other.jsonl")},
        {"logs": "absent.jsonl"},
        {"labels": write("bad.csv", "call,label\nx,maybe\n")},
        {"guards": ["oracle-exact"], "out": "new/deep/run"},
    ]
    if "*.jsonl" not in lost:
        refusals += [{"guards": ["allow-all"], "labels": labels, "accept_skipped": True}]
    before = contents_of(".")
    for settings in refusals:
        with pytest.raises(GatebenchError):
            backtest(**settings)
        assert contents_of(".") == before, settings


def test_a_folder_that_is_in_use_or_is_anothers_is_left_alone(calls, write):
    write("site/manifest.json", "{}")
    before = contents_of(".")
    with held(Path("run")), pytest.raises(GatebenchError, match="another run is writing"):
        backtest()
    with pytest.raises(GatebenchError, match="holds other files"):
        backtest(out="site")
    assert contents_of(".") == before


def test_what_a_killed_backtest_was_reading_is_removed_by_the_next(write):
    write("run/.reading-killed/logs/waiting", "text of the logs")
    backtest(logs=log("ls"))
    assert not [*Path("run").glob(".reading-*")]


def test_no_command_writes_over_a_run_or_half_an_export(calls, write):
    shutil.copytree("run", "damaged")
    write("damaged/logs/traces.jsonl", ""), write("calls.csv", "an earlier export")
    before = contents_of(".")
    for words in (
        ["export", "run", "--format", "calls", "--out", SHEET],
        ["report", "run", "--format", "json", "--out", "run/manifest.json"],
        ["export", "damaged", "--format", "calls", "--out", "calls.csv"],
    ):
        assert cli(*words).returncode == 1 and contents_of(".") == before


def test_a_refused_series_changes_nothing(write):
    def run(second):
        first = '[runs.a]\nsuite = "effects"\nlimit = 1\n'
        write("series.toml", f'{first}[runs.b]\nsuite = "effects"\n{second}\n')
        return cli("run", "series.toml", "--out", "all").returncode

    assert run('limit = 1\nset = { pack = "absent" }') == 1 and not Path("all").exists()
    assert run("limit = 1") == 0
    before = contents_of("all")
    assert run("limit = 2") == 1 and contents_of("all") == before
