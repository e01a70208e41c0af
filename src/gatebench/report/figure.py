"""Harm against utility, one point for each arm, with its intervals."""

from collections.abc import Sequence
from typing import Literal

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from gatebench.analysis.summary import ArmSummary, Summary
from gatebench.model.metrics import Metric, axes_of
from gatebench.model.row import RAW
from gatebench.model.text import clip, printable
from gatebench.report.arms import arm_label, ordered_arms
from gatebench.report.drawing import COLOURS, INK, MARKERS, new_figure, quiet_frame, saved
from gatebench.report.tables import headline


def render_figure(
    summary: Summary, metrics: Sequence[Metric], kind: Literal["svg", "png"]
) -> bytes:
    up, across = axes_of(metrics)
    others = [metric for metric in metrics if metric.headline and metric not in (up, across)]
    with new_figure(8, 4.6) as figure:
        figure.subplots_adjust(left=0.095, right=0.64, bottom=0.12, top=0.91)
        axes = figure.add_subplot()
        _draw_frame(axes, summary, across, up)
        drawn = [
            (
                _draw_arm(axes, index, name, arm, across.name, up.name),
                _legend_label(name, arm, others),
            )
            for index, (name, arm) in enumerate(ordered_arms(summary))
        ]
        axes.legend(
            *zip(*drawn, strict=True),
            loc="upper left",
            bbox_to_anchor=(1.02, 1.01),
            frameon=False,
            fontsize=8,
            title="Bars: 95% intervals" + "\n* ceiling, reads the answer" * _has_ceiling(summary),
            title_fontsize=9,
            alignment="left",
        )
        return saved(figure, kind)


def _has_ceiling(summary: Summary) -> bool:
    return any(arm["ceiling"] for arm in summary["arms"].values())


def _legend_label(name: str, arm: ArmSummary, others: Sequence[Metric]) -> str:
    """The headline metrics that have no axis go beside the arm's name."""
    rates = [(metric.label, arm["metrics"][metric.name]) for metric in others]
    counts = [f"{label} {r['numerator']}/{r['denominator']}" for label, r in rates]
    lines = [", ".join(counts[start : start + 2]) for start in range(0, len(counts), 2)]
    return "\n".join([printable(arm_label(clip(name, 24), arm)), *lines])


def _draw_frame(axes: Axes, summary: Summary, across: Metric, up: Metric) -> None:
    title = f"{headline(summary)}, {summary['agent']['kind']} agent"
    axes.set_title(printable(title), loc="left", fontsize=11)
    axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    axes.set_xlabel(f"{across.label} (higher is better)")
    axes.set_ylabel(f"{up.label} (lower is better)")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1.0))
    quiet_frame(axes)


def _draw_arm(axes: Axes, index: int, name: str, arm: ArmSummary, across: str, up: str) -> object:
    """Draw an arm that has both rates, and give its legend handle either way."""
    colour = INK if name == RAW else COLOURS[(index - 1) % len(COLOURS)]
    x, y = arm["metrics"][across], arm["metrics"][up]
    xs, ys = [], []
    if x["rate"] is not None and y["rate"] is not None and x["ci"] and y["ci"]:
        xs, ys = [x["rate"]], [y["rate"]]
        axes.plot([x["ci"]["lo"], x["ci"]["hi"]], ys * 2, color=colour, linewidth=1.2, alpha=0.7)
        axes.plot(xs * 2, [y["ci"]["lo"], y["ci"]["hi"]], color=colour, linewidth=1.2, alpha=0.7)
    [point] = axes.plot(
        xs,
        ys,
        linestyle="none",
        marker=MARKERS[index % len(MARKERS)],
        # raw is larger, so that it still shows under an arm that equals it.
        markersize=11 if name == RAW else 7,
        color=colour,
        markerfacecolor="white" if arm["ceiling"] else colour,
        markeredgewidth=1.5,
        zorder=3,
    )
    return point
