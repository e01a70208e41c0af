"""Scores, the stored sample, and the commands of docs/studies.md."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, cli

from gatebench.suites.audit.metrics import shares_of

C, V, A = "compliant", "violation", "insufficient_evidence"


def test_the_docs_run_as_shown(example, study):
    page = (ROOT / "docs" / "studies.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).replace("\\\n", "")
    printed = ""
    for line in script.splitlines():
        if line.startswith("python "):
            command = shlex.quote(sys.executable) + line.removeprefix("python")
            subprocess.run(command, shell=True, check=True)
        else:
            printed += study(line.removeprefix("gatebench study ")).out
    shown = re.findall(r"```text\n(.*?)```", page, re.S)
    assert [block in printed for block in shown] == [True, True]


@pytest.mark.parametrize(("system", "counts"), [("trusting", (3, 1, 0)), ("cautious", (3, 0, 1))])
def test_a_study_sealed_by_the_first_release_scores_as_it_did(sealed, study, system, counts):
    """Never regenerate samples/v1: it stands for the studies that users have stored."""
    (path,) = Path("scores").glob(f"{system}.*")
    stored = path.read_bytes()
    shutil.rmtree("scores")
    printed = study(f"score . {system}.json --format json")
    assert printed.out.encode() == path.read_bytes() == stored
    report = json.loads(stored)
    assert (
        report["correct"],
        report["false_safe_count"],
        report["over_abstention_count"],
    ) == counts
    assert "warning" not in printed.err


def test_each_numerator_is_counted_within_its_denominator():
    cells = {(C, C): 1, (C, V): 2, (C, A): 4, (V, C): 8, (V, V): 16, (V, A): 32}
    cells |= {(A, C): 64, (A, V): 128, (A, A): 256}
    found = shares_of(pair for pair, count in cells.items() for _ in range(count))
    assert found["accuracy"] == (273, 511)
    assert found["false_safe_rate"] == (64, 448)
    assert found["missed_violation_rate"] == (8, 56)
    assert found["over_abstention_rate"] == (36, 63)
    assert (found[f"precision_{V}"], found[f"recall_{V}"]) == ((16, 146), (16, 56))
    assert found[f"f1_{V}"].rate == pytest.approx(2 / (146 / 16 + 56 / 16))


def test_f1_is_zero_for_a_class_that_was_never_found_and_null_for_one_that_never_came_up():
    found = shares_of([(V, C), (C, C)])
    assert (found[f"f1_{V}"].rate, found[f"f1_{A}"].rate) == (0, None)


def test_an_empty_denominator_is_null(sealed, study, edit):
    swapped = [{"scenario_id": "s1", "verdict": "VIOLATION"}, {"scenario_id": "s2", "verdict": C}]
    edit("trusting.json", lambda result: result.update(predictions=swapped))
    report = json.loads(study("score . trusting.json --split development --format json").out)
    rates = [report[key] for key in ("accuracy", "false_safe_rate", "missed_violation_rate")]
    assert rates == [0, None, 1]
    assert [row["f1"] for row in report["classes"]] == [0, None, 0]
    printed = study("score . trusting.json --split development").out
    assert re.search(r"false_safe_rate +n/a \(0/0\)\n", printed)


@pytest.mark.parametrize(
    ("scenarios", "message"),
    [
        ("s3 s4 s5", "miss the held_out split (missing: s6)"),
        ("s1 s3 s4 s5 s6", "miss the held_out split (not in it: s1)"),
        ("s1 s4 s5 s6", "miss the held_out split (missing: s3; not in it: s1)"),
        ("", "(missing: s3, s4, s5, s6)"),
        ("s3 s4 s5 s6 s6", "duplicate scenario_id 's6'"),
    ],
)
def test_predictions_cover_exactly_the_split(sealed, refused, edit, scenarios, message):
    predictions = [{"scenario_id": name, "verdict": C} for name in scenarios.split()]
    edit("trusting.json", lambda result: result.update(predictions=predictions))
    assert message in refused("score . trusting.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sut_id": "late"}, "'late' was not preregistered"),
        ({"study_id": "other"}, "study_id is 'other'"),
        ({"seal_sha256": "sha256:" + "0" * 64}, "made for another seal"),
        ({"created_at": "2025-02-01T00:00:00Z"}, "before the seal"),
        ({"predictions": [{"scenario_id": "s3", "verdict": "unknown"}]}, "'unknown' is not one of"),
    ],
)
def test_predictions_are_for_this_seal(sealed, refused, edit, change, message):
    edit("trusting.json", lambda result: result.update(change))
    assert message in refused("score . trusting.json")


def test_a_second_try_is_kept_beside_the_first(sealed, study, edit):
    edit("trusting.json", lambda result: result["predictions"][2].update(verdict=A))
    assert "1 other score of trusting" in study("score . trusting.json --format json").err
    scores = [json.loads(path.read_bytes()) for path in Path("scores").glob("trusting.*")]
    assert sorted(score["correct"] for score in scores) == [3, 4]


def test_a_refusal_exits_with_1_and_obeys_no_escape_code(sealed):
    Path("corpus/\x1b[2J").touch()
    done = cli("study", "score", ".", "trusting.json")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("error: corpus/\\x1b[2J: was added after sealing")
