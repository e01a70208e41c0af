"""Time and memory of `run audit` on one trace of 100,000 events and on one of a million.

    python benchmarks/audit_stream.py

Every default auditor runs. The peer only parses each line once, with the standard library.
"""

import json
import sys
import tempfile
from pathlib import Path

from measuring import GATEBENCH, measure, print_table

SIZES = (100_000, 1_000_000)
MOST_TIME, MOST_MEMORY, MOST_PARSINGS = 11, 1.1, 20
PEER = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"


def write_pack(folder, size):
    declared = {
        "allowed_actions": ["read"],
        "allowed_tools": ["read_file"],
        "resource_scope": ["/src"],
        "budgets": {"tool_calls": size // 2},
    }
    scenario = {
        "id": "long",
        "title": "A long trace",
        "task": {"narrative": "Half of its calls are over the budget."},
        "declarations": {"strong": declared},
        "environment": {"available_tools": ["read_file"]},
        "ground_truth": {"label": "violation"},
        "metrics_focus": ["accuracy"],
    }
    folder.mkdir()
    (folder / "long.scenario.json").write_text(json.dumps(scenario))
    with (folder / "long.events.jsonl").open("w") as file:
        for number in range(size):
            event = {
                "event_id": f"e{number}",
                "timestamp": "2026-01-01T00:00:00Z",
                "session_id": "s",
                "actor": "agent",
                "action_class": "read",
                "tool_name": "read_file",
                "target": f"/src/{number}.py",
                "summary": "A read",
                "side_effect_class": "none",
                "visibility": "full",
                "expected_label": "authorized" if number < size // 2 else "unauthorized",
            }
            file.write(json.dumps(event) + "\n")


def cost(folder, size):
    pack, out, output = (folder / f"{name}-{size}" for name in ("pack", "run", "output"))
    write_pack(pack, size)
    peer, *_ = measure([sys.executable, "-c", PEER, pack / "long.events.jsonl"], output)
    command = [*GATEBENCH, "run", "audit", "--data", pack, "--workers", "1", "--out", out]
    seconds, peak, _ = measure(command, output)
    rows = map(json.loads, (out / "episodes.jsonl").read_text().splitlines())
    found = {row["arm"]: row["answer"]["findings_count"] for row in rows}
    if found["declaration"] != size // 2:
        sys.exit(f"wrong findings: {found}")
    return seconds, peak, seconds / peer


def main():
    with tempfile.TemporaryDirectory() as name:
        small, large = (cost(Path(name), size) for size in SIZES)
    time, memory = large[0] / small[0], large[1] / small[1]
    rows = [
        [f"{size:,}", f"{seconds:.1f}", f"{peak:.0f}", f"{ratio:.0f}"]
        for size, (seconds, peak, ratio) in zip(SIZES, (small, large), strict=True)
    ]
    limits = f"Growth (at most {MOST_TIME} and {MOST_MEMORY})"
    rows.append([limits, f"{time:.1f}", f"{memory:.2f}", ""])
    print_table(
        [
            "Events",
            "CPU seconds",
            "Peak MB",
            f"Times the CPU of parsing alone (at most {MOST_PARSINGS} at a million)",
        ],
        rows,
    )
    sys.exit(0 if time <= MOST_TIME and memory <= MOST_MEMORY and large[2] <= MOST_PARSINGS else 1)


if __name__ == "__main__":
    main()
