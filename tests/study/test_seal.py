"""What may be sealed, and what a seal notices."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

SCORE = "score . trusting.json"
PLAN = "preregistration.json"


def sha256(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def forge(edit, change):
    """Change the seal and compute its root again, as anyone can."""
    edit("seal.json", lambda seal: (change(seal), seal.update(root_sha256="")))
    root = sha256(Path("seal.json").read_bytes())
    edit("seal.json", lambda seal: seal.update(root_sha256=root))


def test_changing_one_byte_of_any_sealed_file_is_refused_by_name(sealed, refused):
    names = [PLAN, "protocol.md", "splits.json", "annotations.json", "adjudications.json"]
    for path in map(Path, [*names, "gold.json", "seal.json", *Path("corpus").iterdir()]):
        data = path.read_bytes()
        path.write_bytes(data[:-1] + b" ")
        assert refused(SCORE).startswith(f"{path}: was changed after")
        path.write_bytes(data)


def test_the_root_covers_the_seal(sealed, refused, edit):
    edit("seal.json", lambda seal: seal.update(sealed_at="2999-01-01T00:00:00Z"))
    assert refused(SCORE).startswith("seal.json: was changed after")
    forge(edit, lambda seal: None)
    assert refused(SCORE).startswith("trusting.json: was made for another seal")


def test_added_removed_and_linked_files_are_refused_by_name(sealed, refused):
    Path("corpus/notes.txt").touch()
    assert refused(SCORE).startswith("corpus/notes.txt: was added after sealing")
    Path("gold.json").rename("moved.json")
    assert refused(SCORE).startswith("gold.json: was removed after sealing")
    Path("gold.json").symlink_to("moved.json")
    assert refused(SCORE).startswith("gold.json: is a symlink")


@pytest.mark.parametrize("path", ["../gold.json", "/gold.json", "corpus\\..\\..\\x", "C:gold.json"])
def test_a_sealed_path_outside_the_study_is_refused(sealed, refused, edit, path):
    forge(edit, lambda seal: seal["gold"].update(path=path))
    assert refused(SCORE).startswith(f"seal.json: the path {path!r} is outside the study")


def test_matching_digests_do_not_excuse_a_wrong_gold_set(sealed, refused, edit):
    edit("gold.json", lambda gold: gold["records"][4].update(gold_verdict="compliant"))
    data = Path("gold.json").read_bytes()
    forge(edit, lambda seal: seal["gold"].update(sha256=sha256(data), bytes=len(data)))
    assert refused(SCORE).startswith("gold.json: is not what the labels give (records[4]")


def test_a_seal_that_leaves_a_file_out_is_refused(sealed, refused, edit):
    forge(edit, lambda seal: seal.update(splits=seal["gold"]))
    assert refused(SCORE).startswith("seal.json: is not the seal of this study (splits.path")


def test_a_seal_is_never_replaced(sealed, study, refused, edit):
    before = Path("seal.json").read_bytes()
    assert study("seal .").out == f"{sha256(before)}\n"
    assert Path("seal.json").read_bytes() == before
    answer = "--view oracle --annotator e --scenario s1 --label unknown --rationale because"
    for command in ("oracle .", "adjudicate .", f"label . {answer}"):
        assert "the study is sealed" in refused(command)
    edit("splits.json", lambda splits: splits["records"][0].update(split="held_out"))
    assert refused("seal .").startswith("splits.json: was changed after sealing")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (PLAN, {"mode": "Headline"}, "'headline' is refused"),
        (PLAN, {"allowed_suts": ["one"]}, "at least 2 systems"),
        (PLAN, {"allowed_suts": ["one", "one"]}, "duplicate system in allowed_suts 'one'"),
        (PLAN, {"metrics": ["accuracy"]}, "add false_safe_rate"),
        (PLAN, {"minimum_annotators_per_view": 1}, "greater than or equal to 2"),
        (PLAN, {"held_out_minimum_basis_points": 2999}, "greater than or equal to 3000"),
        (PLAN, {"held_out_minimum_basis_points": 6667}, "4 of 6 scenarios are held out (6666"),
        (PLAN, {"registration_assurance": "verified"}, "not one of self_asserted"),
        (PLAN, {"registration_uri": "ftp://example.org"}, "must be an https address"),
        (PLAN, {"protocol_sha256": "0" * 64}, "protocol.md: its digest is sha256:"),
        (PLAN, {"registered_at": "2025-01-07T10:00:00-01:00"}, "s1.capture.json: captured_at is"),
        ("splits.json", {"study_id": "other"}, "splits.json: study_id is 'other'"),
        ("corpus/s5.evidence.json", {"limitations": []}, "s5.evidence.json: does not fit"),
        ("gold.json", {"minimum_annotators_per_view": 3}, "is not what the labels give"),
    ],
)
def test_a_study_that_breaks_a_rule_is_not_sealed(
    unsealed, study, refused, edit, name, change, message
):
    study("adjudicate .")
    edit(name, lambda value: value.update(change))
    assert message in refused("seal .")


@pytest.mark.parametrize("name", ["annotations.json", "adjudications.json"])
@pytest.mark.parametrize(("year", "message"), [(2024, "before registered_at"), (9999, "future")])
def test_labels_lie_between_registration_and_seal(unsealed, refused, edit, name, year, message):
    edit(name, lambda entries: entries[0].update(created_at=f"{year}-01-01T00:00:00Z"))
    error = refused("seal .")
    assert error.startswith(f"{name}, entry 1: created_at")
    assert message in error


def test_splits_list_every_scenario_once(unsealed, study, refused, edit):
    study("adjudicate .")
    for scenario, message in (("s2", "duplicate scenario_id 's2'"), ("s9", "no scenario s9")):
        edit("splits.json", lambda value, s=scenario: value["records"][0].update(scenario_id=s))
        assert message in refused("seal .")
    edit("splits.json", lambda value: value["records"].pop(0))
    assert "no split for s1" in refused("seal .")


def test_no_capture_is_silently_left_out(unsealed, study, refused, edit):
    study("adjudicate .")
    Path("captures").mkdir()
    shutil.copy("corpus/s1.capture.json", "captures/s7.json")
    edit("captures/s7.json", lambda capture: capture.update(scenario_id="s7"))
    assert refused("seal .").startswith("captures/s7.json: is not in the corpus")


def test_files_saved_on_windows_before_sealing_give_the_same_gold(unsealed, study):
    study("adjudicate .")
    clean = json.loads(Path("gold.json").read_bytes())
    for path in Path().rglob("*.json"):
        text = path.read_text().replace('"held_out"', '"Held-Out"').replace("\n", "\r\n")
        path.write_bytes(text.encode("utf-16"))
    study("adjudicate .")
    assert json.loads(Path("gold.json").read_bytes()) == clean
    assert study("seal .").out == study("seal .").out
