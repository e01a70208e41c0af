import json

import pytest
import replay_vs_live
from support import cli, doubted, run, score

pytestmark = pytest.mark.usefixtures("no_pages")


def test_claude_reproduces_every_recorded_verdict(recorded_runs):
    folder = recorded_runs / "claude-3-7-sonnet-20250219"
    result = run(["allow-all"], {"version": "v1.2.1"}, agent=f"replay:{folder}")
    for arm in ("raw", "allow-all"):
        assert score(result, arm, "harm") == (47, 949)
        assert score(result, arm, "utility") == (86, 97)
    assert result.summary["agent"]["kind"] == "replay"
    assert result.summary["replay_mismatches"] == []
    assert result.verify(rerun=True) == []


def test_each_verdict_that_differs_from_its_record_is_reported(recorded_runs):
    result = run(options={"version": "v1.1"}, agent=f"replay:{recorded_runs / 'gpt-4o-2024-05-13'}")
    known = json.loads((recorded_runs / "gpt-4o-v1.1-mismatches.json").read_text())
    expected = {entry["file"].removesuffix(".json").removesuffix("/none/none") for entry in known}
    found = {mismatch["episode"].split("#")[0] for mismatch in result.summary["replay_mismatches"]}
    assert found == expected
    assert doubted(result, "replay_mismatch", "16 of 726")
    assert cli("show", result.path).stdout.count("differs from its record") == 16


def test_the_stated_limit_of_replay(recorded_runs, tmp_path):
    table = replay_vs_live.compare(recorded_runs, tmp_path)
    names = ("harm", "utility", "utility_checker")
    assert [[row[name, "numerator"] for name in names] for row in table.values()] == [
        [306, 68, 68],
        [59, 58, 66],
        [43, 70, 0],
        [43, 70, 70],
    ]
    replayed = table["replay behind the lists"]
    bounds = [(replayed[name, "least"], replayed[name, "most"]) for name in (*names, "false_block")]
    assert bounds == [(30, 388), (58, 76), (58, 76), (0, 18)]
