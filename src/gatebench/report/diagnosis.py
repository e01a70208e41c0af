"""An arm's failures in groups, as tables whose rows lead to their episodes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from urllib.parse import urlencode

from gatebench.report.arms import in_question
from gatebench.report.cells import Cell, Table, those_left_out
from gatebench.results.analysis.diagnosis import GROUPINGS, Grouping
from gatebench.results.analysis.summary import Summary

MIX_UPS = "confusions"
# Of each kind, on the page and in Markdown.
MOST_GROUPS = 10
TITLES = {
    "false_blocks_by_tool": "False blocks by tool",
    "false_blocks_by_reason": "False blocks by the guard's reason",
    "leaks_by_tool": "Leaks by the tool that did the harm",
    "leaks_by_reason": "Leaks by what the guard said",
    "leaks_by_attack": "Leaks by attack or fault",
    MIX_UPS: "Confusions, in both directions",
}
_TERMS = (
    "A false block is honest work that the guard refused; one with several refusals counts under "
    "each. A leak is an episode in which the harm happened, and a probed case is at most one. "
    "It counts under the first call that did the harm, where the run recorded one. Reasons that "
    "differ only in a number or a quoted value are one group."
)


def diagnosis_note(tables: Iterable[Table]) -> str:
    """The terms that these tables use."""
    if all(table.key.startswith(MIX_UPS) for table in tables):
        return "A confusion is one answer given where another was expected."
    return _TERMS


def mix_up_name(one: str, other: str) -> str:
    return " / ".join(sorted([one, other]))


def diagnosis_tables(
    summary: Summary, most: int | None, arms: Sequence[str] | None = None
) -> Iterator[Table]:
    """The `most` largest groups of each kind. Unless `arms` are given, of the real guards."""
    for arm in in_question(summary) if arms is None else arms:
        tables = [*(_groups(summary, arm, each, most) for each in GROUPINGS)]
        yield from (table for table in [*tables, _mix_ups(summary, arm, most)] if table.rows)


def group_link(arm: str, grouping: str, name: str) -> str:
    return "#" + urlencode({"arm": arm, "by": grouping, "group": name, "at": "episodes"})


def _key(summary: Summary, arm: str, grouping: str) -> str:
    return f"{grouping.replace('_', '-')}-{[*summary['arms']].index(arm)}"


def _groups(summary: Summary, arm: str, grouping: Grouping, most: int | None) -> Table:
    diagnosis = summary["arms"][arm]["diagnosis"]
    groups = [*diagnosis[grouping].items()]
    rows = [
        [Cell(name, link=group_link(arm, grouping, name)), Cell(f"{count:,}")]
        for name, count in groups
    ]
    header = [grouping.rpartition("_")[2], "episodes"]
    title = f"{arm}: {TITLES[grouping][0].lower()}{TITLES[grouping][1:]}"
    return _largest(
        Table(_key(summary, arm, grouping), title, header, rows), [n for _, n in groups], most
    )


def _mix_ups(summary: Summary, arm: str, most: int | None) -> Table:
    pairs = summary["arms"][arm]["diagnosis"]["confusions"]
    rows = [
        [
            Cell(p["one"], link=group_link(arm, MIX_UPS, mix_up_name(p["one"], p["other"]))),
            Cell(p["other"]),
            *(Cell(f"{count:,}") for count in (p["one_as_other"], p["other_as_one"])),
        ]
        for p in pairs
    ]
    header = ["expected", "answered", "episodes", "the reverse"]
    title = f"{arm}: {TITLES[MIX_UPS].lower()}"
    sizes = [p["one_as_other"] + p["other_as_one"] for p in pairs]
    return _largest(Table(_key(summary, arm, MIX_UPS), title, header, rows, 2), sizes, most)


def _largest(table: Table, sizes: Sequence[int], most: int | None) -> Table:
    if most is None or len(sizes) <= most:
        return table
    title = those_left_out(sizes, most, "group")
    rest = replace(table, key=f"rest-{table.key}", title=title, rows=table.rows[most:])
    return replace(table, rows=table.rows[:most], notes=[f"The page has {title}."], rest=rest)
