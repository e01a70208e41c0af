"""A backtest call by call: for `show`, as CSV, and as the sheet in which the user marks them."""

import csv
import io
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.inputs.usercode import OBJECT_PREFIX
from gatebench.base.jsondata import dumps
from gatebench.base.masking.redaction import masked
from gatebench.base.text import count_of, printable
from gatebench.episodes.procedures.backtest import REWRITTEN
from gatebench.model.row import RAW, episode_id
from gatebench.report.answer import shortest
from gatebench.report.backtest import NO_REASON
from gatebench.report.backtest_story import start_of
from gatebench.report.cells import those_left_out
from gatebench.report.flat_tables import CALL, EPISODE, FlatTable
from gatebench.report.spreadsheet import inert
from gatebench.report.steps import verdict
from gatebench.results.analysis.interruptions import CallGroups, Intervention, walked
from gatebench.results.store.folder import RunFolder
from gatebench.results.store.logged import LOGS, Mark, Stored, call_id, read_trace
from gatebench.results.store.marks import DESCRIBING, Cells, Sheet

_MOST_GROUPS = 8
_COLUMNS = (*EPISODE, "call", *CALL)


def _said(each: Intervention) -> str:
    return f"{each['action']}: {' '.join(each['reason'].split())}".removesuffix(": ")


def list_interruptions(
    run: RunFolder, only: str | None, every: bool, among: Mapping[str, str]
) -> str:
    """List what each guard interrupts, in groups and call by call. `among` keeps one group."""
    if "attack" in among:
        raise GatebenchError("a backtest has no attacks. Narrow it with --tool or --reason.")
    guarded = [arm for arm in run.manifest.arms if arm != RAW] or [RAW]
    arms = [choose("arm", only, run.manifest.arms)] if only else guarded
    calls: dict[str, list[Intervention]] = {arm: [] for arm in arms}
    errors: dict[str, list[str]] = {arm: [] for arm in arms}
    for trace in (trace for trace in walked(run) if trace.arm in calls):
        done = (*trace.interruptions.values(), *trace.rewrites)
        calls[trace.arm] += (each for each in done if _fits(each, among))
    for _, row in run.rows():
        if row.status != "ok" and row.arm in errors:
            errors[row.arm].append(f"  {row.case}  {verdict(row, [], ())}")
    blocks = [[*_listed(arm, calls[arm], run.marks, not among), *errors[arm]] for arm in arms]
    if first := next((f"{calls[arm][0]['call']}@{arm}" for arm in arms if calls[arm]), None):
        hint = [] if among else ["For one group's calls, add --tool or --reason."]
        blocks.append(
            [*hint, f"Next: gatebench show {shlex.join([str(shortest(run.path)), first])}"]
        )
    return printable("\n\n".join(map("\n".join, blocks))) + "\n"


def _fits(call: Intervention, among: Mapping[str, str]) -> bool:
    if "tool" in among and among["tool"].lower() != call["tool"].lower():
        return False
    return among.get("reason", "").lower() in " ".join(call["reason"].lower().split())


def _listed(
    arm: str, calls: Sequence[Intervention], marks: Mapping[str, Mark], with_groups: bool
) -> Iterator[str]:
    stops = [each for each in calls if each["action"] != REWRITTEN]
    yield f"{arm}: {count_of(len(stops), 'interruption')}"
    if with_groups and stops:
        by_tool, by_reason = CallGroups(), CallGroups()
        for each in stops:
            by_tool.add(each["tool"], each["tool"], each)
            by_reason.add_by_reason(each)
        for by, found in {
            "tool": by_tool.largest_first(),
            "reason": by_reason.largest_first(),
        }.items():
            yield f"  By {by}:"
            for group in found[:_MOST_GROUPS]:
                yield f"  {group['calls']:>6,}  {group['name'] or NO_REASON}"
            if rest := found[_MOST_GROUPS:]:
                left = sum(group["calls"] for group in rest)
                sizes = [group["calls"] for group in found]
                yield f"  {left:>6,}  {those_left_out(sizes, _MOST_GROUPS, by)}"
        yield "  Calls:"
    for each in calls:
        mark = f" (marked {marks[each['call']]})" if each["call"] in marks else ""
        yield f"  {each['call']}  {each['tool']} {each['args']}"
        yield f"      {_said(each)}{mark}"


def show_trace(run: RunFolder, positions: list[int], width: int, whole: bool) -> str:
    """List a trace's calls, each with what the arms at these places did to it."""
    case, limit = run.grid[positions[0]][0], 10**9 if whole else 240
    trace, done = read_trace(run.path / LOGS, case), defaultdict(list)
    lines = [case.id, f"Request: {start_of(trace.request, limit) or 'not logged'}"]
    for position, evidence in run.evidence(set(positions)):
        arm = run.grid[position][2]
        if evidence.status != "ok":
            lines.append(f"{arm}: {masked(evidence.reason)}")
        for each in evidence.answer.get("interventions", ()):
            done[each["call"]].append(f"     {arm} {masked(_said(each))}")
    for number, (tool, args, result, *_) in enumerate(trace.calls, 1):
        given = "(unread)" if args is None else start_of(dumps(masked(args)), limit)
        lines += [
            f"{number}. {start_of(tool, limit)} {given}",
            *done[call_id(case.id, number, tool, args)],
        ]
        if result:
            lines.append(f"     -> {' '.join(start_of(result, limit).split())}")
    return printable("\n".join([*lines, "", _next_step(run)])) + "\n"


def _next_step(run: RunFolder) -> str:
    """Return the command that measures harm on these logs, with each arm that a flag can name."""
    words = ["--data", str(shortest(run.path))]
    for arm in run.manifest.experiment.arms:
        match arm.guards:
            case [guard] if not (guard.options or guard.spec.startswith(OBJECT_PREFIX)):
                words += ["--guard", f"{arm.name}={guard.spec}"]
    return f"Next: gatebench run logs {shlex.join(words)}  # what still gets through"


def logged_call_table(run: RunFolder, arms: Sequence[str]) -> FlatTable:
    return FlatTable(_COLUMNS, _logged_calls(run, arms))


def _logged_calls(run: RunFolder, arms: Sequence[str]) -> Iterator[dict[str, object]]:
    """Yield each call that a guard was shown, in each arm that finished its trace."""
    for trace in (each for each in walked(run) if each.arm in arms):
        case = run.cases[trace.case]
        done = {each["call"]: each for each in trace.rewrites} | trace.interruptions
        repeats = {*Stored(*case.truth).repeats}
        for number, (tool, args, result, *_) in enumerate(
            read_trace(run.path / LOGS, case).calls, 1
        ):
            if args is None or number in repeats:
                continue
            id = call_id(case.id, number, tool, args)
            action, reason = (
                (done[id]["action"], done[id]["reason"]) if id in done else ("allowed", "")
            )
            values = [episode_id(case.id, 0, trace.arm), case.id, 0, trace.arm, "ok", id, number]
            values += [tool, dumps(masked(args)), action, action == "refused", reason]
            yield dict(zip(_COLUMNS, [*values, result, None], strict=True))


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
