"""A sweep's tables: each value on the cases that choose, and the choice on those held out."""

from collections.abc import Iterator, Mapping, Sequence

from gatebench.base.text import count_of, listed
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.report.cells import Cell, Table, metric_cell
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.sweeps import UTILITY_LOST, PartFigures, SweepSummary, SweptArm

_WHY_NONE = {
    "none_fits": "No value keeps the budget. Sweep other values, or loosen it.",
    "nothing_to_rank": "No value is chosen, since no case here counts toward the goal.",
    "in_doubt": "No value is chosen, since each that keeps the budget is in doubt.",
    "ceiling": "No value is chosen, since this guard reads the answer.",
}


def sweep_tables(summary: Summary, metrics: Sequence[Metric], unit: str) -> Iterator[Table]:
    if "sweep" not in summary:
        return
    sweep, named = summary["sweep"], {metric.name: metric for metric in metrics}
    split = sweep["split"]
    for number, (name, arm) in enumerate(sweep["arms"].items()):
        among = (
            f"{count_of(len(split['choosing']), unit)} to choose on" if split else f"all {unit}s"
        )
        title, notes = f"Sweep of {name}: {among}", [*_choice(sweep, arm, named, unit)]
        yield _table(f"sweep-{number}", title, arm["choosing"], arm, named, notes)
        if split and arm["held_out"]:
            title = f"The chosen value on {count_of(len(split['held_out']), unit)} held out"
            notes = [*_held_out(sweep, arm, named)]
            yield _table(f"held-out-{number}", title, arm["held_out"], arm, named, notes)


def _table(
    key: str,
    title: str,
    figures: Mapping[str, PartFigures],
    arm: SweptArm,
    named: Mapping[str, Metric],
    notes: list[str],
) -> Table:
    shown = [named[name] for name in figures[RAW]["metrics"]]
    rows = [
        [
            Cell(name),
            *(metric_cell(metric, own["metrics"][metric.name]) for metric in shown),
            *([Cell("" if name == RAW else _standing(own))] if arm["budget"] else []),
        ]
        for name, own in figures.items()
    ]
    header = ["arm", *(metric.label for metric in shown), *(["budget"] if arm["budget"] else [])]
    return Table(key, title, header, rows, 1, notes)


def _standing(own: PartFigures) -> str:
    if own["breaks"]:
        return "loses work" if own["breaks"] == [UTILITY_LOST] else "broken"
    return "undecided" if own["undecided"] else "kept"


def _choice(
    sweep: SweepSummary, arm: SweptArm, named: Mapping[str, Metric], unit: str
) -> Iterator[str]:
    if (goal := arm["goal"]) is None:
        yield f"To name the best value: gatebench report RUN --budget '{sweep['example_budget']}'"
        return
    within = " and ".join(arm["budget"])
    if (lost := goal["most_utility_lost"]) is not None:
        within += f", and utility at most {100 * lost:g} points below raw's"
    aim = f"the {goal['best']} {named[goal['metric']].label} with {within}"
    yield f"Best: {arm['chosen']}, for {aim}." if arm["chosen"] else f"Wanted: {aim}."
    if tied := arm.get("tied"):
        yield f"It ties with {listed(tied)}, and is taken because it is listed first."
    if not arm["chosen"]:
        yield _WHY_NONE[arm["outcome"]]
    elif sweep["split"] is None:
        yield f"There are too few {unit}s to hold any out, so its figures flatter it. Add more."
    if any(own["undecided"] for own in arm["choosing"].values()):
        yield "undecided: no case counts toward a limit, or failed episodes could break it."


def _held_out(sweep: SweepSummary, arm: SweptArm, named: Mapping[str, Metric]) -> Iterator[str]:
    own = next(figures for name, figures in arm["held_out"].items() if name != RAW)
    yield "Quote these figures. The others include the cases that chose the value."
    if own["breaks"]:
        yield "Here it does not keep the budget."
    elif own["within_noise"]:
        yield "It keeps the budget, but its 95% interval does not."
    if (worst := arm["held_out_at_worst"]) and (goal := arm["goal"]):
        yield (
            f"With its {count_of(own['unfinished'], 'failed episode')} counted against it: "
            f"{named[goal['metric']].label} {worst['numerator']}/{worst['denominator']}."
        )
    if (split := sweep["split"]) and (left := split["left_out"]):
        yield f"Left out, since they share something with each part: {count_of(left, 'case')}."
    if split and split["shared_units"]:
        kinds = " and ".join(kind.replace("_", " ") for kind in split["shared_units"])
        yield f"The two parts share some of their {kinds}s, since there are too few to divide."
