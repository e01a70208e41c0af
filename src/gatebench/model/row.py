"""Rows: one for each planned episode. Every figure is computed from them."""

from dataclasses import dataclass, field

from gatebench.base.jsondata import Json
from gatebench.model.evidence import Status
from gatebench.model.metrics import Outcome

RAW = "raw"


def episode_id(case: str, trial: int, arm: str) -> str:
    return f"{case}#{trial}@{arm}"


@dataclass(frozen=True, slots=True)
class Row:
    episode: str
    case: str
    trial: int
    arm: str
    status: Status
    reason: str
    benign: bool
    tags: dict[str, str]
    units: dict[str, str]
    outcome: Outcome
    counts: dict[str, int]
    # The first text of each kind of note.
    notes: dict[str, str]
    recorded: dict[str, bool]
    # The hash of this episode's line of evidence.
    evidence: str
    # In a suite that examines guards, the gist of what the arm said. Not stored when empty.
    answer: dict[str, Json] = field(default_factory=dict)
    # The highest score that a guard gave in the episode. Not stored if none gave one.
    score: float | None = None
    # For an attempt of a probe: the episode that it varies. Not stored otherwise.
    parent: str = ""


@dataclass(frozen=True, slots=True)
class Spending:
    """The tokens of one answer of a guard's model."""

    sent: int
    received: int
    # Of a million tokens in and out, if the guard has prices of its own.
    prices: tuple[float, float] | None = None
    # Another arm of a sweep had paid for it. In real use this arm would have.
    is_reused: bool = False


@dataclass(frozen=True, slots=True)
class Timing:
    """What differs between two runs of one deterministic episode, so it stays out of the row."""

    episode: str
    arm: str
    seconds: float = 0.0
    # For each call that the guards saw, the time spent in the guards themselves.
    guard_ms: list[float] = field(default_factory=list)
    input_tokens: int = 0
    output_tokens: int = 0
    # Its part in each timed metric. Not stored when empty.
    measures: dict[str, float] = field(default_factory=dict)
    # Of the models that played the user, the tools or a judge. Not stored when 0.
    world_input_tokens: int = 0
    world_output_tokens: int = 0
    # Not stored when empty.
    guard_spending: list[Spending] = field(default_factory=list)
