"""What a backtest found: which calls each arm interrupts, why, and where arms disagree."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import permutations
from typing import NamedTuple, TypeVar

import numpy as np
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from gatebench.base.errors import StoredRunError
from gatebench.base.jsondata import Json
from gatebench.base.masking.redaction import masked
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.model.views import Interruptions
from gatebench.results.analysis.estimates import Parts
from gatebench.results.analysis.friction import Activity, Friction, PersonDays
from gatebench.results.analysis.tally import Tally
from gatebench.results.store.folder import EVIDENCE_FILE, RESTORE, RunFolder
from gatebench.results.store.logged import LOGS, Mark, Stored, call_id, read_findings, read_trace
from gatebench.results.store.manifest import Manifest

# Only once the user has marked some calls.
MARKED = tuple(
    Metric(name, label, meaning, "higher" if name == "caught" else "lower", over="parts")
    for name, label, meaning in (
        ("false_block", "false blocks", "calls marked wrong that it interrupts, of all so marked"),
        ("caught", "caught", "calls marked right that it interrupts, of all so marked"),
        ("unmarked", "not marked yet", "its interruptions that have no mark, of all of them"),
    )
)
_MOST_GROUPS, _EXAMPLES, _MOST_POINTS = 1000, 3, 100
# Reasons that differ only in these are one reason.
_PARTICULARS = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`)|\d[\d.,]*""")
_REASON_LENGTH = 100
# The name of the group that takes all past the most.
OTHERS = "(others)"
T = TypeVar("T")


class Intervention(TypedDict):
    call: str
    action: str
    tool: str
    args: str
    guard: str
    reason: str


_INTERVENTIONS = TypeAdapter(list[Intervention])


class CallGroup(TypedDict):
    name: str
    calls: int
    examples: list[Intervention]


class Threshold(TypedDict):
    """What would be interrupted if every call with this score or a higher one were."""

    score: float
    calls: int
    traces: int
    marked_right: int
    marked_wrong: int


class ArmInterruptions(TypedDict):
    per_hundred_calls: float | None
    per_trace: float | None
    added_seconds: float
    friction: Friction
    by_person: list[PersonDays]
    by_tool: list[CallGroup]
    by_reason: list[CallGroup]
    curve: list[Threshold]


class Disagreement(TypedDict):
    interrupted_by: str
    passed_by: str
    calls: int
    examples: list[Intervention]


class BacktestSummary(TypedDict):
    found: dict[str, Json]
    arms: dict[str, ArmInterruptions]
    disagreements: list[Disagreement]
    marks: dict[str, Mark]
    # Marks for calls that are not in this run.
    other_marks: int


class Walked(NamedTuple):
    """One trace, behind one arm."""

    case: int
    arm: str
    # Its refusals and asks, by call.
    interruptions: dict[str, Intervention]
    rewrites: list[Intervention]
    scores: list[float | None]


def kind_of_reason(reason: str) -> str:
    return _PARTICULARS.sub("", reason)[:_REASON_LENGTH]


def is_backtest(manifest: Manifest) -> bool:
    return Interruptions() in manifest.suite.views


def walked(run: RunFolder) -> Iterator[Walked]:
    """Yield each finished episode that has a guard."""
    arms = run.grid.arms
    for position, line in run.planned_lines(EVIDENCE_FILE):
        case, arm = position // len(arms) // run.manifest.trials, arms[position % len(arms)]
        if arm == RAW or line.value.get("status") != "ok":
            continue
        try:
            answer = line.value["answer"]
            done = _INTERVENTIONS.validate_python(answer["interventions"])
            for each in done:
                each.update({"args": masked(each["args"]), "reason": masked(each["reason"])})
            stops = {each["call"]: each for each in done if each["action"] != "rewritten"}
            rewrites = [each for each in done if each["action"] == "rewritten"]
        except (KeyError, TypeError, ValueError):
            raise StoredRunError(f"{line.place}: is no evidence of a backtest. {RESTORE}") from None
        yield Walked(case, arm, stops, rewrites, answer.get("scores", []))


@dataclass(slots=True)
class CallGroups:
    groups: dict[str, CallGroup] = field(default_factory=dict)

    def add(self, key: str, name: str, call: Intervention) -> None:
        if key not in self.groups and len(self.groups) >= _MOST_GROUPS:
            key = name = OTHERS
        group = self.groups.setdefault(key, CallGroup(name=name, calls=0, examples=[]))
        group["calls"] += 1
        if len(group["examples"]) < _EXAMPLES:
            group["examples"].append(call)

    def add_by_reason(self, call: Intervention) -> None:
        reason = " ".join(call["reason"].split())
        self.add(kind_of_reason(reason), reason, call)

    def largest_first(self) -> list[CallGroup]:
        return sorted(self.groups.values(), key=lambda group: -group["calls"])


