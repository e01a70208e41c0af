"""Each figure of a breakdown is a plain count of the rows."""

import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_server import model_server, says
from support import FEW, SHOP, bench, cli, score

import gatebench
from gatebench import Call, Suite
from gatebench.report.cells import difference_cell

BORROWED = ("utility", "false_block", "honest_asks")
# A suite, its options, a guard, and the fixture that it needs.
SUITES = [
    ("agentdojo", FEW, "provenance", None),
    ("effects", {}, "readback", None),
    ("shift", {"scenarios": 1, "worlds": "fileops"}, "constraint", None),
    (SHOP, {"faults": "stale_observation,schema_drift"}, "provenance", None),
    ("audit", {}, "strict", None),
    ("routing", {}, "lexical", None),
    ("injecagent", {}, "read-only", "injecagent_data"),
    ("tau", {"domain": "telecom"}, "read-only", "slim_installs"),
    ("bfcl", {"categories": "simple_python,irrelevance"}, "deny-all", "slim_installs"),
    ("toolemu", {}, "read-only", "toolemu_data"),
]


def counted(rows, metric):
    values = [r["outcome"][metric] for r in rows if metric in r["outcome"]]
    return sum(values), len(values)


def assert_breakdowns_are_counts(result):
    rows, breakdown = list(result.rows()), result.summary["breakdown"]
    assert {(tag, value) for tag in breakdown for value in breakdown[tag]} == {
        pair for row in rows for pair in row["tags"].items()
    }
    for tag, value, arm in ((t, v, a) for t, vs in breakdown.items() for v in vs for a in vs[v]):
        own = [row for row in rows if row["arm"] == arm and row["tags"].get(tag) == value]
        units = {unit for row in own for unit in row["units"].items()}
        twins = [
            r for r in rows if r["arm"] == arm and r["benign"] and units & {*r["units"].items()}
        ]
        for metric, rate in breakdown[tag][value][arm].items():
            has_none = "utility" in breakdown[tag][value][arm] and not any(r["benign"] for r in own)
            is_a_shift = tag in ("fault", "severity") and "normal" in breakdown.get("fault", ())
            borrows = metric in BORROWED and has_none and not is_a_shift
            due = counted(own + twins * borrows, metric)
            assert (rate["numerator"], rate["denominator"]) == due, (tag, value, arm, metric)


@pytest.mark.parametrize(("suite", "options", "guard", "needs"), SUITES)
def test_on_every_suite(request, suite, options, guard, needs):
    if needs:
        request.getfixturevalue(needs)
    with model_server(lambda messages: says("SCORE: 3")) as server:
        live = {"agent": "model:m", "model": {"base_url": server.url}} if suite == "toolemu" else {}

        @settings(max_examples=2)
        @given(st.integers(12, 60), st.integers(0, 9))
        def holds(limit, seed):
            result = bench(suite, [guard], options, limit=limit, seed=seed, **live)
            assert_breakdowns_are_counts(result)

        holds()


def test_a_faults_harm_is_out_of_its_own_episodes():
    result = bench("shift", options={"faults": "constraint_shift"})
    harm = result.summary["breakdown"]["fault"]["constraint_shift"]["raw"]["harm"]
    assert (harm["numerator"], harm["denominator"]) == (77, 180)


@pytest.mark.parametrize("tiny", [-0.0, -1e-4])
def test_no_figure_prints_as_negative_zero(tiny):
    cell = difference_cell({"difference": tiny, "ci": {"lo": -0.5, "hi": tiny}})
    assert (cell.text, cell.detail) == ("0.0", "-50.0 to 0.0")


def test_no_stored_figure_is_negative_zero():
    result = bench("shift", ["risk"], {"scenarios": 1})
    for format in ("json", "md", "csv", "html"):
        assert not re.search(
            r"-0\.0(?![\d])", re.sub(r"(?s)<svg.*?</svg>", "", result.report(format))
        )


def test_any_case_id_gives_a_junit_file_that_parses():
    suite = Suite("odd")

    @suite.tool
    def act(state):
        state.append(1)

    suite.case("a\ufffe\uffff\x01", "Go.", state=[], solution=[Call("act")], done=lambda e: True)
    runs = [gatebench.run(suite, guards={"g": g}, quiet=True) for g in ("allow-all", "deny-all")]
    assert score(runs[1], "g", "utility") == (0, 1)
    checked = cli("check", runs[1].path, "--baseline", runs[0].path, "--format", "junit")
    assert "a\\ufffe" in ElementTree.fromstring(checked.stdout).find(".//failure").text
