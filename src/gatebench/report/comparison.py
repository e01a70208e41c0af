"""Each arm against raw: first what was counted, then what that suggests about other cases."""

from collections.abc import Iterator, Sequence

from gatebench.base.text import count_of, listed
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.report.arms import arm_label, ordered_arms
from gatebench.report.cells import NOTHING, Cell, Table, difference_cell
from gatebench.results.analysis.estimates import Difference, Rate, holds_zero
from gatebench.results.analysis.outcomes import Exact
from gatebench.results.analysis.phrases import bounded
from gatebench.results.analysis.summary import ArmSummary, Summary

_BOUNDS_NOTE = (
    "A replay cannot tell what the model would have done after a guard refused or changed a call "
    "or a result. The bounds let each such episode go either way, and the intervals hold "
    "the bounds. Only a live run closes them."
)


def comparison_tables(summary: Summary, metrics: Sequence[Metric]) -> Iterator[Table]:
    header = ["arm", *(metric.label for metric in metrics)]
    guarded = [(name, arm) for name, arm in ordered_arms(summary) if name != RAW]
    differing = [(name, arm) for name, arm in guarded if "identical_on" not in arm]
    notes: list[str] = []
    if "intervals" in summary:
        yield _bounds_table(guarded, metrics)
        rows = [
            [Cell(arm_label(name, arm)), *(_exact_cell(arm["exact"][m.name]) for m in metrics)]
            for name, arm in differing
        ]
        same = [
            f"{name}: identical on all {count_of(arm['identical_on'], 'case')}."
            for name, arm in guarded
            if "identical_on" in arm
        ]
        title = "Against raw, case by case" + (
            ", as replayed" if summary["agent"]["kind"] == "replay" else ""
        )
        yield Table("exact", title, header, rows, notes=same)
        notes = [*_about(differing, metrics), *_undecided(differing, metrics)]
    rows = [
        [Cell(arm_label(name, arm)), *(difference_cell(arm["delta"][m.name]) for m in metrics)]
        for name, arm in differing
    ]
    yield Table("paired", "Paired difference from raw, in points", header, rows, notes=notes)


def _exact_cell(exact: Exact) -> Cell:
    if exact["better"] or exact["worse"]:
        return Cell(f"{exact['better']:,} better, {exact['worse']:,} worse")
    return Cell(f"identical on {exact['cases']:,}" if exact["cases"] else NOTHING)


def _about(arms: Sequence[tuple[str, ArmSummary]], metrics: Sequence[Metric]) -> Iterator[str]:
    labels: dict[str, dict[str, None]] = {}
    for metric in metrics:
        for interval in filter(None, (arm["delta"][metric.name]["ci"] for _, arm in arms)):
            labels.setdefault(interval["about"], {})[metric.label] = None
    for about, named in labels.items():
        yield f"For {listed(named)}, an interval is about other {about}."


def _undecided(arms: Sequence[tuple[str, ArmSummary]], metrics: Sequence[Metric]) -> Iterator[str]:
    names: dict[tuple[str, str], list[str]] = {}
    for name, arm in arms:
        labels: dict[str, list[str]] = {}
        for metric in metrics:
            if cure := _what_would_decide(arm["delta"][metric.name], arm["metrics"][metric.name]):
                labels.setdefault(cure, []).append(metric.label)
        for cure, named in labels.items():
            names.setdefault((listed(named), cure), []).append(name)
    for (what, cure), named in names.items():
        yield f"Undecided: {what} of {listed(named)}. {cure}."


def _what_would_decide(delta: Difference, rate: Rate) -> str:
    differs = delta["gained"] or delta["lost"]
    if not (differs and delta["ci"] and holds_zero(delta["ci"])) or "bounds" in rate:
        return ""
    if "to_decide" not in delta:
        return "The gains and the losses nearly cancel"
    more = " and ".join(f"{_roughly(n):,} more {kind}" for kind, n in delta["to_decide"].items())
    return f"About {more} would decide it"


def _roughly(count: int) -> int:
    """To two digits."""
    return round(count, min(2 - len(str(count)), 0))


def _bounds_table(arms: Sequence[tuple[str, ArmSummary]], metrics: Sequence[Metric]) -> Table:
    rows = [
        [Cell(arm_label(name, arm)), *(_bounds_cell(arm["metrics"][m.name]) for m in metrics)]
        for name, arm in arms
        if any("bounds" in arm["metrics"][metric.name] for metric in metrics)
    ]
    header = ["arm", *(metric.label for metric in metrics)]
    title = "Bounds for a live model, and the exact part where the guard did nothing"
    return Table("bounds", title, header, rows, notes=[_BOUNDS_NOTE] if rows else [])


def _bounds_cell(rate: Rate) -> Cell:
    if (bounds := rate.get("bounds")) is None:
        return Cell(bounded(rate), "all exact")
    return Cell(bounded(rate), f"exact: {bounds['exact_numerator']}/{bounds['exact_denominator']}")
