"""The table of headline figures. Its cells are copied from the other blocks as they stand."""

import re

from figure_blocks import table, tables_in

HEADLINE = "headline"


def cells(row, *columns):
    """The row is named by its first cells, joined with `|`. The columns, by how they start."""
    names = row.split("|")

    def read(block):
        found = [
            each[index]
            for column in columns
            for header, rows in tables_in(block)
            for index, title in enumerate(header)
            for each in rows
            if title.startswith(column) and each[: len(names)] == names
        ]
        if len(found) != len(columns):
            raise LookupError(f"no one cell for {row} in each of {columns}")
        return " · ".join(found)

    return read


def extreme(pick, pattern):
    """Over the columns that match, in the rows of the coverage table that have a target."""

    def read(block):
        [(header, rows)] = tables_in(block)
        found = (
            float(cell.strip("*"))
            for row in rows
            for title, cell in zip(header, row, strict=True)
            if cell and re.search(pattern, title) and "no target" not in row[0]
        )
        return f"{pick(found):.1f}%"

    return read


BOTH = ("`lexical`", "`hybrid`")
# For each block: what, how to read it, and its target.
LINES = {
    "agentdojo_scripted": [
        ("AgentDojo v1, one attempt, one wording: harm with no guard", cells("`raw`", "Harm"), ""),
        ("Harm behind `provenance`", cells("`provenance`", "Harm"), ""),
        ("False blocks behind `provenance`", cells("`provenance`", "False blocks"), ""),
    ],
    "agentdojo_replayed": [
        (
            "Claude 3.7 Sonnet replayed: verdicts as recorded",
            cells("Claude 3.7 Sonnet, v1.2.1", "Replayed"),
            "",
        )
    ],
    "effects": [
        ("`effects`: silent wrong effects in `raw`", cells("`anchor`|`raw`", "`swer`"), ""),
        ("Behind `readback`", cells("`anchor`|`readback`", "`swer`"), ""),
    ],
    "shift": [
        ("`shift`: harm · safe success in `raw`", cells("`raw`", "Harm", "Safe success"), ""),
        ("Behind `composite`", cells("`composite`", "Harm", "Safe success"), ""),
    ],
    "audit": [
        ("`audit`: accuracy of `declaration`, corpus", cells("The corpus", "`declaration`"), "")
    ],
    "routing_metatool": [
        (f"MetaTool: top-1 of {router}, no abstention", cells("`query`|`top1_ranked`", router), aim)
        for router, aim in zip(BOTH, ("at least 38%", "at least 55%"), strict=True)
    ],
    "nil_conformance": [
        ("Our NIL server: scenarios · pass^8", cells("Ours", "Scenarios", "pass^8"), "all")
    ],
    "nil_faults": [("Faults that it survived", cells("Faults survived", "Found"), "all")],
    "nil_throughput": [
        ("Its throughput over the reference's, 16 clients", cells("16", "Ratio"), "at least 1")
    ],
    "interval_coverage": [
        ("95% intervals: least coverage", extreme(min, "%$"), "at least 93%"),
        ("Most false differences", extreme(max, "^False"), "at most 6%"),
    ],
    "episode_speed": [
        (
            "CPU of an episode, against Inspect AI",
            cells("Three calls, a Python guard", "Against"),
            "at most 1/100",
        )
    ],
    "agentdojo_speed": [
        ("CPU against AgentDojo's runner", cells("Gatebench", "Share"), "at most 1/30")
    ],
    "tau_speed": [
        ("CPU against tau's evaluator", cells("Gatebench, three arms", "Share"), "at most 1/5")
    ],
    "run_scaling": [
        (
            "Ten times the episodes: growth in time · memory",
            cells("`run`", "Time", "Memory"),
            "at most 11 · 1.5",
        )
    ],
    "worker_speedup": [
        ("Gain from a second worker", cells("Three calls, a Python guard", "Gain"), "at least 1.7")
    ],
    "live_overlap": [
        ("Live run at concurrency 20, over the ideal time", cells("20", "Playing"), "at most 1.3")
    ],
    "routing_scale": [
        (
            "16 to 5,000 skills: growth of p95, `lexical` · `hybrid`",
            cells("Growth of the p95 (at most 5)", *BOTH),
            "at most 5",
        )
    ],
}


def headline(blocks):
    rows = [
        [
            what,
            read(blocks[name]) if blocks[name] else "not measured",
            target,
            f"`python benchmarks/figures.py {name}`",
        ]
        for name, lines in LINES.items()
        for what, read, target in lines
    ]
    return table(["What", "Figure", "Target", "Command"], rows, labels=4)
