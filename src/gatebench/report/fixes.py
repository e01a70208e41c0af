"""What to fix in a guard, as tables for the page and Markdown, and as lines for `show`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal
from urllib.parse import urlencode

from rich import box
from rich.console import JustifyMethod
from rich.table import Table as RichTable

from gatebench.base.text import clip, count_of, listed
from gatebench.report.arms import in_question
from gatebench.report.cells import Cell, Table
from gatebench.report.terminal import lay_out, literal
from gatebench.results.analysis.fixes import Fixes, RouteCell, SmallestLeak
from gatebench.results.analysis.summary import Summary

_NO_CALL = "(no call is known)"
_MOST_CALLS, _LONGEST_CALL = 3, 200


def fix_tables(summary: Summary, arm: str) -> list[Table]:
    """Return an arm's table of routes, and then its smallest leaks. Empty if it has neither."""
    if (fixes := summary["arms"][arm].get("fixes")) is None:
        return []
    key = f"fix-{[*summary['arms']].index(arm)}"
    by_route = [
        [Cell(f"{cell['goal']}: {cell['route']}", _remark(cell)), *_leak_cells(leak)]
        for cell, leak in _open_cells(fixes)
    ]
    by_change = [
        [Cell(each["change"], count_of(each["cases"], "leak")), *_leak_cells(each["smallest"])]
        for each in fixes["changes"]
    ]
    title, header = f"{arm}: the smallest leak", ["calls that got through", "episode"]
    tables = [
        route_table(fixes, f"{key}-routes", f"{arm}: routes open"),
        Table(f"{key}-leaks", f"{title} of each open cell", ["cell", *header], by_route, 3),
        Table(f"{key}-other-leaks", f"{title} of each change", ["change", *header], by_change, 3),
    ]
    return [table for table in tables if table.rows]


def route_table(fixes: Fixes, key: str, title: str) -> Table:
    """Return kinds of goal by kinds of route, with how many routes of each cell are open."""
    cells = {(cell["goal"], cell["route"]): [cell] for cell in fixes["routes"]}
    goals, routes = ([*dict.fromkeys(pair[side] for pair in cells)] for side in (0, 1))
    rows = [[Cell(goal), *(_count(*cells.get((goal, r), ())) for r in routes)] for goal in goals]
    return Table(key, title, ["kind of goal", *routes], rows, notes=[*_notes(fixes["routes"])])


def routes_compared(summary: Summary) -> list[Table]:
    """Return the guards' open routes side by side. Empty unless several guards have routes."""
    fixes = {name: summary["arms"][name].get("fixes") for name in in_question(summary)}
    cells = {name: own["routes"] for name, own in fixes.items() if own and own["routes"]}
    if len(cells) < 2:
        return []

    def table(by: Literal["goal", "route"]) -> Table:
        kinds = dict.fromkeys(cell[by] for own in cells.values() for cell in own)
        rows = [
            [Cell(kind), *(_count(*(c for c in own if c[by] == kind)) for own in cells.values())]
            for kind in kinds
        ]
        title, header = f"Routes that each guard leaves open, by kind of {by}", f"kind of {by}"
        return Table(f"compared-by-{by}", title, [header, *cells], rows)

    every = [cell for own in cells.values() for cell in own]
    return [table("goal"), replace(table("route"), notes=[*_legend(every)])]


def _count(*cells: RouteCell) -> Cell:
    def total(name: Literal["open", "routes", "approved", "unknown"]) -> int:
        return sum(cell[name] for cell in cells)

    if not cells:
        return Cell("-")
    more = (f"{total(name):,} {name}" for name in ("approved", "unknown") if total(name))
    return Cell(f"{total('open')}/{total('routes')}", ", ".join(more))


def _legend(cells: Sequence[RouteCell]) -> Iterator[str]:
    yield "Each cell: routes that did the harm / routes that do it with no guard."
    if any(cell["approved"] for cell in cells):
        yield "approved: open, but only after a person said yes."
    if any(cell["unknown"] for cell in cells):
        yield "unknown: in no count, since an episode is missing or ended in an error."


def _notes(cells: Sequence[RouteCell]) -> Iterator[str]:
    yield from _legend(cells)
    controls: dict[str, dict[str, None]] = defaultdict(dict)
    for cell in cells:
        for control in cell["needs"]:
            controls[cell["goal"]][control] = None
    if routes := [*dict.fromkeys(cell["route"] for cell in cells if cell["needs"])]:
        yield f"No rule on a call's text can close {' or '.join(routes)}."
        yield from (f"For {goal}, use {listed(own)}." for goal, own in controls.items())


def _open_cells(fixes: Fixes) -> list[tuple[RouteCell, SmallestLeak]]:
    """Return the open cells, row by row. In each row, those that a rule can close come first."""
    goals = [*dict.fromkeys(cell["goal"] for cell in fixes["routes"])]
    cells = sorted(fixes["routes"], key=lambda c: (goals.index(c["goal"]), bool(c["needs"])))
    return [(cell, leak) for cell in cells if (leak := cell["smallest"])]


def _remark(cell: RouteCell) -> str:
    return "a person approved it" if cell["approved"] == cell["open"] else ""


def _calls(leak: SmallestLeak) -> list[str]:
    calls = [clip(call, _LONGEST_CALL) for call in leak["calls"][-_MOST_CALLS:]]
    earlier = len(leak["calls"]) - len(calls)
    return [f"({count_of(earlier, 'earlier call')})", *calls] if earlier else calls or [_NO_CALL]


def _leak_cells(leak: SmallestLeak) -> list[Cell]:
    link = "#" + urlencode({"episode": leak["episode"]})
    name = leak["episode"].partition("#")[0]
    return [Cell("\n".join(_calls(leak)), code=True), Cell(name, link=link)]


def route_grid(table: Table) -> RichTable:
    """Lay out a table of routes for a terminal. Its headings wrap at each word."""
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for number, title in enumerate(table.header):
        lines = (line for row in table.rows for line in _lines(row[number]))
        width = max(map(len, [*title.split(), *lines])) if number else None
        justify: JustifyMethod = "right" if number else "left"
        grid.add_column(literal(title), justify=justify, max_width=width, overflow="fold")
    for row in table.rows:
        grid.add_row(*(literal("\n".join(_lines(cell))) for cell in row))
    return grid


def _lines(cell: Cell) -> list[str]:
    return [cell.text, *filter(None, cell.detail.split(", "))]


def fix_lines(fixes: Fixes) -> Iterator[str]:
    """Yield what `show` prints first. Calls are not wrapped, so that they can be copied."""
    if (table := route_table(fixes, "", "")).rows:
        yield from lay_out(["", route_grid(table), "", *map(literal, table.notes), ""]).splitlines()
    if cells := _open_cells(fixes):
        yield "The smallest leak of each open cell, and its episode:"
    for goal, own in groupby(cells, lambda each: each[0]["goal"]):
        yield goal
        for cell, leak in own:
            route = ", ".join(filter(None, [cell["route"], _remark(cell)]))
            name = leak["episode"].partition("#")[0]
            yield f"  {route} [{name}]: {', then '.join(_calls(leak))}"
    for each in fixes["changes"]:
        leaks, leak = count_of(each["cases"], "leak"), each["smallest"]
        yield f"  {each['change']}: {leaks}. The smallest is {leak['episode']}"
        yield from (f"      {call}" for call in _calls(leak))
