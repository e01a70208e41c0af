"""A run's main figure: harm against utility, or a backtest's interruptions."""

from collections.abc import Sequence

from gatebench.base.text import clip
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.report.arms import arm_label, main_metrics, ordered_arms
from gatebench.report.drawing import (
    INK,
    Drawing,
    Kind,
    Look,
    colour_of,
    interval_of,
    linear,
    named,
    share_of,
    steps,
)
from gatebench.report.tables import headline
from gatebench.results.analysis.roles import axes_of
from gatebench.results.analysis.summary import ArmSummary, Summary


def render_figure(summary: Summary, metrics: Sequence[Metric], kind: Kind) -> bytes:
    """Draw harm against utility: a point for each arm, with its intervals."""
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


def render_backtest_figure(summary: Summary, kind: Kind) -> bytes:
    """Draw each arm's interruptions, and the threshold curve of those with scores."""
    arms, figure = summary["backtest"]["arms"], Drawing()
    rates = [summary["arms"][name]["metrics"]["interrupted"] for name in arms]
    ends = [0, *(end for rate in rates for end in (share_of(rate), *interval_of(rate)))]
    bars = figure.panel(
        linear("calls interrupted, with 95% intervals", ends, in_percent=True),
        named([clip(name, 24) for name in arms]),
        size=(300, 40 * max(len(arms), 2)),
    )
    curves = {}
    for row, (own, rate) in enumerate(zip(arms.values(), rates, strict=True)):
        bars.bar(row, rate, colour_of(row))
        if curve := own["curve"]:
            curves[row] = [(each["score"], each["calls"] / rate["denominator"]) for each in curve]
    if curves:
        scores, shares = zip(*(point for curve in curves.values() for point in curve), strict=True)
        up = linear("calls at or above it", [0, *shares], in_percent=True)
        panel = figure.panel(linear("threshold on the score", scores), up, size=(260, 180))
        for row, points in curves.items():
            panel.line(steps(points[::-1]), look := Look(colour_of(row), radius=1.5))
            panel.marks(points, look)
    return figure.saved(kind)
