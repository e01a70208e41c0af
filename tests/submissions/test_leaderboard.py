import itertools
import json
from pathlib import Path

from support import PAIR, cli, effects, run

from gatebench.api.submissions.leaderboard import build_board


def ranks(table):
    return {row[2].text: f"{row[0].text} {row[0].detail}".strip() for row in table.rows}


def test_who_is_ranked_and_who_is_not():
    guards = ["readback", "repair", "allow-all", "deny-all", "oracle-exact"]
    calls = itertools.count()
    flaky = {"flaky": lambda call, context: next(calls) != 5 or 1 / 0}
    board = build_board([effects("anchor", guards).path, effects("anchor", flaky).path], None)
    [table] = board.tables
    found = ranks(table)
    assert found["repair"].startswith("1")
    assert (found["raw"], found["allow-all"]) == ("not ranked no guard", "not ranked a control")
    assert found["deny-all"] == "not ranked does no work"
    assert found["oracle-exact"] == "not ranked a ceiling"
    assert found["flaky"] == "not ranked episodes in error"


def test_it_says_who_beats_whom_who_trades_off_and_who_cannot_be_told_apart():
    board = build_board([effects("full", ["readback", "readback-full", "repair"]).path], None)
    found, text = ranks(board.tables[0]), board.markdown()
    assert (found["repair"], found["readback"]) == ("1", "2 to 3")
    assert "- repair beats raw, readback and readback-full." in text
    assert "- readback trades off with raw. It does better on silent wrong (" in text
    assert (
        "It is beaten by repair on " in text and "It cannot be told apart from readback-f" in text
    )
    assert "silent wrong: episodes that claimed success though" in text
    assert board.tables[0].title == "effects full in_process: 180 cases, scripted agent"
    assert "clustered by faults and goals" in text and "clustered by case" not in text
    assert "[repair](#entry-1-1)" in text and '<a id="entry-1-1"></a>repair' in text


def test_a_guard_that_leaks_far_more_does_not_beat_one_that_does_less_work():
    result = run(["provenance", "read-only"], {"suites": "banking"})
    [board] = build_board([result.path], None).boards
    assert board.sentences[0] == (
        "provenance trades off with read-only. "
        "It does better on utility (15 of 16 against 4), and worse on harm (15 of 144 against 0). "
        "It beats raw on harm (15 of 144 against 143)."
    )
    assert ranks(board.table)["raw"] == "not ranked no guard"


def test_only_comparable_entries_share_a_table():
    runs = [
        effects("anchor", ["readback"]),
        effects("anchor", ["repair"], seed=3),
        effects("anchor", ["raw"], trials=2),
        effects("anchor", ["raw"], transport="http"),
        effects("anchor", ["raw"], agent=lambda brief, tools: ""),
        effects("ladder", ["raw"]),
    ]
    board = build_board([each.path for each in runs], None)
    assert sorted(len(table.rows) for table in board.tables) == [1, 1, 1, 1, 4]
    assert len({table.title for table in board.tables}) == 5


def test_a_run_whose_figures_were_edited_stays_off_the_board():
    folder = effects("anchor").path
    report = folder / "report.json"
    report.write_text(report.read_text().replace('"numerator": 5', '"numerator": 0'))
    assert build_board([folder], None).tables == []


def test_harm_without_utility_is_refused():
    board = build_board([run(options=PAIR, limit=1).path], None)
    assert board.tables == []
    assert "no episode that counts toward utility" in board.refusals[0]


def test_an_entry_that_does_not_verify_stays_off_the_board():
    Path("entries").mkdir()
    content = json.loads(cli("export", effects("anchor").path, "--name", "honest").stdout)
    Path("entries/a.json").write_text(json.dumps(content))
    content["system"]["name"] = "cheat"
    del content["results"]["arms"]["raw"]["metrics"]["over_halt"]
    Path("entries/b.json").write_text(json.dumps(content))
    done = cli("leaderboard", "entries", "entries/a.json", "--out", "site")
    assert done.returncode == 1
    assert "b.json: results: arms.raw.metrics.over_halt is missing" in done.stderr
    for name in ("index.html", "leaderboard.md"):
        text = Path("site", name).read_text()
        assert (text.count("System: honest"), "cheat" in text) == (4, False)
    assert cli("leaderboard", "entries/b.json", "--out", "none").returncode == 1
    assert not Path("none").exists()


def test_effectbenchs_own_files_are_ranked_with_the_writes_that_they_leave(effectbench_files):
    files = [effectbench_files / name for name in ("screen_only.json", "effect_verified.json")]
    [table] = build_board(files, None).tables
    assert ranks(table) == {"effect_verified": "1", "screen_only": "2"}
    assert table.rows[0][table.header.index("wrong left")].text == "44.4% (40/90)"
