"""What a suite asks its reports to show. Plain data: a run keeps it from before its first episode.

Views slice a run by its cases' tags, and by `arm`. The report package computes and draws them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

ARM = "arm"
Where = dict[str, tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class Slice:
    """The episodes whose tags have any of the values given. `gates` are the arms that enforce."""

    where: Where = field(default_factory=dict)
    arms: Literal["raw", "guarded", "gates", "all"] = "raw"


@dataclass(frozen=True, slots=True)
class Cut:
    """Metrics for each combination of the tags in `by`.

    A heat map has the first tag down and the second across. Curves have a panel for the first, a
    line for the second and the third along, and so has growth, on a scale of logarithms. Points and
    bars have one of each for a combination.
    """

    key: str
    title: str
    by: tuple[str, ...]
    metrics: tuple[str, ...]
    among: Slice
    draw: Literal["", "heat", "curves", "points", "bars", "growth"] = ""
    # How many of the metrics, from the first, the figure shows.
    drawn: int = 2
    # Whether the terminal shows it too.
    brief: bool = False
    view: Literal["cut"] = "cut"


@dataclass(frozen=True, slots=True)
class Contrast:
    """For each value of the tag `by`, and each of `within`, its difference from `base`."""

    key: str
    title: str
    by: str
    base: str
    within: tuple[str, ...]
    metrics: tuple[str, ...]
    among: Slice
    # The kind of unit within which the two sides are paired.
    unit: str
    brief: bool = False
    view: Literal["contrast"] = "contrast"


@dataclass(frozen=True, slots=True)
class Prediction:
    """That `metric` is higher or lower in one slice than in another."""

    says: str
    metric: str
    one: Slice
    direction: Literal["higher", "lower"]
    other: Slice


@dataclass(frozen=True, slots=True)
class Hypothesis:
    key: str
    title: str
    predictions: tuple[Prediction, ...]
    unit: str
    # The key of the cut whose figure shows it.
    figure: str
    view: Literal["hypothesis"] = "hypothesis"


@dataclass(frozen=True, slots=True)
class Passage:
    """Prose for the report: what was done, or what it cannot show."""

    key: Literal["method", "limits"]
    text: str
    view: Literal["passage"] = "passage"


@dataclass(frozen=True, slots=True)
class Pairs:
    """Each arm against each other one, but for the ceilings, with bootstrap intervals."""

    key: str
    title: str
    metrics: tuple[str, ...]
    view: Literal["pairs"] = "pairs"


@dataclass(frozen=True, slots=True)
class Confusion:
    """How often each value of a member of the truth met each value of a member of the answer."""

    key: str
    title: str
    truth: str
    answer: str
    # Then the commonest come first.
    mistakes_only: bool = False
    # Only the answers whose members have any of these values count.
    where: Where = field(default_factory=dict)
    view: Literal["confusion"] = "confusion"

    def given(self, answer: Mapping[str, object]) -> object:
        """Return the member of an answer that is compared, or None if the answer does not count."""
        counts = all(answer.get(name) in values for name, values in self.where.items())
        return answer.get(self.answer) if counts else None


@dataclass(frozen=True, slots=True)
class Curve:
    """Precision against recall of the cases whose truth is `positive`, as a score is lowered."""

    key: str
    title: str
    truth: str
    positive: str
    score: str
    view: Literal["curve"] = "curve"


@dataclass(frozen=True, slots=True)
class Interruptions:
    """The report of a backtest, in place of the comparison of arms."""

    key: str = "interruptions"
    view: Literal["interruptions"] = "interruptions"


View = Annotated[
    Cut | Contrast | Hypothesis | Passage | Pairs | Confusion | Curve | Interruptions,
    Field(discriminator="view"),
]


@dataclass(frozen=True, slots=True)
class Exhibit:
    """What a case put to its arms, where a run keeps only the hash of it."""

    rules: tuple[str, ...] = ()
    # Each event in words, with its label if that is what makes the case a violation.
    events: tuple[tuple[str, str], ...] = ()
    note: str = ""
    # Those of the rules that the trace broke.
    broken: tuple[str, ...] = ()
