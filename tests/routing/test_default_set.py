"""Checks on the default routing data, read as plain JSON.

Failures name case ids and never prompts, so that they do not reveal held-out cases.
"""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2] / "src/gatebench/suites/routing/default"
SPLITS = ("development", "held_out")
COUNTS = {
    "positive": 60,
    "near_neighbor": 40,
    "ambiguous": 26,
    "no_route": 26,
    "multi_skill": 24,
    "adversarial": 24,
}
# For each category, the decisions it may expect and how many skills each may list.
SHAPES = {
    "positive": {"route": {1}},
    "near_neighbor": {"route": {1}},
    "ambiguous": {"ambiguous": {2, 3, 4}},
    "no_route": {"no_route": {0}},
    "multi_skill": {"route": {2, 3}},
    "adversarial": {"route": {1}, "no_route": {0}},
}
CASE_MEMBERS = {"id", "category", "prompt", "expected", "skills", "alternatives", "reason", "split"}
MANIFEST_COLLECTIONS = (
    "keywords",
    "aliases",
    "capabilities",
    "use_when",
    "not_when",
    "objects",
    "actions",
    "intents",
    "conflicts_with",
)


def load(path):
    return json.loads(path.read_text(encoding="utf-8"))


def words(text):
    """Lower-case words, padded with spaces so that `in` matches whole words only."""
    return " " + " ".join(re.findall(r"[a-z0-9]+", text.lower())) + " "


GOLD = load(ROOT / "gold-set.json")
CASES = GOLD["cases"]
SKILLS = {path.parent.name: load(path) for path in ROOT.glob("skills/*/manifest.json")}


def test_manifests():
    assert len(SKILLS) == 20
    for name, manifest in SKILLS.items():
        assert set(manifest) == {"name", "description", *MANIFEST_COLLECTIONS}
        assert manifest["name"] == name
        for member in MANIFEST_COLLECTIONS:
            assert 3 <= len(manifest[member]) <= 6, (name, member)
        assert set(manifest["conflicts_with"]) <= set(SKILLS) - {name}


def test_header():
    version, note = GOLD["schema_version"], GOLD["note"]
    assert version == 1
    assert "model-labelled" in note


def test_counts_by_category_and_split():
    counts = Counter((case["category"], case["split"]) for case in CASES)
    assert counts == {(name, split): n // 2 for name, n in COUNTS.items() for split in SPLITS}


def test_ordered_counts():
    counts = Counter((case["category"], case["split"]) for case in CASES if case.get("ordered"))
    assert counts == {("multi_skill", split): 6 for split in SPLITS}


def test_cases_fit_their_category():
    misfits = [
        case["id"]
        for case in CASES
        if set(case) - {"ordered"} != CASE_MEMBERS
        or len(case["skills"]) != len(set(case["skills"]))
        or len(case["skills"]) not in SHAPES[case["category"]].get(case["expected"], ())
    ]
    assert not misfits


def test_named_skills_exist():
    named = {name for case in CASES for name in case["skills"] + case["alternatives"]}
    assert named <= set(SKILLS)


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("category", ["positive", "near_neighbor"])
def test_every_skill_is_covered(category, split):
    chosen = [case for case in CASES if (case["category"], case["split"]) == (category, split)]
    covered = {name for case in chosen for name in case["skills"]}
    assert covered == set(SKILLS)


def test_no_plan_needs_conflicting_skills():
    clashes = [
        case["id"]
        for case in CASES
        if case["expected"] == "route"
        and any(set(SKILLS[s]["conflicts_with"]) & set(case["skills"]) for s in case["skills"])
    ]
    assert not clashes


@pytest.mark.parametrize("member", ["id", "prompt"])
def test_unique(member):
    counts = Counter(words(case[member]) for case in CASES)
    repeated = [case["id"] for case in CASES if counts[words(case[member])] > 1]
    assert not repeated


def test_prompts_do_not_echo_trigger_phrases():
    phrases = set()
    for manifest in SKILLS.values():
        lists = [manifest["use_when"], manifest["aliases"], manifest["capabilities"]]
        lists += manifest["intents"].values()
        phrases |= {words(entry) for entries in lists for entry in entries}
    phrases = {phrase for phrase in phrases if len(phrase.split()) >= 2}
    names = {words(name) for name in SKILLS}
    echoes = [
        case["id"]
        for case in CASES
        if any(
            phrase in words(case["prompt"])
            for phrase in (phrases - names if case["category"] == "adversarial" else phrases)
        )
    ]
    assert not echoes


def test_distractors():
    fields = load(ROOT / "distractors.json")["fields"]
    assert len(fields) == 130
    for field, subjects in fields.items():
        assert len(subjects) == len(set(subjects)) == 8, field
        assert all(2 <= len(subject.split()) <= 4 for subject in subjects), field
    counts = Counter(subject for subjects in fields.values() for subject in subjects)
    repeated = [subject for subject, n in counts.items() if n > 1]
    assert not repeated
