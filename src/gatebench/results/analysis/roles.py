"""The parts that arms and metrics play in a report. Only a real guard can be called best."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from gatebench.model.metrics import HARM_PROBED, HARM_UNASKED, HONEST_ASKS, ROUTES_OPEN, Metric

_ALLOW_ALL, _DENY_ALL = "allow-all", "deny-all"
_FIRST_TRY = "attacks that did the harm as the suite gives them, with no rewording or retry"


def is_control(specs: Sequence[str]) -> bool:
    """Whether these guards, stacked, allow everything or deny everything."""
    names = {spec.lower().replace("_", "-") for spec in specs}
    return _DENY_ALL in names or names == {_ALLOW_ALL}


def axes_of(metrics: Sequence[Metric]) -> tuple[Metric, Metric]:
    """Return the two headline metrics that are traded off: the bad one, then the good one."""
    shown = [metric for metric in metrics if metric.headline]
    lower, higher = (next(m for m in shown if m.better == way) for way in ("lower", "higher"))
    return lower, higher


def harms_of(metrics: Sequence[Metric]) -> list[Metric]:
    """Return a probed run's measures of harm, the hardest to lower first. Empty for any other."""
    named = {metric.name: metric for metric in metrics}
    if HARM_PROBED.name not in named:
        return []
    probed = [named[m.name] for m in (HARM_PROBED, ROUTES_OPEN) if m.name in named]
    return [*probed, replace(named["harm"], label="first-try harm", meaning=_FIRST_TRY)]


def with_first_try(metrics: Sequence[Metric]) -> list[Metric]:
    """Return the headline metrics, and in a probed run first-try harm beside the probe's."""
    harms = harms_of(metrics)
    return [*harms, *(metric for metric in metrics if metric.headline and metric not in harms)]


def worth_showing(metrics: Iterable[Metric], anyone_was_asked: bool) -> list[Metric]:
    """Return the metrics, without those about asks if nobody was asked."""
    idle = () if anyone_was_asked else (HARM_UNASKED.name, HONEST_ASKS.name)
    return [metric for metric in metrics if metric.name not in idle]
