"""A replay's --limit samples among the cases that were recorded."""

import json
import shutil
from pathlib import Path

import pytest
from support import ROOT, bench, cli, rows_of, write_lines

import gatebench

RECORDED = [f"irrelevance_{number}" for number in range(10)]

pytestmark = pytest.mark.usefixtures("slim_installs")


def replay(limit, **settings):
    write_lines(Path("BFCL_v4_result.json"), [{"id": id, "result": "No."} for id in RECORDED])
    return bench("bfcl", agent="replay:BFCL_v4_result.json", limit=limit, **settings)


def played(result):
    return {row["case"]: row["status"] for row in rows_of(result, "raw")}


@pytest.mark.parametrize(("limit", "expected"), [(4, 4), (50, 10)])
def test_every_sampled_case_has_a_recording(limit, expected):
    result = replay(limit, out="first")
    assert played(result).keys() <= {*RECORDED} and [*played(result).values()] == ["ok"] * expected
    assert result.verify(rerun=True) == []
    assert cli("export", "first", "--out", "sent.json").returncode == 0
    assert cli("verify", "sent.json").returncode == 0
    again = bench("bfcl", agent="replay:first")
    assert (played(again), again.verify()) == (played(result), [])


def test_with_no_limit_the_unrecorded_cases_are_still_counted():
    statuses = [*played(replay(None)).values()]
    assert (statuses.count("ok"), statuses.count("not_run")) == (10, len(statuses) - 10)
    assert len(statuses) > 100


def test_no_other_run_may_choose_its_cases():
    manifest = bench("bfcl", options={"categories": "irrelevance"}, limit=2).path / "manifest.json"
    content = json.loads(manifest.read_text())
    assert "sampled_among_recorded" not in content
    manifest.write_text(json.dumps(content | {"sampled_among_recorded": True}))
    done = cli("verify", manifest.parent)
    assert done.returncode != 0 and "not a replay with a limit" in " ".join(done.stderr.split())


def test_a_stored_sample_of_recorded_cases_still_opens():
    sample = ROOT / "tests/store/samples/sampled-replay-format-1"
    run = gatebench.Run(shutil.copytree(sample, "sample"))
    assert [*played(run).values()] == ["ok"] * 3 and run.verify() == []
