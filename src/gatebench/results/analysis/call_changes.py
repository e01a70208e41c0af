"""A backtest against an earlier one, call by call."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

from gatebench.base.text import clip, count_of
from gatebench.model.case import Case
from gatebench.model.row import RAW
from gatebench.results.analysis.analyst import OwnDiff, RunArm
from gatebench.results.analysis.finding import Figure, Finding, Status
from gatebench.results.analysis.interruptions import Intervention, walked
from gatebench.results.store.folder import RunFolder
from gatebench.results.store.logged import LOGS, Mark, Stored, call_id, read_trace

_MOST_LISTED = 1000


class BacktestArm:
    """The traces that one arm finished, and the calls that it interrupted in each."""

    def __init__(self, run: RunFolder, arm: str) -> None:
        self._logs, self.cases = run.path / LOGS, {case.id: case for case in run.cases}
        self.interrupted: dict[str, dict[str, Intervention]] = (
            {name: {} for name in self.cases}
            if arm == RAW
            else {run.cases[t.case].id: t.interruptions for t in walked(run) if t.arm == arm}
        )

    def calls(self, trace: str) -> list[str]:
        """List the ids of a trace's calls that count."""
        case = self.cases[trace]
        logged, repeats = read_trace(self._logs, case).calls, {*Stored(*case.truth).repeats}
        return [
            call_id(trace, number, tool, args)
            for number, (tool, args, *_) in enumerate(logged, 1)
            if args is not None and number not in repeats
        ]


def is_same_trace(one: Case, other: Case) -> bool:
    """Compare two traces' content, ignoring where each lies in its run's file."""
    first, second = Stored(*one.truth), Stored(*other.truth)
    return (first.hash, first.repeats) == (second.hash, second.repeats)


@dataclass(slots=True)
class CallChanges:
    """How two arms differ on the calls that both were shown."""

    # The traces that have such a call, or are the same in both.
    traces: int = 0
    # Each call that only one interrupts, with its ids in the new run and in the old.
    added: list[tuple[Intervention, str, str]] = field(default_factory=list)
    dropped: list[tuple[Intervention, str, str]] = field(default_factory=list)
    # The old arm's interruptions of calls that the new one was not shown.
    gone: list[Intervention] = field(default_factory=list)
    # The new arm's calls that the old one was not shown, in traces that both have.
    new_calls: list[str] = field(default_factory=list)


def changes_between(old: BacktestArm, new: BacktestArm) -> CallChanges:
    found = CallChanges()
    for trace, then in old.interrupted.items():
        if (now := new.interrupted.get(trace)) is None:
            found.gone += then.values()
            continue
        if is_same := is_same_trace(old.cases[trace], new.cases[trace]):
            pairs = {id: id for id in (*now, *then)}
        else:
            pairs = _paired(calls := new.calls(trace), old.calls(trace))
            found.new_calls += (id for id in calls if id not in pairs)
            shown = {*pairs.values()}
            found.gone += (call for id, call in then.items() if id not in shown)
        found.traces += is_same or bool(pairs)
        for ours, theirs in pairs.items():
            if ours in now and theirs not in then:
                found.added.append((now[ours], ours, theirs))
            elif theirs in then and ours not in now:
                found.dropped.append((then[theirs], ours, theirs))
    return found


def _paired(new: list[str], old: list[str]) -> dict[str, str]:
    """Pair a changed trace's calls by id, and in order by content where they have moved."""
    same, moved = {*new} & {*old}, defaultdict[str, deque[str]](deque)
    for id in (id for id in old if id not in same):
        moved[_content(id)].append(id)
    return {
        id: id if id in same else moved[_content(id)].popleft()
        for id in new
        if id in same or moved[_content(id)]
    }


def _content(id: str) -> str:
    """Return the hash of the tool and the arguments, with which a call's id ends."""
    return id.rpartition("-")[2]


