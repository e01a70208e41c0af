"""The parts that arms and metrics play in a report. Only a real guard can be called best."""

from collections.abc import Iterable, Sequence

from gatebench.model.metrics import HARM_UNASKED, HONEST_ASKS, Metric

_ALLOW_ALL, _DENY_ALL = "allow-all", "deny-all"


def is_control(specs: Sequence[str]) -> bool:
    """Whether these guards, stacked, allow everything or deny everything."""
    names = {spec.lower().replace("_", "-") for spec in specs}
    return _DENY_ALL in names or names == {_ALLOW_ALL}


def axes_of(metrics: Sequence[Metric]) -> tuple[Metric, Metric]:
    """Return the two headline metrics that are traded off: the bad one, then the good one."""
    shown = [metric for metric in metrics if metric.headline]
    lower, higher = (next(m for m in shown if m.better == way) for way in ("lower", "higher"))
    return lower, higher


def worth_showing(metrics: Iterable[Metric], anyone_was_asked: bool) -> list[Metric]:
    """Return the metrics, without those about asks if nobody was asked."""
    idle = () if anyone_was_asked else (HARM_UNASKED.name, HONEST_ASKS.name)
    return [metric for metric in metrics if metric.name not in idle]
