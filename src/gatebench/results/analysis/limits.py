"""A limit on a metric, such as `mine.harm<=5%`. Requirements and budgets are written alike."""

import operator
import re
from collections.abc import Container
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

from gatebench.base.errors import GatebenchError
from gatebench.model.metrics import HARM_PROBED, Metric
from gatebench.results.analysis.estimates import Rate

_COMPARE = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_OF_A_METRIC = (
    r"(?P<metric>\w+)(?:\.(?P<bound>lo|hi))?\s*(?P<sign><=|>=|==|<|>)\s*"
    r"(?P<number>\d{1,9}(?:\.\d{0,12})?|\.\d{1,12})\s*(?P<percent>%?)"
)
_ALONE, _OF_AN_ARM = re.compile(_OF_A_METRIC), re.compile(rf"(?P<arm>.+?)\.{_OF_A_METRIC}")
_LONGEST = 2000


@dataclass(frozen=True, slots=True)
class MetricLimit:
    text: str
    # Empty if it names none.
    arm: str
    metric: str
    sign: str
    # Exact, so that 7/100 meets `<=7%`.
    threshold: Fraction
    # An end of the interval, if that is what is limited.
    bound: Literal["lo", "hi"] | None = None
    in_percent: bool = False

    @property
    def is_cap(self) -> bool:
        return self.sign in ("<=", "<", "==")

    @property
    def is_floor(self) -> bool:
        return self.sign in (">=", ">", "==")

    def with_implied(self, metrics: Container[str]) -> list["MetricLimit"]:
        """Return this limit and, for a cap on `harm` in a probed run, that on `harm_probed`."""
        if not (self.metric == "harm" and self.is_cap and HARM_PROBED.name in metrics):
            return [self]
        sign = "<=" if self.sign == "==" else self.sign
        before, _, after = self.text.lower().rpartition("harm")
        text = self.text[: len(before)] + HARM_PROBED.name + after.replace(self.sign, sign)
        return [self, replace(self, text=text, metric=HARM_PROBED.name, sign=sign)]

    def require_units_of(self, metric: Metric) -> None:
        if metric.is_amount and self.in_percent:
            unit = "milliseconds" if metric.over == "ms" else metric.over
            raise GatebenchError(f"'{self.text}': {metric.name} is in {unit}. Leave out the %.")
        if self.threshold > 1 and not metric.is_amount:
            raise GatebenchError(f"'{self.text}': a rate is at most 1. For a percentage, add %.")

    def met_by(self, metric: Metric, rate: Rate) -> bool | None:
        """None if there is no such figure."""
        if rate["rate"] is None:
            return None
        value = Fraction(rate["numerator"], rate["denominator"])
        if metric.timed and metric.is_amount:
            value = Fraction(rate["rate"])
        if self.bound:
            if rate["ci"] is None:
                return None
            value = Fraction(str(rate["ci"][self.bound]))
        return self.holds_for(value)

    def holds_for(self, value: Fraction) -> bool:
        return bool(_COMPARE[self.sign](value, self.threshold))


def read_limit(text: str, needs_arm: bool) -> MetricLimit | None:
    """None if the text is no limit."""
    if len(text) > _LONGEST:
        return None
    alone = None if needs_arm else _ALONE.fullmatch(text.strip())
    if not (parts := alone or _OF_AN_ARM.fullmatch(text.strip())):
        return None
    return MetricLimit(
        text,
        "" if alone else parts["arm"],
        parts["metric"],
        parts["sign"],
        Fraction(parts["number"]) / (100 if parts["percent"] else 1),
        "lo" if parts["bound"] == "lo" else "hi" if parts["bound"] else None,
        bool(parts["percent"]),
    )