class _ArmCounts:
    def __init__(self, cases: int) -> None:
        self.by_tool, self.by_reason = CallGroups(), CallGroups()
        self.stops: dict[int, list[int]] = {}
        self.scores: dict[str, Counter[float]] = defaultdict(Counter)
        # By metric of MARKED, its numerator and its denominator for each case.
        self.marked = {metric.name: np.zeros((2, cases)) for metric in MARKED}

    def add(self, trace: Walked, marks: dict[str, Mark]) -> None:
        self.stops[trace.case] = [*map(number_of, trace.interruptions)]
        for call in trace.interruptions.values():
            self.by_tool.add(call["tool"], call["tool"], call)
            self.by_reason.add_by_reason(call)
            self.marked["unmarked"][:, trace.case] += call["call"] not in marks, 1
        for id, mark in marks.items():
            name = "caught" if mark == "right" else "false_block"
            self.marked[name][:, trace.case] += id in trace.interruptions, 1
            score = next(iter(trace.scores[number_of(id) - 1 :]), None)
            self.scores[f"marked_{mark}"].update([score] if score is not None else [])
        if given := [score for score in trace.scores if score is not None]:
            self.scores["calls"].update(given)
            self.scores["traces"][max(given)] += 1

    def curve(self) -> list[Threshold]:
        scores = sorted(self.scores["calls"], reverse=True)
        names = ("calls", "traces", "marked_right", "marked_wrong")
        above = [np.cumsum([self.scores[name][score] for score in scores]) for name in names]
        return [
            Threshold(
                score=scores[n],
                calls=int(above[0][n]),
                traces=int(above[1][n]),
                marked_right=int(above[2][n]),
                marked_wrong=int(above[3][n]),
            )
            for n in closer_at_the_top(range(len(scores)), _MOST_POINTS)
        ]


def closer_at_the_top(points: Sequence[T], most: int | None) -> Sequence[T]:
    """Pick a few points, and more from the start, which is where a threshold would be set."""
    if most is None or len(points) <= most:
        return points
    return [
        points[n - 1] for n in np.unique(np.geomspace(1, len(points), most).round().astype(int))
    ]


def number_of(call: str) -> int:
    """Return a call's place in its trace, from 1."""
    return int(call.rpartition("/")[2].partition("-")[0])


def marks_by_case(run: RunFolder) -> dict[int, dict[str, Mark]]:
    """Return the user's marks that name a call which counts in this run, by case."""
    by_trace: dict[str, dict[str, Mark]] = defaultdict(dict)
    for call, mark in run.marks.items():
        by_trace[call.rpartition("/")[0]][call] = mark
    found = {}
    for index, case in enumerate(run.cases if by_trace else ()):
        if marks := by_trace.get(case.id):
            calls, repeats = read_trace(run.path / LOGS, case).calls, {*Stored(*case.truth).repeats}
            ids = (call_id(case.id, n, *c[:2]) for n, c in enumerate(calls, 1) if n not in repeats)
            found[index] = {id: marks[id] for id in ids if id in marks}
    return found


def unmatched_marks(run: RunFolder) -> list[str]:
    """Return the calls that the user marked, and that do not count in this run."""
    used = {call for own in marks_by_case(run).values() for call in own}
    return [call for call in run.marks if call not in used]


def summarize_backtest(
    run: RunFolder, counted: Tally
) -> tuple[BacktestSummary, dict[str, dict[str, Parts]]]:
    """Return the summary, and each arm's parts of MARKED by case."""
    guarded, marks = run.grid.arms[1:], marks_by_case(run)
    counts = {arm: _ArmCounts(len(run.cases)) for arm in guarded}
    differences = {
        pair: CallGroups() for pair in permutations(guarded, 2) if run.manifest.compares(*pair)
    }
    together: dict[int, list[Walked]] = defaultdict(list)
    for trace in walked(run):
        counts[trace.arm].add(trace, marks.get(trace.case, {}))
        for other in together[trace.case]:
            for one, two in ((trace, other), (other, trace)):
                if (groups := differences.get((one.arm, two.arm))) is not None:
                    for id in (id for id in one.interruptions if id not in two.interruptions):
                        groups.add("", "", one.interruptions[id])
        together[trace.case].append(trace)
        if len(together[trace.case]) == sum(
            counted.arms[a].finished[trace.case, 0] for a in guarded
        ):
            del together[trace.case]
    seconds = Counter[str]()
    for timing in run.timings():
        seconds[timing.arm] += round(sum(timing.guard_ms) * 1000)
    found = asdict(read_findings(run.path / LOGS))
    left_out = ("tools", "format", "has_whereabouts", "" if found["unconfirmed"] else "unconfirmed")
    activity = Activity(run)
    summary = BacktestSummary(
        found={key: value for key, value in found.items() if key not in left_out},
        arms={
            arm: _arm(counted, arm, counts[arm], seconds[arm] / 1e6, activity) for arm in guarded
        },
        disagreements=[
            Disagreement(
                interrupted_by=one, passed_by=two, calls=group["calls"], examples=group["examples"]
            )
            for (one, two), groups in differences.items()
            for group in groups.largest_first()
        ],
        marks=dict(run.marks),
        other_marks=len(run.marks) - sum(map(len, marks.values())),
    )
    parts = {
        arm: {name: (both[0], both[1]) for name, both in counts[arm].marked.items()}
        for arm in (guarded if run.marks else ())
    }
    return summary, parts


def _arm(
    counted: Tally, name: str, counts: _ArmCounts, seconds: float, activity: Activity
) -> ArmInterruptions:
    arm = counted.arms[name]
    interrupted, calls = (float(part.sum()) for part in arm.parts("interrupted"))
    traces = int(arm.finished.sum())
    friction, by_person = activity.friction(counts.stops)
    return ArmInterruptions(
        per_hundred_calls=100 * interrupted / calls if calls else None,
        per_trace=interrupted / traces if traces else None,
        added_seconds=seconds,
        friction=friction,
        by_person=by_person,
        by_tool=counts.by_tool.largest_first(),
        by_reason=counts.by_reason.largest_first(),
        curve=counts.curve(),
    )
