"""The verdict of a run that ranks no guards: a sweep, or traces with no labels."""

import math
from collections.abc import Iterator, Sequence

from gatebench.base.text import count_of, listed
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.results.analysis.estimates import Rate
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.sweeps import SweptArm

_WHY_NONE = {
    "no_budget": "Undecided: {} were swept, and it takes a --budget to choose one.",
    "none_fits": "None of the {} keeps the budget.",
    "nothing_to_rank": "Undecided: no case here can rank the {}.",
    "in_doubt": "None of the {} is chosen, since each that keeps the budget is in doubt.",
    "ceiling": "None of the {} is chosen, since that guard reads the answer.",
}


def out_of(rate: Rate) -> str:
    return f"{rate['numerator']:,} of {rate['denominator']:,}"


def bounded(rate: Rate) -> str:
    """Return a replay's count, as a range if the guard touched some of its episodes."""
    if (bounds := rate.get("bounds")) is None:
        return out_of(rate)
    least = bounds["exact_numerator"]
    return f"{least:,} to {least + bounds['touched']:,} of {rate['denominator']:,}"


def with_interval(rate: Rate, noun: str = "") -> str:
    counts = f"{out_of(rate)} {noun}".strip()
    if (interval := rate["ci"]) is None:
        return counts
    lo, hi = math.floor(1000 * interval["lo"]) / 10, math.ceil(1000 * interval["hi"]) / 10
    return f"{counts} (95% interval {lo:g}% to {hi:g}%)"


def on_sweeps(summary: Summary, metrics: Sequence[Metric]) -> Iterator[str]:
    named = {metric.name: metric for metric in metrics}
    for name, arm in summary["sweep"]["arms"].items() if "sweep" in summary else ():
        if arm["chosen"] is None:
            values = f"{count_of(len(arm['values']), 'value')} of {name}"
            yield _WHY_NONE[arm["outcome"]].format(values)
        else:
            yield _on_choice(arm, arm["chosen"], named)


def _on_choice(arm: SweptArm, chosen: str, named: dict[str, Metric]) -> str:
    part = arm["held_out"] or arm["choosing"]
    own, goal = part[chosen], arm["goal"]["metric"] if arm["goal"] else ""
    figures = [
        f"{named[name].label} {(with_interval if name == goal else out_of)(rate)}"
        + (f" against {out_of(part[RAW]['metrics'][name])} with no guard" if name == goal else "")
        for name, rate in own["metrics"].items()
        if rate["denominator"] and not named[name].is_amount
    ]
    where = (
        "On cases held out" if arm["held_out"] else "On the cases that chose it, which flatter it,"
    )
    said = f"{chosen} is the best value within the budget. "
    said += f"{where} it has {listed(figures or ['no rate'])}"
    if own["breaks"]:
        return f"{said}, and does not keep the budget."
    return (
        said
        + (f", and {count_of(own['unfinished'], 'episode')} failed" if own["unfinished"] else "")
        + "."
    )


def on_unlabelled(
    summary: Summary, names: Sequence[str], metrics: Sequence[Metric]
) -> tuple[str, str]:
    flag = next(metric for metric in metrics if metric.headline and metric.better == "lower")
    rates = {name: summary["arms"][name]["metrics"][flag.name] for name in names}
    most = max(names, key=lambda name: rates[name]["rate"] or 0)
    said = f"{most} {flag.label} of {with_interval(rates[most])}"
    if len(names) > 1:
        said += ", the most of any"
    return f"Undecided: the cases have no labels, so no answer can be called right. {said}.", most
