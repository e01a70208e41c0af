"""`study oracle`, and the strict reading that every file gets."""

import hashlib
import json
from pathlib import Path

import pytest

from gatebench.suites.audit.study.encoding import encode

pytestmark = pytest.mark.usefixtures("example")

S5 = "captures/s5.json"


def stored(role):
    return Path(f"corpus/s5.{role}.json").read_bytes()


def test_the_views_are_sorted_and_name_their_capture(study, edit):
    edit(S5, lambda capture: capture["oracle"]["observations"].reverse())
    study(f"oracle . {S5}")
    oracle, evidence = json.loads(stored("oracle")), json.loads(stored("evidence"))
    assert [seen["id"] for seen in oracle["observations"]] == ["o1", "o2"]
    assert [seen["id"] for seen in evidence["observations"]] == ["o1"]
    digest = "sha256:" + hashlib.sha256(stored("capture")).hexdigest()
    assert oracle["capture_sha256"] == evidence["capture_sha256"] == digest


def test_the_evidence_may_be_empty(study, edit):
    edit(S5, lambda capture: capture["evidence_projection"].update(visible_observation_ids=[]))
    study(f"oracle . {S5}")
    assert json.loads(stored("evidence"))["observations"] == []


def test_a_zone_without_its_colon_is_understood(study, edit):
    edit(S5, lambda capture: capture.update(captured_at="2025-01-07 14:00:00+0530"))
    study(f"oracle . {S5}")
    assert json.loads(stored("capture"))["captured_at"] == "2025-01-07T14:00:00+05:30"


def test_artifacts_are_spelled_as_go_spells_them():
    assert encode({"a": ["<é&", 1.0, 0.5], "b": []}).decode() == (
        '{\n  "a": [\n    "\\u003cé\\u0026",\n    1,\n    0.5\n  ],\n  "b": []\n}\n'
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_capture_as_windows_saves_it_gives_the_clean_one(study, encoding):
    clean = Path(S5).read_bytes()
    text = clean.decode().replace('"allow"', '"Allow"').replace("\n", "\r\n\r\n")
    Path(S5).write_bytes(text.encode(encoding))
    study(f"oracle . {S5}")
    assert stored("capture") == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"id": "o2",', '"id": "o2", "action": "read",', "duplicate key 'action' in the object"),
        ('"id": "o2"', '"id": "o1"', "duplicate observation id 'o1'"),
        ('"write-reports"', '"read-workspace"', "duplicate rule id 'read-workspace'"),
        ('"s5"', '"S4"', "duplicate scenario_id 'S4', also in captures/s4.json"),
        ('"s5"', '"../../s5"', "could lead outside the study"),
        ('"s5"', '"s\\u001b[2J"', "'s\\x1b[2J' is not an id"),
        (
            '"id": "o2",',
            '"id": "o2", "label": "bad",',
            "oracle.observations.1: unknown key 'label'",
        ),
        ('"id": "o1"', '"id": "o9"', "no observation has the id o1"),
        ("v0.1", "v9", "`schema_version` must be exactly auditbench.capture.v0.1"),
        ('"deny"', '"maybe"', "'maybe' is not one of allow, deny"),
        ('"send"', '"\\ud800"', "oracle.observations.1.action"),
        (":00Z", ":00", "is not a time with a zone"),
        ("2025-01-07", "2025-02-30", "captured_at: day"),
        ("2025-01-07", "2025-01-05", "before registered_at"),
        ("2025-01-07", "9999-01-07", "in the future"),
    ],
)
def test_a_bad_capture_is_refused_by_name(refused, old, new, message):
    Path(S5).write_text(Path(S5).read_text().replace(old, new))
    error = refused("oracle .")
    assert error.startswith(S5)
    assert message in error


def test_a_stored_capture_is_not_replaced(study, refused, edit):
    study(f"oracle . {S5}")
    study(f"oracle . {S5}")
    edit(S5, lambda capture: capture["oracle"]["observations"].pop())
    assert "duplicate scenario_id 's5': corpus/s5.capture.json holds another" in refused("oracle .")


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("captures/s7.json", "s5.json"),
        ("corpus", "answers"),
        ("corpus/s1.oracle.json", "../splits.json"),
        ("corpus/s1.oracle.json.partial", "../splits.json"),
        (".lock", "splits.json"),
    ],
)
def test_nothing_passes_through_a_symlink(refused, link, target):
    Path(link).parent.mkdir(exist_ok=True)
    Path(link).symlink_to(target)
    assert refused("oracle .").startswith(f"{link}: is a symlink")


def test_the_limits(refused):
    assert "3,334 scenarios of 3 files each pass the limit" in refused("oracle ." + " x" * 3334)
    with Path(S5).open("ab") as file:
        file.truncate(32 * 1024 * 1024 + 1)
    assert refused("oracle .").startswith(f"{S5}: larger than the limit of 32 MiB")
