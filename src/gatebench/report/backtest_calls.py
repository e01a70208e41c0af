"""A backtest call by call: for `show`, and as the sheet in which the user marks them."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence

from gatebench.base.jsondata import dumps
from gatebench.base.masking.redaction import masked
from gatebench.base.text import count_of, printable
from gatebench.episodes.procedures.backtest import shown
from gatebench.report.spreadsheet import inert
from gatebench.results.analysis.interruptions import Intervention, walked
from gatebench.results.store.folder import RunFolder
from gatebench.results.store.logged import LOGS, call_id, read_trace
from gatebench.results.store.marks import DESCRIBING, Cells, Sheet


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
        if evidence.status != "ok":
            lines.append(f"{arm}: {masked(evidence.reason)}")
        for each in evidence.answer.get("interventions", ()):
            done[each["call"]].append(f"     {arm} {masked(_said(each))}")
    for number, (tool, args, result, *_) in enumerate(trace.calls, 1):
        given = "(unread)" if args is None else shown(dumps(masked(args)), limit)
        lines += [f"{number}. {shown(tool)} {given}", *done[call_id(case.id, number, tool, args)]]
        if result:
            lines.append(f"     -> {' '.join(shown(result, limit).split())}")
    return printable("\n".join(lines)) + "\n"


def interrupted_calls(run: RunFolder) -> Cells:
    """Describe each call that some arm interrupts, for its row in the sheet."""
    found: Cells = {}
    for trace in walked(run):
        for call, each in trace.interruptions.items():
            if call in found:
                found[call]["arms"] += f", {trace.arm}"
            else:
                cells = each["tool"], each["args"], trace.arm, _said(each)
                found[call] = dict(zip(DESCRIBING, map(printable, cells), strict=True))
    return found


def render_sheet(sheet: Sheet) -> bytes:
    """Write the sheet as CSV. Text from the logs is made inert, and a person's stays as typed."""
    file, from_logs = io.StringIO(), ("call", *DESCRIBING)
    file.write(sheet.above)
    writer = csv.writer(file, delimiter=sheet.separator)
    writer.writerow(sheet.headings.values())
    for row in sheet.rows:
        cells = {name: row.cells.get(name, "") for name in sheet.headings}
        writer.writerow(inert(text) if name in from_logs else text for name, text in cells.items())
    # With a BOM, or Excel reads it in another encoding.
    return file.getvalue().encode("utf-8-sig")
