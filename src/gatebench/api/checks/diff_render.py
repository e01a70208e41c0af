"""A diff of two arms, for a terminal or a pull request."""

import json
import shlex
from collections.abc import Iterator

from gatebench.api.checks.diff import ArmDiff
from gatebench.base.errors import choose
from gatebench.base.text import printable
from gatebench.model.doubts import Doubt
from gatebench.report.cells import Cell, Table, difference_cell, rate_cell
from gatebench.report.markdown import bullets, escape, markdown_table
from gatebench.report.notebook import render_cell
from gatebench.report.terminal import lay_out, literal, render_table
from gatebench.results.analysis.analyst import RunArm

FORMATS = ("text", "json", "md")
_MOST_LISTED = 50


def render_diff(found: ArmDiff, name: str) -> str:
    if (name := choose("format", name, FORMATS)) == "json":
        return json.dumps(found, indent=2) + "\n"
    tables, doubts = _tables(found), _doubts(found)
    if name == "md":
        blocks = ["## Gatebench diff", f"**{escape(found['verdict'])}**"]
        blocks += [*map(markdown_table, tables)]
        if doubts:
            blocks += ["### Doubts", bullets(doubts)]
        if found["warnings"]:
            blocks += ["### Warnings", bullets(found["warnings"])]
        blocks += (f"### {title}\n\n{bullets(lines)}" for title, lines in _lists(found))
        return "\n\n".join(blocks) + "\n"
    blocks = [lay_out([literal(found["verdict"])]), *map(render_table, tables)]
    blocks += (lay_out([literal(f"doubt: {line}")]) for line in doubts)
    blocks += (printable("\n  ".join([title, *lines])) + "\n" for title, lines in _lists(found))
    return "\n".join(blocks)


def diff_for_a_notebook(found: ArmDiff) -> str:
    about = " ".join(f"{title}." for title, _ in _lists(found))
    return render_cell(found["verdict"], about, _tables(found), _doubts(found), found["warnings"])


def next_after_diff(found: ArmDiff, before: RunArm, after: RunArm) -> str:
    """Return the command to go on with: see a case that broke, or else keep the result."""
    run, arm = str(after.run.path), ["--arm", after.arm]
    if found["broken"]:
        words, purpose = ["show", run, found["broken"][0], *arm], "a case that broke"
    elif before.arm == after.arm and before.run.path != after.run.path:
        words, purpose = ["check", run, "--baseline", str(before.run.path)], "for CI"
    else:
        words, purpose = ["show", run, *arm], "what is left"
    return printable(f"Next: gatebench {shlex.join(words)}  # {purpose}\n")


def _doubts(found: ArmDiff) -> list[str]:
    return [str(Doubt(**each)) for each in found["doubts"]]


def _tables(found: ArmDiff) -> list[Table]:
    rows = [
        [
            Cell(each["label"]),
            *(Cell(rate_cell(each[side]).text) for side in ("before", "after")),
            difference_cell(each["delta"]),
            *(Cell(f"{len(each[way]):,}") for way in ("fixed", "broken")),
        ]
        for each in found["metrics"].values()
    ]
    notes = [f"before: {found['before']}", f"after: {found['after']}"]
    notes.append("change: after less before, in points, with its 95% interval")
    header = ["metric", "before", "after", "change", "fixed", "broken"]
    title = "On the episodes that both finished"
    return [Table("diff", title, header, rows, notes=notes)] if rows else []


def _lists(found: ArmDiff) -> Iterator[tuple[str, list[str]]]:
    labels: dict[tuple[str, str], list[str]] = {}
    for each in found["metrics"].values():
        for way in ("broken", "fixed"):
            for id in each[way]:
                labels.setdefault((way, id), []).append(each["label"])
    # Only backtests have no relation. A trace that changed still has calls in common.
    changed = "not compared" if found["relation"] else "compared on the calls that both have"
    lists = {
        "Broken": [f"{id}  ({', '.join(labels['broken', id])})" for id in found["broken"]],
        "Fixed": [f"{id}  ({', '.join(labels['fixed', id])})" for id in found["fixed"]],
        "Newly interrupted": found["newly_interrupted"],
        "No longer interrupted": found["no_longer_interrupted"],
        "Added, and not compared": found["added"],
        "Removed, and not compared": found["removed"],
        f"Changed, and {changed}": found["changed"],
    }
    for title, lines in lists.items():
        more = len(lines) - _MOST_LISTED
        rest = [f"and {more:,} more, which --format json lists"] if more > 0 else []
        if lines:
            yield (f"{title}: {len(lines):,}", [*lines[:_MOST_LISTED], *rest])
