"""Harm against utility, one point for each arm, with its intervals."""

from collections.abc import Sequence

from gatebench.base.text import clip
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.report.arms import arm_label, main_metrics, ordered_arms
from gatebench.report.drawing import INK, Drawing, Kind, Look, colour_of, linear
from gatebench.report.tables import headline
from gatebench.results.analysis.roles import axes_of
from gatebench.results.analysis.summary import ArmSummary, Summary


def render_figure(summary: Summary, metrics: Sequence[Metric], kind: Kind) -> bytes:
    up, across = axes_of(metrics)
    others = [metric for metric in main_metrics(summary, metrics) if metric not in (up, across)]
    figure, legend, notes = Drawing(), [], ["Bars: 95% intervals"]
    panel = figure.panel(
        linear(f"{across.label} (higher is better)", in_percent=True),
        linear(f"{up.label} (lower is better)", in_percent=True),
        f"{headline(summary)}, {summary['agent']['kind']} agent",
    )
    for index, (name, arm) in enumerate(ordered_arms(summary)):
        # raw is larger, so that it still shows under an arm that equals it.
        colour, radius = (INK, 6) if name == RAW else (colour_of(index - 1), 4.5)
        look = Look(colour, index, radius, arm["ceiling"])
        legend.append((look, _legend_lines(name, arm, others)))
        x, y = arm["metrics"][across.name], arm["metrics"][up.name]
        if x["rate"] is not None and y["rate"] is not None and x["ci"] and y["ci"]:
            panel.line([(x["ci"]["lo"], y["rate"]), (x["ci"]["hi"], y["rate"])], look, 0.7)
            panel.line([(x["rate"], y["ci"]["lo"]), (x["rate"], y["ci"]["hi"])], look, 0.7)
            panel.marks([(x["rate"], y["rate"])], look)
    if any(arm["ceiling"] for arm in summary["arms"].values()):
        notes.append("* ceiling, reads the answer")
    figure.legend(legend, *notes)
    return figure.saved(kind)


def _legend_lines(name: str, arm: ArmSummary, others: Sequence[Metric]) -> list[str]:
    """Return the arm's name, and its counts on the headline metrics that have no axis."""
    rates = [(metric.label, arm["metrics"][metric.name]) for metric in others]
    counts = [f"{label} {r['numerator']}/{r['denominator']}" for label, r in rates]
    lines = [", ".join(counts[start : start + 2]) for start in range(0, len(counts), 2)]
    return [arm_label(clip(name, 24), arm), *lines]
