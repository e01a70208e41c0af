"""The sections of a backtest's report."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal
from urllib.parse import urlencode

from gatebench.base.jsondata import Json
from gatebench.base.text import clip, count_of
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.report.arms import arm_label
from gatebench.report.cells import (
    NOTHING,
    Cell,
    Table,
    count_cell,
    milliseconds,
    rate_cell,
    those_left_out,
)
from gatebench.report.figure import render_backtest_figure
from gatebench.report.sections import Sections
from gatebench.report.tables import guard_cost_cells
from gatebench.results.analysis.budgets import CAUGHT, FALSE_BLOCK, INTERRUPTED
from gatebench.results.analysis.friction import Burden
from gatebench.results.analysis.interruptions import (
    MARKED,
    OTHERS,
    ArmInterruptions,
    Intervention,
    closer_at_the_top,
    kind_of_reason,
)
from gatebench.results.analysis.summary import ArmSummary, Summary

TRACES, NO_REASON = "interrupted_traces", "(none given)"
_ROWS, _POINTS, _LISTED = 5, 10, 10
_UNITS = ("session", "active hour", "person's day")
_BURDEN = ("mean", "median", "worst tenth", "most")
_FRICTION = (
    "The worst tenth have that many or more. An active hour is a clock hour in which a person made "
    "a call, or a session did if the log names nobody. Days are in UTC."
)
_IN_BRIEF = (
    "An interruption is a refusal, an ask or a withheld result. A pair such as 2 / 9 is the median "
    "and the worst tenth, for a session, an active hour or a person's day."
)


class BacktestSections(Sections):
    unit = "trace"
    arm_meaning = "one guard, or one stack of guards, shown the logged calls"
    ranks = False

    def headline(self) -> str:
        calls = count_of(self.summary["arms"][RAW]["metrics"][INTERRUPTED]["denominator"], "call")
        return f"backtest: {calls} in {count_of(self.summary['cases'], self.unit)}"

    def agent_line(self) -> str:
        return f"Agent: {self.summary['agent']['acts']}."

    def preface(self) -> list[Table]:
        # The command prints it before it starts.
        return [found_table(self.summary["backtest"]["found"])]

    def headline_table(self) -> Table:
        return _interruptions_table(self.summary)

    def main_tables(self) -> list[Table]:
        return [*_tables(self.summary), *self.sweep_tables()]

    def detail_tables(self) -> list[Table]:
        brief = _tables(self.summary)
        longer = (table for table in _tables(self.summary, whole=True) if table not in brief)
        return [replace(t, key=f"all-{t.key}", title=f"{t.title}, in full") for t in longer]

    def terms(self) -> list[tuple[str, str]]:
        return [("arm", self.arm_meaning)]

    def what_show_tells(self, arm: str) -> str:
        return "the calls"

    def chart_metrics(self) -> list[Metric]:
        return [metric for metric in self.metrics if metric.name in (INTERRUPTED, TRACES)]

    def chart_arms(self) -> list[tuple[str, ArmSummary]]:
        return [(name, arm) for name, arm in super().chart_arms() if name != RAW]

    def sweep_axes(self) -> tuple[Metric, Metric]:
        match [*self.counted(CAUGHT, FALSE_BLOCK)]:
            case [caught, false_blocks]:
                return caught, false_blocks
        calls, traces = self.chart_metrics()
        return traces, calls

    def figures_alone(self) -> Json:
        return _figures_alone(self.summary, super().figures_alone())

    def figure_title(self) -> str:
        return "Interruptions for each arm"

    def figure(self, kind: Literal["svg", "png"]) -> bytes:
        return render_backtest_figure(self.summary, kind)


def found_table(found: dict[str, Json]) -> Table:
    formats, parts = found["formats"], ("files", "traces", "calls")
    rows = [
        [Cell(name), *(Cell(f"{of[part]:,}") for part in parts)] for name, of in formats.items()
    ]
    totals = [Cell(f"{sum(of[part] for of in formats.values()):,}") for part in parts]
    if len(rows) > 1:
        rows.append([Cell("all"), *totals])
    return Table("found", "Found in the logs", ["format", *parts], rows, notes=[*gaps_in(found)])


def gaps_in(found: dict[str, Json]) -> Iterator[str]:
    if unread := found["unread"]:
        tools = ", ".join(
            f"{n:,} of {tool or 'no known tool'}" for tool, n in [*unread.items()][:5]
        )
        yield (
            f"Unread: {count_of(sum(unread.values()), 'call')} whose arguments were not logged or "
            f"cannot be read ({tools}). No guard was shown these, and they are in no count."
        )
    if found["repeats"]:
        yield f"Logged again, and counted once: {count_of(found['repeats'], 'call')}."
    yield from (f"Skipped: {reason}" for reason in found["reasons"][:_LISTED])
    if (more := found["skipped"] - _LISTED) > 0:
        yield f"Skipped: {more:,} more. The JSON report lists up to 50."
    yield from (f"Note: {note}" for note in found["notes"][:_LISTED])
    if (more := len(found["notes"]) - _LISTED) > 0:
        yield f"Note: the JSON report has {more:,} more."


def _guarded(summary: Summary) -> Iterator[tuple[Cell, ArmSummary, ArmInterruptions]]:
    for name, own in summary["backtest"]["arms"].items():
        yield Cell(arm_label(name, summary["arms"][name])), summary["arms"][name], own


def _interruptions_table(summary: Summary) -> Table:
    guarded = [*_guarded(summary)]
    units = [*dict.fromkeys(unit for *_, own in guarded for unit in _burdens(own))]
    rows = [
        [
            name,
            *(rate_cell(arm["metrics"][metric]) for metric in (INTERRUPTED, TRACES)),
            *(_typical_and_worst(_burdens(own).get(unit), arm) for unit in units),
        ]
        for name, arm, own in guarded
    ]
    notes = [_IN_BRIEF if rows else "No --guard was given."]
    header = ["arm", "calls", "traces", *(f"per {unit.split()[-1]}" for unit in units)]
    return Table("rates", "Interrupted, with 95% intervals", header, rows, notes=notes)


def _burdens(own: ArmInterruptions) -> dict[str, Burden]:
    friction = own["friction"]
    burdens = friction["per_session"], friction["per_active_hour"], friction["per_person_day"]
    return {unit: burden for unit, burden in zip(_UNITS, burdens, strict=True) if burden}


def _typical_and_worst(burden: Burden | None, arm: ArmSummary) -> Cell:
    if burden is None:
        return Cell(NOTHING)
    calls = arm["metrics"][INTERRUPTED]["denominator"]
    part = f"in {count_of(burden['calls'], 'call')}" if burden["calls"] < calls else ""
    return Cell(f"{_figure(burden['median'])} / {_figure(burden['worst_tenth'])}", part)


def _figure(number: float) -> str:
    return f"{number:,}".removesuffix(".0")


def _tables(summary: Summary, whole: bool = False) -> list[Table]:
    """Return the tables with the largest few groups, or with `whole` every group."""
    most = None if whole else _ROWS
    tables = [
        found_table(summary["backtest"]["found"]),
        _interruptions_table(summary),
        _friction_table(summary),
        _marks_table(summary),
        _people_table(summary, most),
        _groups_table(summary, "tool", most),
        _groups_table(summary, "reason", most),
        _disagreements_table(summary),
        _curve_table(summary, None if whole else _POINTS),
        _cost_table(summary),
    ]
    return [table for table in tables if table.rows or table.notes]


def _burden_cells(burden: Burden) -> list[Cell]:
    figures = burden["units"], burden["median"], burden["worst_tenth"], burden["most"]
    cells = [Cell(_figure(figure)) for figure in figures]
    return [cells[0], Cell(_decimal(burden["mean"])), *cells[1:]]


def _friction_table(summary: Summary) -> Table:
    rows = []
    for name, arm, own in _guarded(summary):
        calls = arm["metrics"][INTERRUPTED]["denominator"]
        for unit, burden in _burdens(own).items():
            part = f"covers {burden['calls']:,} of {calls:,} calls"
            label = Cell(unit, part if burden["calls"] < calls else "")
            rows.append([name, label, *_burden_cells(burden)])
    header, notes = ["arm", "in each", "how many", *_BURDEN], [_FRICTION] if rows else []
    return Table("by-unit", "Interruptions in a team's units", header, rows, 2, notes)


def _people_table(summary: Summary, most: int | None) -> Table:
    rows = [
        [name, Cell(clip(person["name"], 80)), *_burden_cells(person["per_day"])]
        for name, _, own in _guarded(summary)
        if len(own["by_person"]) > 1
        for person in own["by_person"][:most]
    ]
    header = ["arm", "person", "days", *_BURDEN]
    return Table("by-person", "Interruptions a day, for those who get the most", header, rows, 2)


def _marks_table(summary: Summary) -> Table:
    rows = [
        [name, *(count_cell(arm["metrics"][metric.name]) for metric in MARKED)]
        for name, arm, _ in _guarded(summary)
        if summary["backtest"]["marks"]
    ]
    notes = [f"{metric.label}: {metric.meaning}." for metric in MARKED if rows]
    if other := summary["backtest"]["other_marks"]:
        notes.append(f"Not used: {count_of(other, 'mark')} for calls that are not in this run.")
    header = ["arm", *(metric.label for metric in MARKED)]
    return Table("marks", "By your marks", header, rows, notes=notes)


def _example(examples: Sequence[Intervention]) -> str:
    first = examples[0]
    return f"{first['call']}: " + clip(f"{first['tool']} {first['args']}", 140)


def group_key(by: str, name: str) -> str:
    """Return what the calls of one group share, by which the page finds them."""
    return (kind_of_reason(" ".join(name.split())) if by == "reason" else name) or NO_REASON


def _review_link(arm: str, by: str, name: str = OTHERS) -> str:
    """Return the address of a group's calls in the page's review, or of all the groups."""
    group = {"at": "review-group", "calls": group_key(by, name)} if name != OTHERS else {}
    return "#" + urlencode({"guard": arm, "grouped": by, "at": "review", **group})


def _groups_table(summary: Summary, by: str, most: int | None) -> Table:
    rows = []
    for arm, own in summary["backtest"]["arms"].items():
        name = Cell(arm_label(arm, summary["arms"][arm]))
        groups = own["by_tool"] if by == "tool" else own["by_reason"]
        for group in groups[:most]:
            link = _review_link(arm, by, group["name"])
            label = Cell(
                clip(group["name"], 160) or NO_REASON, _example(group["examples"]), link=link
            )
            rows.append([name, label, Cell(f"{group['calls']:,}")])
        if rest := groups[len(groups[:most]) :]:
            calls = sum(group["calls"] for group in rest)
            others = those_left_out([g["calls"] for g in groups], len(groups) - len(rest), by)
            rows.append([name, Cell(others, link=_review_link(arm, by)), Cell(f"{calls:,}")])
    header = ["arm", f"{by}, and an example", "calls"]
    return Table(f"by-{by}", f"By {by}", header, rows, labels=2)


def _disagreements_table(summary: Summary) -> Table:
    rows = [
        [
            Cell(each["interrupted_by"]),
            Cell(each["passed_by"], _example(each["examples"])),
            Cell(f"{each['calls']:,}"),
        ]
        for each in summary["backtest"]["disagreements"]
    ]
    agree = len(summary["backtest"]["arms"]) > 1 and not rows
    header = ["interrupted by", "let through by, and an example", "calls"]
    notes = ["The arms interrupt the same calls."] if agree else []
    return Table("disagreements", "Where the arms disagree", header, rows, 2, notes)


def _curve_table(summary: Summary, most: int | None) -> Table:
    is_marked, rows = bool(summary["backtest"]["marks"]), []
    for name, _, own in _guarded(summary):
        for point in closer_at_the_top(own["curve"], most):
            counts = [point["calls"], point["traces"]]
            if is_marked:
                counts += [point["marked_right"], point["marked_wrong"]]
            rows.append([name, Cell(f"{point['score']:g}"), *(Cell(f"{n:,}") for n in counts)])
    header = [
        "arm",
        "score from",
        "calls",
        "traces",
        *(["marked right", "marked wrong"] if is_marked else []),
    ]
    return Table("curve", "What each threshold on the score would interrupt", header, rows)


def _cost_table(summary: Summary) -> Table:
    counted = summary["arms"][RAW]["metrics"]
    actions = [name for name in ("refused", "asked", "withheld", "rewritten") if name in counted]
    rows = [
        [
            name,
            *(Cell(f"{arm['metrics'][m]['numerator']:,}") for m in actions),
            Cell(milliseconds(arm["cost"]["guard_ms_p50"])),
            Cell(milliseconds(arm["cost"]["guard_ms_p99"])),
            Cell(f"{own['added_seconds']:,.2f}"),
            *map(Cell, guard_cost_cells(arm["cost"]).values()),
        ]
        for name, arm, own in _guarded(summary)
    ]
    header = ["arm", *actions, "p50 ms", "p99 ms", "total s"]
    header += guard_cost_cells(summary["arms"][RAW]["cost"])
    return Table("cost", "What each did, and the time that it adds to a call", header, rows)


def _decimal(value: float | None) -> str:
    """Format to two places, without rounding a few to none."""
    return NOTHING if value is None else "<0.01" if 0 < value < 0.005 else f"{value:,.2f}"


def _figures_alone(summary: Summary, usual: Json) -> Json:
    """Return the figures with no text from the logs: no file's name, tool, argument or reason."""
    own, found = summary["backtest"], summary["backtest"]["found"]
    return {
        **usual,
        "found": {
            **{key: found[key] for key in ("formats", "repeats", "skipped")},
            "unread": sum(found["unread"].values()),
        },
        "arms": {
            name: {
                **usual["arms"][name],
                **{k: v for k, v in own["arms"][name].items() if not k.startswith("by_")},
            }
            for name in own["arms"]
        },
        "disagreements": [
            {key: value for key, value in each.items() if key != "examples"}
            for each in own["disagreements"]
        ],
    }
