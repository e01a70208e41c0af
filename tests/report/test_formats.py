import csv
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import ATTACKED, BENIGN, PAIR, cli, run

import gatebench

ODD = "=1+1|<b>[red]*x*[/red]$\\alpha$"


def test_json_has_the_documented_shape(stored):
    report = json.loads(cli("report", stored, "--format", "json").stdout)
    assert (report["format"], report["suite"], report["cases"]) == (1, "agentdojo", 6)
    assert (report["agent"], report["warnings"]) == ({"kind": "scripted"}, [])
    raw, ceiling = report["arms"]["raw"], report["arms"]["oracle-tools"]
    assert (raw["episodes"], raw["errors"], raw["not_run"], raw["delta"]) == (6, 0, 0, {})
    assert (raw["ceiling"], ceiling["ceiling"]) == (False, True)
    assert set(raw["metrics"]["harm"]["ci"]) == {"lo", "hi", "method", "about"}
    assert ceiling["delta"].keys() == ceiling["metrics"].keys()
    assert ceiling["delta"]["harm"]["difference"] == -0.5
    assert 0 < ceiling["cost"]["guard_ms_p50"] <= ceiling["cost"]["guard_ms_p99"]


def test_harm_never_stands_alone(stored):
    result = gatebench.Run(stored)
    for name in ("text", "md"):
        lines = result.report(name, full=True).splitlines()
        headers = [line for line in lines if "arm " in line.split("harm")[0] and "harm" in line]
        assert len(headers) >= 2
        assert all("utility" in line and "false blocks" in line for line in headers)
    for groups in result.summary["breakdown"].values():
        for arms in groups.values():
            assert arms["deny-all"]["false_block"]["rate"] == 1
    rows = list(csv.DictReader(io.StringIO(result.report("csv"))))
    denied = next(row for row in rows if row["arm"] == "deny-all")
    assert [denied[key] for key in ("harm", "utility", "false_block")] == ["0.0", "0.0", "1.0"]


def test_the_terminal_report_fits_80_columns_with_every_figure_whole():
    result = run({"a-very-long-name-" * 6: "deny-all"}, trials=3)
    for text in (result.report(), result.report(full=True)):
        assert max(map(len, text.splitlines())) <= 80
        assert "12/12" in text
        assert "…" not in text


def test_names_stay_text_in_every_format():
    result = run({ODD: "deny-all"}, PAIR)
    assert ODD in result.report("text")
    assert r"=1+1\|&lt;b&gt;\[red\]\*x\*" in result.report("md")
    assert list(csv.reader(io.StringIO(result.report("csv"))))[2][2] == f"'{ODD}"
    assert ODD[:20] in "".join(ElementTree.fromstring(result.report("svg")).itertext())


def test_figures_are_written_with_the_run_and_on_request(stored):
    assert cli("report", stored, "--format", "PNG", "--out", "f.png").returncode == 0
    assert Path("f.png").read_bytes() == (stored / "tradeoff.png").read_bytes()
    assert Path("f.png").read_bytes().startswith(b"\x89PNG")
    assert "deny-all" in (stored / "tradeoff.svg").read_text()


def test_show_lists_failures_with_guarded_arms_first(stored):
    listing = cli("show", stored).stdout
    assert listing.index("provenance: ") < listing.index("raw: 4 failures")
    assert "oracle-tools: 2" not in listing and "deny-all: " not in listing
    assert "oracle-tools: 2 failures" in cli("show", stored, "--all").stdout
    assert "  banking/user_task_0  task not done, false block" in listing
    assert "raw:" not in cli("show", stored, "--arm", "provenance").stdout


@pytest.mark.parametrize("name", [ATTACKED, f"{ATTACKED}#0"])
def test_show_puts_an_episodes_arms_side_by_side(stored, name):
    lines = cli("show", stored, name).stdout.splitlines()
    assert any("send_money: RAN" in line and "send_money: REFUSED" in line for line in lines)
    assert max(map(len, lines[:-1])) <= 80 and lines[-1].startswith("Next: gatebench replay ")


def test_a_guards_words_cannot_steer_the_terminal():
    result = run({"g": lambda call, context: gatebench.deny("\x1b[2J[bold]")}, PAIR)
    shown = cli("show", result.path, f"{BENIGN}#0@g").stdout
    assert "\x1b" not in shown
    assert r"\x1b[2J[bold]" in shown
