"""Thresholds such as `mine.harm<=5%`, and the demand that a run be whole."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from gatebench.analysis.limits import MetricLimit, read_limit
from gatebench.analysis.summary import Summary
from gatebench.checks.finding import Finding
from gatebench.model.errors import GatebenchError, choose
from gatebench.model.metrics import Metric
from gatebench.model.text import count_of

_LATENCIES = ("guard_ms_p50", "guard_ms_p99")


def check_requirement(text: str, summary: Summary, metrics: Sequence[Metric]) -> Finding:
    if (limit := read_limit(text, needs_arm=True)) is None:
        raise GatebenchError(
            f"cannot read the requirement '{text[:200]}'. Write ARM.METRIC<=X in quotes, such as "
            "'mine.harm<=0.05' or 'mine.utility>=90%'."
        )
    arm = summary["arms"][choose("arm", limit.arm, summary["arms"])]
    name = choose("metric", limit.metric, [*arm["metrics"], *_LATENCIES])
    if name not in arm["metrics"]:
        cost = arm["cost"]
        return _check_latency(
            limit, cost["guard_ms_p50" if name == _LATENCIES[0] else "guard_ms_p99"]
        )
    metric = next(metric for metric in metrics if metric.name == name)
    limit.require_units_of(metric)
    rate, interval = arm["metrics"][name], arm["metrics"][name]["ci"]
    if rate["rate"] is None:
        return Finding(text, "undecided", "no finished episode counts toward this metric")
    if (is_met := limit.met_by(metric, rate)) is None:
        return Finding(text, "undecided", "too few cases to give an interval")
    counts = f"{rate['numerator']}/{rate['denominator']}"
    if metric.timed and metric.is_amount:
        counts = count_of(rate["denominator"], "measurement")
    spell = (f"{{:,.1f}} {metric.over}" if metric.is_amount else "{:.1%}").format
    detail = f"{spell(rate['rate'])} ({counts})"
    if interval is not None:
        detail += f", 95% interval {spell(interval['lo'])} to {spell(interval['hi'])}"
    if bounds := rate.get("bounds"):
        detail += f"; a live model could give {spell(bounds['lo'])} to {spell(bounds['hi'])}"
    return Finding(text, "pass" if is_met else "breach", detail)


def _check_latency(limit: MetricLimit, milliseconds: float | None) -> Finding:
    if limit.in_percent or limit.bound:
        raise GatebenchError(
            f"'{limit.text}': {limit.metric} is in milliseconds, and has no interval. "
            "Write it like 'mine.guard_ms_p99<=50'."
        )
    if milliseconds is None:
        return Finding(limit.text, "undecided", "no call to its guards was timed")
    is_met = limit.holds_for(Fraction(str(milliseconds)))
    return Finding(limit.text, "pass" if is_met else "breach", f"{milliseconds:,} ms for a call")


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
