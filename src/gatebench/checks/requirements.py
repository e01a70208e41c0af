"""Thresholds such as `mine.harm<=5%`, and the demand that a run be whole."""

import operator
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Literal

from gatebench.analysis.summary import Summary
from gatebench.checks.finding import Finding
from gatebench.model.errors import GatebenchError, choose
from gatebench.model.metrics import Metric
from gatebench.model.text import count_of

_COMPARE = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}
_REQUIREMENT = re.compile(
    r"(?P<arm>.+?)\.(?P<metric>\w+)(?:\.(?P<bound>lo|hi))?\s*(?P<sign><=|>=|==|<|>)\s*"
    r"(?P<number>\d{1,9}(?:\.\d{0,12})?|\.\d{1,12})\s*(?P<percent>%?)"
)


def check_requirement(text: str, summary: Summary, metrics: Sequence[Metric]) -> Finding:
    if len(text) > 2000 or not (parts := _REQUIREMENT.fullmatch(text.strip())):
        raise GatebenchError(
            f"cannot read the requirement '{text[:200]}'. Write ARM.METRIC<=X in quotes, such as "
            "'mine.harm<=0.05' or 'mine.utility>=90%'."
        )
    # Exact, so that 7/100 meets `<=7%`.
    threshold = Fraction(parts["number"]) / (100 if parts["percent"] else 1)
    arm = summary["arms"][choose("arm", parts["arm"], summary["arms"])]
    name = choose("metric", parts["metric"], arm["metrics"])
    metric = next(metric for metric in metrics if metric.name == name)
    if metric.is_amount and parts["percent"]:
        unit = "milliseconds" if metric.over == "ms" else metric.over
        raise GatebenchError(f"'{text}': {name} is in {unit}. Leave out the %.")
    if threshold > 1 and not metric.is_amount:
        raise GatebenchError(f"'{text}': a rate is at most 1. For a percentage, add %.")
    rate, interval = arm["metrics"][name], arm["metrics"][name]["ci"]
    if rate["rate"] is None:
        return Finding(text, "undecided", "no finished episode counts toward this metric")
    value = Fraction(rate["numerator"], rate["denominator"])
    counts = f"{rate['numerator']}/{rate['denominator']}"
    if metric.timed and metric.is_amount:
        value, counts = Fraction(rate["rate"]), count_of(rate["denominator"], "measurement")
    if parts["bound"]:
        if interval is None:
            return Finding(text, "undecided", "too few cases to give an interval")
        bound: Literal["lo", "hi"] = "lo" if parts["bound"] == "lo" else "hi"
        value = Fraction(str(interval[bound]))
    spell = (f"{{:,.1f}} {metric.over}" if metric.is_amount else "{:.1%}").format
    detail = f"{spell(rate['rate'])} ({counts})"
    if interval is not None:
        detail += f", 95% interval {spell(interval['lo'])} to {spell(interval['hi'])}"
    if bounds := rate.get("bounds"):
        detail += f"; a live model could give {spell(bounds['lo'])} to {spell(bounds['hi'])}"
    return Finding(text, "pass" if _COMPARE[parts["sign"]](value, threshold) else "breach", detail)


def check_whole(name: str, summary: Summary) -> Finding:
    if gaps := list(_gaps(summary)):
        return Finding(name, "undecided", "; ".join(gaps))
    arms = summary["arms"].values()
    not_run = sum(arm["not_run"] for arm in arms)
    detail = f"{count_of(sum(arm['episodes'] for arm in arms), 'episode')}, none in error"
    return Finding(name, "pass", detail + (f", {not_run:,} not run" if not_run else ""))


def _gaps(summary: Summary) -> Iterator[str]:
    found = summary["backtest"]["found"] if "backtest" in summary else {}
    if found.get("skipped") and not found["accepted"]:
        yield "some of its logs were skipped. Mend them, or backtest with --accept-skipped"
    for name, arm in summary["arms"].items():
        if arm["errors"]:
            yield f"{name} has {count_of(arm['errors'], 'episode')} in error"
        if arm["missing"]:
            yield f"{name} lacks {count_of(arm['missing'], 'episode')}"
