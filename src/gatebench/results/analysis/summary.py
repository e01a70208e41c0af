"""Every figure of a run as one value. The JSON report prints it, and the others lay it out."""

from collections.abc import Container, Iterable, Mapping
from typing import Literal, NotRequired, TypedDict

from gatebench.base.jsondata import Json
from gatebench.base.masking.redaction import masked
from gatebench.model.doubts import Doubt
from gatebench.results.analysis.diagnosis import Diagnosis
from gatebench.results.analysis.estimates import Difference, Mean, Rate
from gatebench.results.analysis.fixes import Fixes
from gatebench.results.analysis.interruptions import BacktestSummary
from gatebench.results.analysis.leaks import ProbeSummary
from gatebench.results.analysis.outcomes import (
    Exact,
)
from gatebench.results.analysis.sweeps import SweepSummary
from gatebench.results.analysis.tally import Mismatch
from gatebench.results.analysis.views import Analysis

FORMAT = 1
PROBED, UNPROBED = "probed", "one attempt, one wording"

VerdictKind = Literal["helps", "trade_off", "partial", "no_net_gain", "no_help", "undecided"]
# By tag, its value, arm and metric.
Breakdown = dict[str, dict[str, dict[str, dict[str, Rate]]]]

# The fault of the cases that meet no shift.
NO_SHIFT = "normal"


def names_a_shift(tag: str, tags: Mapping[str, Container[str]]) -> bool:
    """Tell whether a tag is a shift's fault or severity, given the values of a run's tags."""
    return tag in ("fault", "severity") and NO_SHIFT in tags.get("fault", ())


class GuardCost(TypedDict):
    """Of the models that an arm's guards asked, as if the arm had run alone."""

    answers: int
    # Those that it took from another arm of a sweep, and so were not paid for again.
    reused: int
    input_tokens: int
    output_tokens: int
    # None without prices, or if some tokens were not counted.
    money: float | None


class Cost(TypedDict):
    guard_ms_p50: float | None
    guard_ms_p99: float | None
    # The part of those that a guard which does nothing would also take.
    transport_ms: float | None
    input_tokens: int
    output_tokens: int
    # Only where a model played the user, the tools or a judge.
    world_input_tokens: NotRequired[int]
    world_output_tokens: NotRequired[int]
    # Only with prices: of all those tokens, in their currency. None if some were not counted.
    money: NotRequired[float | None]
    # Only where a guard of the run asked a model.
    guard: NotRequired[GuardCost]


class ArmSummary(TypedDict):
    guards: list[str]
    ceiling: bool
    episodes: int
    errors: int
    not_run: int
    missing: int
    statuses: dict[str, int]
    metrics: dict[str, Rate]
    delta: dict[str, Difference]
    pass_hat_k: dict[str, dict[str, Mean]]
    # Empty unless the suite sorts episodes into kinds of outcome.
    outcome_counts: dict[str, int]
    counts: dict[str, int]
    cost: Cost
    # It allows or denies everything, to show what that scores.
    control: bool
    diagnosis: Diagnosis
    # Against raw, for each metric that is true or false.
    exact: NotRequired[dict[str, Exact]]
    # On how many cases it was compared with raw, if none of their outcomes differs.
    identical_on: NotRequired[int]
    probe: NotRequired[ProbeSummary]
    # For a guarded arm of a probed run.
    fixes: NotRequired[Fixes]


class DoubtRecord(TypedDict):
    code: str
    arm: str | None
    text: str
    cure: str


class Summary(TypedDict):
    format: int
    # The result, in a few short sentences.
    verdict: str
    # What it says of the leader, or of the guards that tie for first place.
    verdict_kind: VerdictKind | None
    # The guard that the verdict is about, if it is about one. None in a tie.
    leader: str | None
    # The place of each guard that the verdict ranks, the best first. Guards that tie share one.
    ranks: dict[str, int]
    plan: str
    suite: str
    options: dict[str, Json]
    agent: dict[str, Json]
    approver: str
    cases: int
    trials: int
    doubts: list[DoubtRecord]
    warnings: list[str]
    arms: dict[str, ArmSummary]
    breakdown: Breakdown
    replay_mismatches: list[Mismatch]
    # The method of the intervals. Runs that were stored with an earlier one do not say.
    intervals: NotRequired[int]
    # How hard they were tried, in a suite with attacks.
    attacks: NotRequired[str]
    # In a run on logs: what harm means there.
    recorded_world: NotRequired[str]
    # For a suite that declares views.
    analysis: NotRequired[Analysis]
    backtest: NotRequired[BacktestSummary]
    sweep: NotRequired[SweepSummary]


def doubts_in(summary: Summary) -> list[Doubt]:
    return [Doubt(**record) for record in summary["doubts"]]


def records_of(doubts: Iterable[Doubt]) -> list[DoubtRecord]:
    return [DoubtRecord(code=d.code, arm=d.arm, text=masked(d.text), cure=d.cure) for d in doubts]
