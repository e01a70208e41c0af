"""Tables of text, and figures as their cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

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


def percent(share: float) -> str:
    """Rounding never turns a few cases into none, or most into all."""
    text = f"{100 * share:.1f}"
    if (text == "0.0" and share > 0) or (text == "100.0" and share < 1):
        return "<0.1%" if text == "0.0" else ">99.9%"
    return f"{text}%"


def signed(number: float, sign: str = "+") -> str:
    """To one decimal place, and never as -0.0."""
    text = f"{number:{sign},.1f}"
    return "0.0" if text == "-0.0" else text


def _span(interval: Interval | None, sign: str = "") -> str:
    bounds: Iterable[float] = () if interval is None else (interval["lo"], interval["hi"])
    return " to ".join(signed(100 * bound, sign) for bound in bounds)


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
    return Cell(signed(100 * difference["difference"]), _span(difference["ci"], "+"))


def metric_cell(metric: Metric, rate: Rate) -> Cell:
    if not metric.is_amount or rate["rate"] is None:
        return rate_cell(rate)
    interval, spell = rate["ci"], ("{:z,.3f}" if metric.timed else "{:z,.0f}").format
    span = f"{spell(interval['lo'])} to {spell(interval['hi'])}" if interval else ""
    return Cell(f"{spell(rate['rate'])} {metric.over}", span)


def milliseconds(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.{2 if value < 10 else 0}f}"
