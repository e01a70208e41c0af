"""A backtest against an earlier one, call by call."""

from collections import defaultdict
from collections.abc import Iterator

from gatebench.analysis.interruptions import Intervention, is_backtest, walked
from gatebench.checks.finding import Finding, Status
from gatebench.model.errors import GatebenchError
from gatebench.model.text import clip, count_of
from gatebench.store.folder import RunFolder
from gatebench.store.logged import Stored

_MOST_LISTED = 1000
# By a trace's name and hash, its interruptions.
_ByTrace = dict[tuple[str, str], dict[str, Intervention]]


def compare_calls(run: RunFolder, baseline: RunFolder, pairs: dict[str, str]) -> Iterator[Finding]:
    """Over the traces that both have. A new interruption is a breach unless it is marked right."""
    if not is_backtest(baseline):
        raise GatebenchError(f"{baseline.path}: is no backtest. Give an earlier one of these logs.")
    now, then, marks = by_arm(run), by_arm(baseline), baseline.marks | run.marks
    for new, old in pairs.items():
        name = f"{new} against the baseline" + f"'s {old}" * (new != old)
        if not (shared := [trace for trace in now[new] if trace in then[old]]):
            yield Finding(name, "undecided", "no trace finished in both. Backtest the same logs")
            continue
        ours, theirs = (
            {k: v for t in shared for k, v in arm[t].items()} for arm in (now[new], then[old])
        )
        added = [call for id, call in ours.items() if id not in theirs]
        dropped = [call for id, call in theirs.items() if id not in ours]
        unwanted = [call for call in added if marks.get(call["call"]) != "right"]
        missed = [call for call in dropped if marks.get(call["call"]) == "right"]
        detail = f"{count_of(len(added), 'call')} newly interrupted, {len(dropped):,} no longer"
        if marks:
            detail += f"; marked right: {len(added) - len(unwanted):,} and {len(missed):,} of those"
        if others := len(now[new]) - len(shared):
            detail += f"; {count_of(others, 'trace')} not in the baseline, and not compared"
        listed = [*map(call_line, added), *(f"no longer: {call_line(call)}" for call in missed)]
        status: Status = "breach" if unwanted or missed else "pass"
        yield Finding(name, status, detail, tuple(listed[:_MOST_LISTED]))


def by_arm(run: RunFolder) -> dict[str, _ByTrace]:
    found: dict[str, _ByTrace] = defaultdict(dict)
    for trace in walked(run):
        case = run.cases[trace.case]
        found[trace.arm][case.id, Stored(*case.truth).hash] = trace.interruptions
    return found


def call_line(call: Intervention) -> str:
    return f"{call['call']}  {call['tool']} {clip(call['args'], 160)}"
