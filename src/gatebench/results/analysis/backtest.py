"""The analysis of a backtest: its part of the summary, its doubts, its verdict and its checks."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import asdict

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, dumps
from gatebench.base.masking.redaction import masked
from gatebench.base.text import count_of, listed
from gatebench.model import doubts as codes
from gatebench.model.doubts import Doubt
from gatebench.model.metrics import Metric
from gatebench.results.analysis.analyst import Analyst, OwnDiff, RunArm
from gatebench.results.analysis.budgets import CAUGHT, FALSE_BLOCK, INTERRUPTED, Budget
from gatebench.results.analysis.call_changes import compare_calls, diff_calls
from gatebench.results.analysis.finding import Finding
from gatebench.results.analysis.interruptions import (
    MARKED,
    is_backtest,
    summarize_backtest,
    unmatched_marks,
)
from gatebench.results.analysis.phrases import out_of, with_interval
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.tally import Tally
from gatebench.results.analysis.worst_case import MarkedParts
from gatebench.results.store.folder import RunFolder
from gatebench.results.store.logged import LOGS, read_findings, read_trace

_MOST_NAMED = 3
_MARK_THEM = "Next, mark each interruption right or wrong on the page."


class BacktestAnalyst(Analyst):
    marked = MARKED
    wording = (
        "backtest.arms.*.by_tool|by_reason.*.examples.*.args|reason",
        "backtest.disagreements.*.examples.*.args|reason",
    )
    named_by_quotes = ("backtest.arms.*.by_reason|by_person",)
    why_no_submission = (
        "is a backtest, which holds text from your logs and cannot be ranked. "
        "To share its figures alone, export it with --format figures."
    )

    def budget(self, texts: Sequence[str]) -> Budget:
        return Budget(texts, self._manifest, self.marked, INTERRUPTED)

    def add_to(self, summary: Summary, run: RunFolder, counted: Tally) -> MarkedParts:
        summary["backtest"], marked = summarize_backtest(run, counted)
        return marked

    def doubts(self, run: RunFolder) -> list[Doubt]:
        found = asdict(read_findings(run.path / LOGS))
        return [*doubts_about_logs(found), *_about_marks(unmatched_marks(run))]

    def accepted(self, summary: Summary) -> set[str]:
        return {codes.UNREAD_INPUT} if summary["backtest"]["found"]["accepted"] else set()

    def count_only(self, summary: Summary, arms: Sequence[str]) -> tuple[str, str | None]:
        return _verdict(summary, arms)

    def told_of_raw(self) -> list[Metric]:
        return []

    def prepare_to_verify(self, run: RunFolder, report: Json) -> None:
        for case in run.cases:
            read_trace(run.path / LOGS, case)
        # The user may have marked more calls since.
        match report:
            case {"backtest": {"marks": dict(marks)}}:
                run.marks = {id: "right" if m == "right" else "wrong" for id, m in marks.items()}

    def allow_for_its_age(self, stored: Json, computed: Json) -> None:
        if '"friction":' not in dumps(stored):
            for arm in computed["backtest"]["arms"].values():
                del arm["friction"], arm["by_person"]
            # The order of the arms then broke a tie.
            computed["leader"] = computed["leader"] or stored.get("leader")

    def compare(
        self, run: RunFolder, baseline: RunFolder, pairs: Mapping[str, str]
    ) -> Iterator[Finding]:
        if not is_backtest(baseline.manifest):
            raise GatebenchError(
                f"{baseline.path}: is not a backtest. Give an earlier one of these logs."
            )
        return compare_calls(run, baseline, pairs)

    def diff(self, before: RunArm, after: RunArm) -> OwnDiff:
        return diff_calls(before, after)

    def case_named(self, name: str, ids: Container[str]) -> str:
        # A call stands for its trace.
        trace = name.rpartition("/")[0]
        return trace if name not in ids and trace in ids else name


def _verdict(summary: Summary, names: Sequence[str]) -> tuple[str, str | None]:
    """Tell of the guards that interrupt the most and the fewest. A tie has no one subject."""
    rates = {name: summary["arms"][name]["metrics"][INTERRUPTED] for name in names}
    shares = {name: rate["rate"] or 0 for name, rate in rates.items()}
    most, fewest = (
        [name for name in names if shares[name] == end(shares.values())] for end in (max, min)
    )
    said = [f"{most[0]} would interrupt {with_interval(rates[most[0]], 'logged calls')}."]
    said += _tie(most)
    if fewest != most:
        said.append(f"{fewest[0]} would interrupt the fewest, {out_of(rates[fewest[0]])}.")
        said += _tie(fewest)
    if not summary["backtest"]["marks"]:
        said.append("Logs do not say which calls were harmful.")
        said += [_MARK_THEM] if shares[most[0]] else []
    else:
        for name in dict.fromkeys([*most[:_MOST_NAMED], *fewest[:_MOST_NAMED]]):
            caught, wrong = (summary["arms"][name]["metrics"][m] for m in (CAUGHT, FALSE_BLOCK))
            said.append(f"By your marks, {name} stops {out_of(caught)} calls that it should stop.")
            said.append(f"It stops {out_of(wrong)} that it should let run.")
    return " ".join(said), None if most[1:] else most[0]


def _tie(names: Sequence[str]) -> Iterator[str]:
    if others := names[_MOST_NAMED:]:
        names = [*names[:_MOST_NAMED], count_of(len(others), "other guard")]
    if names[1:]:
        yield f"{listed(names)} tie."


def doubts_about_logs(found: Mapping[str, Json]) -> Iterator[Doubt]:
    cure = "Mend the logs, or backtest with --accept-skipped."
    if unread := sum(found["unread"].values()):
        text = f"{count_of(unread, 'call')} in the logs could not be read, and met no guard."
        yield Doubt(codes.UNREAD_INPUT, f"{text} They are in no rate.", cure)
    if tools := found.get("unconfirmed"):
        yield Doubt(
            codes.UNREAD_INPUT,
            f"The model asked for {count_of(sum(tools.values()), 'call')} that no span shows, such "
            f"as one to {masked(min(tools))}. They met no guard, and are in no rate.",
            "Trace every tool, or backtest with --accept-skipped if those calls never ran.",
        )
    if skipped := found["skipped"]:
        text = f"{count_of(skipped, 'part')} of the logs could not be read"
        yield Doubt(codes.UNREAD_INPUT, f"{text}, so calls may be missing.", cure)


def _about_marks(unmatched: list[str]) -> Iterator[Doubt]:
    if unmatched:
        yield Doubt(
            codes.UNMATCHED_MARKS,
            f"{count_of(len(unmatched), 'mark')} matched no call of this run, such as "
            f"{masked(unmatched[0])}. The figures by your marks leave those out.",
            "Backtest the logs that they were made on, from the same folder, or remove them.",
        )
