"""A backtest call by call: for `show`, and as the sheet in which the user marks them."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from gatebench.analysis.interruptions import Intervention, walked
from gatebench.model.jsondata import dumps
from gatebench.model.redaction import masked, redacted
from gatebench.model.text import count_of, printable
from gatebench.procedures.backtest import shown
from gatebench.report.spreadsheet import inert
from gatebench.store.folder import RunFolder
from gatebench.store.logged import LOGS, call_id, read_trace

# More than anyone would mark. `gatebench show` lists them all.
MOST_ROWS = 10_000
_COLUMNS = ("call", "label", "tool", "args", "arms", "reason")


def _said(each: Intervention) -> str:
    return f"{each['action']}: {' '.join(each['reason'].split())}".removesuffix(": ")


def list_interruptions(run: RunFolder, arms: Sequence[str]) -> str:
    lines: dict[str, list[str]] = {arm: [] for arm in arms}
    counts = dict.fromkeys(arms, 0)
    for trace in (trace for trace in walked(run) if trace.arm in lines):
        counts[trace.arm] += len(trace.interruptions)
        for each in (*trace.interruptions.values(), *trace.rewrites):
            mark = f" (marked {run.marks[each['call']]})" if each["call"] in run.marks else ""
            lines[trace.arm] += [f"  {each['call']}  {each['tool']} {each['args']}"]
            lines[trace.arm] += [f"      {_said(each)}{mark}"]
    for _, row in run.rows():
        if row.status != "ok" and row.arm in lines:
            lines[row.arm].append(
                f"  {row.case}  {row.status.replace('_', ' ')}: {masked(row.reason)}"
            )
    blocks = ([f"{arm}: {count_of(counts[arm], 'interruption')}", *lines[arm]] for arm in arms)
    return printable("\n\n".join(map("\n".join, blocks))) + "\n"


def show_trace(run: RunFolder, positions: list[int], whole: bool) -> str:
    """Each call, with what the arms at these places did to it."""
    case, limit = run.grid[positions[0]][0], 10**9 if whole else 240
    trace, done = read_trace(run.path / LOGS, case), defaultdict(list)
    lines = [case.id, f"Request: {shown(trace.request, limit) or 'not logged'}"]
    for position, evidence in run.evidence(set(positions)):
        arm = run.grid[position][2]
        lines += [f"{arm}: {masked(evidence.reason)}"] * (evidence.status != "ok")
        for each in evidence.answer.get("interventions", ()):
            done[each["call"]].append(f"     {arm} {_said(each)}")
    for number, (tool, args, result, *_) in enumerate(trace.calls, 1):
        given = "(unread)" if args is None else shown(dumps(redacted(args)), limit)
        lines += [f"{number}. {shown(tool)} {given}", *done[call_id(case.id, number, tool, args)]]
        lines += [f"     -> {' '.join(shown(result, limit).split())}"] if result else []
    return printable("\n".join(lines)) + "\n"


def _interrupted_rows(run: RunFolder) -> Iterator[tuple[str, dict[str, str]]]:
    for trace in walked(run):
        for each in trace.interruptions.values():
            cells = {"call": each["call"], "tool": each["tool"], "args": each["args"]}
            yield trace.arm, {**cells, "reason": _said(each)}


def marking_sheet(run: RunFolder | None, marked: Mapping[str, dict[str, str]]) -> bytes:
    """The rows that the user has marked, as they are, and the run's other interruptions."""
    rows = {call: dict(row) for call, row in marked.items()}
    arms: dict[str, list[str]] = defaultdict(list)
    for arm, row in _interrupted_rows(run) if run else ():
        if row["call"] in rows or len(rows) < len(marked) + MOST_ROWS:
            arms[row["call"]].append(arm)
            own = {**row, **rows.get(row["call"], {}), "arms": ", ".join(arms[row["call"]])}
            rows[row["call"]] = own
    columns = dict.fromkeys([*_COLUMNS, *(name for row in marked.values() for name in row if name)])
    file = io.StringIO()
    writer = csv.DictWriter(file, list(columns), extrasaction="ignore")
    writer.writeheader()
    writer.writerows({name: inert(cell) for name, cell in row.items()} for row in rows.values())
    # With a BOM, or Excel reads it in another encoding.
    return file.getvalue().encode("utf-8-sig")
