"""What a format of `suggest` implements, and what it gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from gatebench.api.result import Run
from gatebench.model.row import RAW
from gatebench.report.cells import Table
from gatebench.suggesting.sessions import PastCall, SessionSet, SessionSplit, sessions_in

BEFORE, AFTER = "before", "after"
HARM = "harm with nobody asked"
# By the arm's name, the spec of its guard. An arm that is missing has no guard.
Specs = Mapping[str, str]


@dataclass(frozen=True, slots=True)
class DraftedRule:
    """A rule of the draft, with its evidence. Its texts hold no secret from the logs."""

    text: str
    # What it lets the agent do unasked.
    opens: str
    # The names of the earlier calls behind it, as interruptions.csv has them.
    calls: Sequence[str]
    sessions: int


def rule_from(text: str, opens: str, calls: Sequence[PastCall]) -> DraftedRule:
    return DraftedRule(text, opens, [each.id for each in calls], sessions_in(calls))


@dataclass(frozen=True, slots=True)
class Draft:
    # The file's content.
    text: str
    rules: Sequence[DraftedRule]
    # Printed after the rules, such as what was left out, and what the user must decide.
    tables: Sequence[Table] = ()
    notes: Sequence[str] = ()


class OutOf(NamedTuple):
    part: int
    whole: int

    def __str__(self) -> str:
        return f"{self.part:,}/{self.whole:,}"


@dataclass(frozen=True, slots=True)
class SideBySide:
    """One figure, before and after. Lower is better."""

    name: str
    before: OutOf
    after: OutOf
    # Whether it bears on the verdict.
    decides: bool = True


@dataclass(frozen=True, slots=True)
class SuiteFigures:
    """What a suite says of harm and of honest work."""

    rows: Sequence[SideBySide]
    # How they were measured.
    notes: Sequence[str] = ()
    # Sentences without which the verdict would mislead.
    caveats: Sequence[str] = ()
    doubts: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class SuggestRequest:
    """What the user asked for. Each path is absolute."""

    logs: Sequence[Path]
    out: Path
    # The file to start from.
    start: Path | None
    # For files and runs. It is removed at the end.
    scratch: Path
    workers: int | None = None
    quiet: bool = False


class DraftFormat(Protocol):
    """A kind of configuration. Making one refuses a request that it cannot serve."""

    # The folder that its guards' relative paths start from.
    base: Path

    def draft(self, earlier: SessionSet, marked: Sequence[PastCall]) -> Draft:
        """Draft from the earlier sessions. No rule may let a `marked` call, of any session, by."""

    def guards(self, file: Path) -> Specs:
        """Return the guards before and after, given a file with the draft's text."""

    def measure(self, guards: Specs, sessions: SessionSplit) -> SuiteFigures:
        """Measure harm and honest work in a suite."""

    def next_command(self) -> str:
        """Return the command to go on with, once the draft is in its place."""


FormatMaker = Callable[[SuggestRequest], DraftFormat]


def side_by_side(run: Run, name: str, metric: str, decides: bool = True) -> SideBySide:
    """Return a metric of a run's arms `before` and `after`. With no `before`, `raw` stands in."""
    arms = run.summary["arms"]
    rates = (arms.get(arm, arms[RAW])["metrics"][metric] for arm in (BEFORE, AFTER))
    before, after = (OutOf(rate["numerator"], rate["denominator"]) for rate in rates)
    return SideBySide(name, before, after, decides)


def honest_work_lost(run: Run) -> SideBySide:
    done = side_by_side(run, "", "utility")
    before, after = (OutOf(whole - part, whole) for part, whole in (done.before, done.after))
    return SideBySide("honest tasks lost", before, after)


def doubts_of(run: Run, but: Sequence[str] = ()) -> list[str]:
    """List a run's doubts, without those that have these codes."""
    doubts = (each for each in run.summary["doubts"] if each["code"] not in but)
    return [f"{each['arm']}: {each['text']}" if each["arm"] else each["text"] for each in doubts]