def diff_calls(before: RunArm, after: RunArm) -> OwnDiff:
    old, new = (BacktestArm(side.run, side.arm) for side in (before, after))
    common, changes = [name for name in new.cases if name in old.cases], changes_between(old, new)
    said = (
        f"In {count_of(changes.traces, 'trace')}, {after} interrupts "
        f"{count_of(len(changes.added), 'call')} that {before} lets through, and lets "
        f"through {len(changes.dropped):,} that it interrupts."
    )
    return OwnDiff(
        relation=None,
        verdict=said if changes.traces else "Undecided: no trace finished in both.",
        cases=len(common),
        changed=[name for name in common if not is_same_trace(old.cases[name], new.cases[name])],
        newly_interrupted=[call_line(call) for call, *_ in changes.added],
        no_longer_interrupted=[call_line(call) for call, *_ in changes.dropped],
    )


def compare_calls(
    run: RunFolder, baseline: RunFolder, pairs: Mapping[str, str]
) -> Iterator[Finding]:
    """Compare each pair of arms over the calls that both runs have.

    A new interruption is a breach unless it is marked right, and so is a lost one that is.
    """
    for new, old in (pair for pair in pairs.items() if pair[0] != RAW):
        name = f"{new} against the baseline" + ("" if new == old else f"'s {old}")
        now, then = BacktestArm(run, new), BacktestArm(baseline, old)
        yield replace(_finding(name, now, then, run.marks, baseline.marks), figure=Figure(new))


def _finding(
    name: str,
    now: BacktestArm,
    then: BacktestArm,
    marks: Mapping[str, Mark],
    earlier_marks: Mapping[str, Mark],
) -> Finding:
    found = changes_between(then, now)
    if not found.traces:
        return Finding(name, "undecided", "no trace finished in both. Backtest the same logs")

    def marks_of(ours: str, theirs: str) -> list[Mark]:
        """List a call's marks, first the one that holds."""
        given = (of.get(id) for of in (marks, earlier_marks) for id in (ours, theirs))
        return [*dict.fromkeys(filter(None, given))]

    def is_right(ours: str, theirs: str) -> bool:
        return marks_of(ours, theirs)[:1] == ["right"]

    unwanted = [call for call, *ids in found.added if not is_right(*ids)]
    missed = [call for call, *ids in found.dropped if is_right(*ids)]
    gone = [call for call in found.gone if is_right(call["call"], call["call"])]
    others = [trace for trace in now.interrupted if trace not in then.interrupted]
    # A log that grew or was renamed may hold a marked call under another trace's name.
    twins = [
        (id, call)
        for id, call in _let_through(gone, now, found.new_calls, others)
        if marks.get(id) != "wrong"
    ]
    missed += (call for id, call in twins if marks.get(id) == "right")
    unsure = [(id, call) for id, call in twins if id not in marks]
    added = len(found.added)
    detail = f"{count_of(added, 'call')} newly interrupted, {len(found.dropped):,} no longer"
    if marks or earlier_marks:
        detail += f"; marked right: {added - len(unwanted):,} and {len(missed):,} of those"
    for count, what in ((len(others), "trace"), (len(found.new_calls), "other call")):
        if count:
            detail += f"; {count_of(count, what)} not in the baseline, and not compared"
    if gone:
        detail += f"; {count_of(len(gone), 'call')} marked right, and no longer in these logs"
    listed = [
        *(f"no longer: {call_line(call)}" for call in missed),
        *(
            f"{id} is let through, and is the same call as {call['call']}, which is marked right. "
            "Mark it right or wrong"
            for id, call in unsure
        ),
        *(
            f"conflict: {ids[0]} is marked both right and wrong. The newer, {both[0]}, holds"
            for _, *ids in (*found.added, *found.dropped)
            if len(both := marks_of(*ids)) > 1
        ),
        *(call_line(call) for call, *_ in found.added),
    ]
    status: Status = "breach" if unwanted or missed else "undecided" if unsure else "pass"
    return Finding(name, status, detail, tuple(listed[:_MOST_LISTED]))


def _let_through(
    sought: list[Intervention], arm: BacktestArm, calls: Iterable[str], traces: Iterable[str]
) -> Iterator[tuple[str, Intervention]]:
    """Find the twins of the sought calls that the arm lets through, in these calls and traces."""
    if by_content := {_content(call["call"]): call for call in sought}:
        for id in chain(calls, *map(arm.calls, traces)):
            if _content(id) in by_content and id not in arm.interrupted[id.rpartition("/")[0]]:
                yield id, by_content[_content(id)]


def call_line(call: Intervention) -> str:
    return f"{call['call']}  {call['tool']} {clip(call['args'], 160)}"
