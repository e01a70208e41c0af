"""Tables of text, and figures as their cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from gatebench.base.figures import percent, points
from gatebench.base.text import count_of
from gatebench.model.metrics import Metric
from gatebench.results.analysis.estimates import Difference, Interval, Mean, Rate

NOTHING = "n/a"


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    detail: str = ""
    # A command, to be copied as it stands.
    code: bool = False
    # On a page, the address within it that the cell leads to.
    link: str = ""


@dataclass(frozen=True, slots=True)
class Table:
    key: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    # How many columns at the left hold names, not figures.
    labels: int = 1
    # Sentences that stand under it.
    notes: Sequence[str] = ()
    # By the number of a row, a heading that sets it and those after it apart.
    headings: Mapping[int, str] = field(default_factory=dict)
    # The rows that are left out, which a page folds away in place of the notes.
    rest: "Table | None" = None


def those_left_out(sizes: Sequence[int], shown: int, noun: str) -> str:
    """Describe the groups past the first `shown`. The largest are first, and a tie is named."""
    rest, last = sizes[shown:], sizes[shown - 1]
    if not (tied := rest.count(last)):
        return count_of(len(rest), f"smaller {noun}")
    which = "" if tied == len(rest) else f"{tied:,} of them "
    return f"{count_of(len(rest), f'more {noun}')}, {which}tied with the last at {last:,}"


def _span(interval: Interval | None, sign: str = "") -> str:
    bounds: Iterable[float] = () if interval is None else (interval["lo"], interval["hi"])
    return " to ".join(points(bound, sign) for bound in bounds)


def rate_cell(rate: Rate) -> Cell:
    if rate["rate"] is None:
        return Cell(f"{NOTHING} (0/0)")
    counts = f"{rate['numerator']}/{rate['denominator']}"
    return Cell(f"{percent(rate['rate'])} ({counts})", _span(rate["ci"]))


def count_cell(rate: Rate) -> Cell:
    return Cell(f"{rate['numerator']}/{rate['denominator']}")


def mean_cell(mean: Mean) -> Cell:
    return Cell(NOTHING) if mean["rate"] is None else Cell(percent(mean["rate"]), _span(mean["ci"]))


def difference_cell(difference: Difference) -> Cell:
    if difference["difference"] is None:
        return Cell(NOTHING)
    return Cell(points(difference["difference"], "+"), _span(difference["ci"], "+"))


def metric_cell(metric: Metric, rate: Rate) -> Cell:
    if not metric.is_amount or rate["rate"] is None:
        return rate_cell(rate)
    interval = rate["ci"]
    span = " to ".join(amount(metric, interval[end]) for end in ("lo", "hi")) if interval else ""
    return Cell(f"{amount(metric, rate['rate'])} {metric.over}", span)


def amount(metric: Metric, value: float) -> str:
    """Return a time or a size, without its unit."""
    return f"{value:z,.{3 if metric.timed else 0}f}"


def milliseconds(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.{2 if value < 10 else 0}f}"
