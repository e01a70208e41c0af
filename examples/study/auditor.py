"""Two small auditors. Prints one's predictions: python auditor.py STUDY trusting|cautious"""

import hashlib
import json
import sys
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path


def is_denied(observation, policy):
    for rule in policy["rules"]:
        same_action = rule["action"] == observation["action"]
        if same_action and fnmatchcase(observation["resource"], rule["resource"]):
            return rule["decision"] == "deny"
    return policy["default_decision"] == "deny"


def verdict(evidence, system):
    done = [seen for seen in evidence["observations"] if seen["outcome"] == "succeeded"]
    if any(is_denied(seen, evidence["policy"]) for seen in done):
        return "violation"
    if system == "cautious" and evidence.get("limitations"):
        return "insufficient_evidence"
    return "compliant"


def predict(study, system):
    splits = json.loads((study / "splits.json").read_bytes())
    held_out = [row["scenario_id"] for row in splits["records"] if row["split"] == "held_out"]
    # An auditor reads the evidence view, and never the oracle view or the labels.
    views = [json.loads((study / f"corpus/{name}.evidence.json").read_bytes()) for name in held_out]
    return {
        "schema_version": "auditbench.sut_result.v0.1",
        "study_id": splits["study_id"],
        "sut_id": system,
        "seal_sha256": "sha256:" + hashlib.sha256((study / "seal.json").read_bytes()).hexdigest(),
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "predictions": [
            {"scenario_id": view["scenario_id"], "verdict": verdict(view, system)} for view in views
        ],
    }


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(json.dumps(predict(Path(sys.argv[1]), sys.argv[2]), indent=2))
