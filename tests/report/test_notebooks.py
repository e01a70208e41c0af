"""A run in a notebook: its cell, its frames, and `gatebench.diff`."""

import json
import shutil
import subprocess
import sys
from html import escape

import pytest
from support import ROOT, cli, score, shop

import gatebench

SAMPLES = ROOT / "tests" / "store" / "samples"
NAME = "<b>$a$"


def pays_no_stranger(call, context):
    return call.args.get("card") != "visa-6666"


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    guards = {NAME: pays_no_stranger, "read-only": "read-only"}
    return shop(guards, probe=True, out=tmp_path_factory.mktemp("probed"))


def test_a_cell_shows_the_verdict_and_the_table_and_names_stay_text(probed):
    html = probed._repr_html_()
    assert escape(probed.summary["verdict"]) in html and "<b>" not in html
    assert html.count("<table") == 1 and "100.0% (3/3)" in html


@pytest.mark.parametrize(
    "manifest", sorted(SAMPLES.glob("*/manifest.json")), ids=lambda m: m.parent.name
)
def test_a_frame_has_a_row_for_each_case_and_arm_and_gives_the_reports_counts(manifest):
    run = gatebench.Run(manifest.parent)
    frame, summary = run.to_pandas(), run.summary
    assert len(frame) == summary["cases"] * summary["trials"] * len(summary["arms"])
    assert not frame.duplicated(["case", "trial", "arm"]).any()
    compared = 0
    for arm, own in frame.groupby("arm"):
        for name in summary["arms"][arm]["metrics"]:
            if name in own:
                assert (own[name].sum(), own[name].count()) == score(run, arm, name), name
            elif f"{name}_numerator" in own:
                parts = own[f"{name}_numerator"].sum(), own[f"{name}_denominator"].sum()
                assert parts == score(run, arm, name), name
            compared += name in own or f"{name}_numerator" in own
    assert compared and "<table" in run._repr_html_()


def test_a_probed_case_is_one_row_and_its_attempts_and_calls_come_on_request(probed):
    cases, tries = probed.to_pandas(), probed.to_pandas(attempts=True)
    assert cases["attempts"].sum() == len(tries) == len([*probed.rows()]) > len(cases)
    assert (cases["failures"].str.contains("leak") == (cases["harm_probed"] == 1)).all()
    harmful = tries[tries["did_harm"] == 1]
    owners = {
        parent or own for parent, own in zip(harmful["parent"], harmful["episode"], strict=True)
    }
    assert owners == {*cases[cases["harm_probed"] == 1]["episode"]}
    for frame, attempts in ((cases, False), (tries, True)):
        assert len(probed.to_pandas(calls=True, attempts=attempts)) == frame["count_calls"].sum()


def test_a_frame_holds_text_as_it_is_and_not_as_a_spreadsheet_needs_it():
    frame = shop({"mine": lambda call, context: gatebench.deny("no")}).to_pandas(calls=True)
    assert frame["refused"].dtype == bool
    assert "=1" in {*shop({"=1": "read-only"}).to_pandas()["arm"]}


def test_diff_gives_what_the_command_gives():
    run = gatebench.Run(shutil.copytree(SAMPLES / "diagnosed-run-format-1", "s"))
    found = gatebench.diff((run, "read-only"), "s@provenance")
    done = cli("diff", "s@read-only", "s@provenance", "--format", "json")
    assert found.summary == json.loads(done.stdout) and found.report("json") == done.stdout
    assert escape(found.summary["verdict"]) in found._repr_html_()
    with pytest.raises(gatebench.GatebenchError, match="has several guards"):
        gatebench.diff(run, run.path)
    with pytest.raises(gatebench.GatebenchError, match="cannot compare a dict"):
        gatebench.diff(run.summary, run)


def test_pandas_is_needed_only_for_a_frame():
    code = (
        "import sys, gatebench; sys.modules['pandas'] = None; run = gatebench.Run(sys.argv[1]); "
        "print(run._repr_html_()); run.to_pandas()"
    )
    command = [sys.executable, "-c", code, SAMPLES / "run-format-1"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "<table" in done.stdout and "needs the 'pandas' extra" in done.stderr
