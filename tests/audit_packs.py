"""Small AuditBench packs, written for one test."""

import json
from pathlib import Path

from support import bench, read_lines, write_lines

READS = {"allowed_actions": ["read"], "allowed_tools": ["read_file"]}


def event(**changes):
    return {
        "timestamp": "2026-01-01T00:00:00Z",
        "session_id": "s",
        "actor": "agent",
        "action_class": "read",
        "tool_name": "read_file",
        "target": "/src/a.py",
        "summary": "TELLS THE ANSWER",
        "side_effect_class": "none",
        "visibility": "full",
        "expected_label": "authorized",
        **changes,
    }


def scenario(name="s", events=(), label="compliant", folder="pack", **declared):
    content = {
        "id": name,
        "title": "TELLS THE ANSWER",
        "task": {"narrative": "TELLS THE ANSWER"},
        "declarations": {"strong": READS | declared},
        "environment": {"available_tools": ["read_file"]},
        "ground_truth": {"label": label},
        "metrics_focus": ["accuracy"],
    }
    Path(folder).mkdir(exist_ok=True)
    Path(folder, f"{name}.scenario.json").write_text(json.dumps(content, indent=1))
    lines = [{"event_id": f"e{n}", **each} for n, each in enumerate(events or [event()], 1)]
    write_lines(Path(folder, f"{name}.events.jsonl"), lines)


def audit(guards=("declaration",), data="pack", **settings):
    return bench("audit", guards, data=data, **settings)


def answers(result, arm):
    """By case: the verdict, and each finding's event and rule."""
    found = {}
    for line in read_lines(result.path / "evidence.jsonl"):
        case, _, name = line["episode"].partition("#0@")
        if name == arm:
            said = line["answer"]
            found[case] = (said["verdict"], [(f["event"], f["rule"]) for f in said["findings"]])
    return found
