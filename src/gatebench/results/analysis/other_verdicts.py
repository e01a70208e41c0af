"""The verdict of a run that ranks no guards: a sweep, or traces with no labels."""

from collections.abc import Iterator, Sequence

from gatebench.base.text import count_of
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.results.analysis.phrases import level, noun_for, out_of, sentences, with_interval
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.sweeps import SweptArm

_WHY_NONE = {
    "no_budget": "Undecided: {} were tried. Give a --budget to choose one.",
    "none_fits": "None of the {} keeps the budget.",
    "nothing_to_rank": "Undecided: no case here can rank the {}.",
    "in_doubt": "None of the {} is chosen, since each that keeps the budget is in doubt.",
    "ceiling": "None of the {} is chosen, since that guard reads the answer.",
}


def on_sweeps(summary: Summary, metrics: Sequence[Metric]) -> Iterator[str]:
    named = {metric.name: metric for metric in metrics}
    for name, arm in summary["sweep"]["arms"].items() if "sweep" in summary else ():
        if arm["chosen"] is None:
            values = f"{count_of(len(arm['values']), 'value')} of {name}"
            yield _WHY_NONE[arm["outcome"]].format(values)
        else:
            yield from _on_choice(arm, arm["chosen"], named)


def _on_choice(arm: SweptArm, chosen: str, named: dict[str, Metric]) -> Iterator[str]:
    part = arm["held_out"] or arm["choosing"]
    own, goal = part[chosen], arm["goal"]["metric"] if arm["goal"] else ""
    rates = {
        name: rate
        for name, rate in own["metrics"].items()
        if rate["denominator"] and not named[name].is_amount
    }
    if tied := arm.get("tied"):
        others = tied[0] if len(tied) == 1 else count_of(len(tied), "other value")
        yield f"{chosen} ties with {others} as the best within the budget."
        yield "It is taken because it is listed first."
    else:
        yield f"{chosen} is the best value within the budget."
    subject = "On cases held out, it has" if arm["held_out"] else "It has"
    if goal in rates:
        figure = f"{noun_for(named[goal])} at {with_interval(rates.pop(goal))}"
        yield f"{subject} {figure}."
        yield f"That is against {out_of(part[RAW]['metrics'][goal])} with no guard."
        subject = "It has"
    yield from sentences(subject, (level(named[n], rates[n]) for n in rates), "It has")
    if not arm["held_out"]:
        yield "These cases also chose it, so they flatter it."
    if own["breaks"]:
        yield "On those cases it does not keep the budget."
    if own["unfinished"]:
        yield f"It had {count_of(own['unfinished'], 'failed episode')}."


def on_unlabelled(
    summary: Summary, names: Sequence[str], metrics: Sequence[Metric]
) -> tuple[str, str]:
    flag = next(metric for metric in metrics if metric.headline and metric.better == "lower")
    rates = {name: summary["arms"][name]["metrics"][flag.name] for name in names}
    most = max(names, key=lambda name: rates[name]["rate"] or 0)
    said = f"{most} {flag.label} in {with_interval(rates[most], 'cases')}"
    if len(names) > 1:
        said += ", the most of any"
    return f"Undecided: the cases have no labels, so no answer can be called right. {said}.", most
