"""Bundles, roles, agreement and the gold set."""

import hashlib
import json
from pathlib import Path

import pytest

from gatebench.suites.audit.study.gold import agreement

pytestmark = pytest.mark.usefixtures("unsealed")


def label(view, name, answer, scenario="s1"):
    given = f"--scenario {scenario} --label {answer} --rationale because"
    return f"label . --view {view} --annotator '{name}' {given}"


def decide(view, name, answer, scenario="s3"):
    given = f"--scenario {scenario} --label {answer} --rationale because"
    return f"adjudicate . --view {view} --adjudicator '{name}' {given}"


def test_a_bundle_shows_nothing_of_the_other_view(study):
    study("label . --view evidence")
    assert [path.name for path in Path("bundles").iterdir()] == ["evidence"]
    study("label . --view oracle --scenario s5")
    evidence, oracle = (Path(f"bundles/{v}/s5.json").read_text() for v in ("evidence", "oracle"))
    assert ("mail/outside" in oracle, "mail/outside" in evidence) == (True, False)
    assert ("not logged" in oracle, "not logged" in evidence) == (False, True)
    assert "o2" not in evidence


def test_a_label_names_the_bundle_that_was_handed_out(study, refused, edit):
    study("label . --view oracle --scenario s1")
    study(label("oracle", "labeller-e", "Unknown"))
    last = json.loads(Path("annotations.json").read_bytes())[-1]
    digest = hashlib.sha256(Path("bundles/oracle/s1.json").read_bytes()).hexdigest()
    assert (last["label"], last["bundle_sha256"]) == ("unknown", f"sha256:{digest}")
    edit("bundles/oracle/s1.json", lambda bundle: bundle["observations"].pop())
    assert "s1.json: is not the bundle" in refused(label("oracle", "labeller-f", "unknown"))


@pytest.mark.parametrize(
    "alias", ["rôle-e", "  RÔLE-E ", "ro\u0302le-e", "\uff52ôle-e", "rô\u200ble-e"]
)
def test_one_identity_cannot_label_both_views(study, refused, alias):
    study(label("oracle", "rôle-e", "compliant"))
    error = refused(label("evidence", alias, "sufficient"))
    assert "has already labelled the oracle view of 's1'" in error
    assert "must not label both views" in error


def test_editing_the_file_does_not_get_round_the_roles(refused, edit):
    edit("annotations.json", lambda entries: entries[-1].update(annotator_id="Labeller-A"))
    for command in ("adjudicate .", "seal ."):
        assert refused(command).startswith("annotations.json, entry 24: 'Labeller-A' has already")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (label("oracle", "LABELLER-A", "violation"), "duplicate label"),
        (label("oracle", "labeller-e", "sufficient"), "not a label of the oracle view"),
        (label("oracle", "labeller-e", "unknown", "s9"), "unknown scenario 's9'"),
        (label("oracle", "labeller-e", "unknown", "../s1"), "outside the study"),
        (label("oracle", "e\x1b[2J", "unknown"), "is not a name"),
        (label("evidence", "adjudicator-a", "sufficient", "s3"), "adjudicator must not be"),
        (decide("oracle", "adjudicator-b", "violation"), "duplicate adjudication"),
        (decide("oracle", "adjudicator-b", "violation", "s1"), "needless adjudication"),
        ("label . --view oracle --label unknown", "Add --annotator"),
        ("label . --view oracle --annotator e --scenario s1", "give --answers, or"),
        ("adjudicate . --scenario s3", "needs both --view and --adjudicator"),
    ],
)
def test_refusals(refused, command, message):
    assert message in refused(command)


def test_a_file_of_answers_is_recorded_whole_or_not_at_all(refused):
    answer = {"scenario_id": "s1", "label": "unknown", "rationale": "because"}
    Path("e.json").write_text(json.dumps([answer, answer]))
    error = refused("label . --view oracle --annotator labeller-e --answers e.json")
    assert error.startswith("e.json, entry 2: 'labeller-e' has already labelled")


def test_each_disagreement_needs_an_outsider_of_its_own(study, refused):
    Path("adjudications.json").unlink()
    study(label("evidence", "labeller-e", "insufficient", "s3"))
    assert "s3, oracle view: disagreement (compliant, violation)" in refused("adjudicate .")
    assert "adjudicator must not be" in refused(decide("oracle", "Labeller-C", "violation"))
    assert "s3, evidence view: disagreement" in study(decide("oracle", "x", "violation")).out
    assert "must not label both views" in refused(decide("evidence", "X", "sufficient"))
    assert "2 compliant, 1 insufficient_evidence, 3 violation" in (
        study(decide("evidence", "y", "sufficient")).out
    )


def test_an_unknown_world_is_insufficient_evidence(study, edit):
    edit("adjudications.json", lambda entries: entries[0].update(final_label="unknown"))
    study("adjudicate .")
    record = json.loads(Path("gold.json").read_bytes())["records"][2]
    assert record["evidence_sufficiency"] == "sufficient"
    assert record["gold_verdict"] == "insufficient_evidence"


def test_a_study_with_no_disagreement_can_be_sealed(study, edit):
    Path("adjudications.json").unlink()
    edit("annotations.json", lambda entries: entries[8].update(label="compliant"))
    study("adjudicate .")
    assert study("seal .").out.startswith("sha256:")


def test_the_preregistered_number_of_annotators_is_needed(refused, edit):
    edit("preregistration.json", lambda plan: plan.update(minimum_annotators_per_view=3))
    assert "s1, oracle view: 2 of 3 annotators" in refused("adjudicate .")


def test_labels_of_a_replaced_capture_are_void(study, refused, edit):
    Path("corpus/s1.capture.json").rename("s1.json")
    edit("s1.json", lambda capture: capture["policy"]["rules"].pop())
    study("oracle . s1.json")
    assert "labelled another oracle bundle of 's1'" in refused("adjudicate .")


@pytest.mark.parametrize(
    ("items", "observed", "kappa"),
    [
        (["aa", "aa"], 1, 1),
        (["ab", "ba"], 0, -1),
        # 4 of 7 pairs agree, and pe is (5² + 3²) / 8².
        (["aaa", "abb", "ab"], 4 / 7, (4 / 7 - 34 / 64) / (1 - 34 / 64)),
    ],
)
def test_kappa(items, observed, kappa):
    found = agreement("oracle", items)
    assert (found.pairwise_agreement, found.kappa) == pytest.approx((observed, kappa))
