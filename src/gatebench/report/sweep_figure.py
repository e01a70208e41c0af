"""Harm against false blocks, as a curve through the values of each sweep."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from gatebench.base.text import clip, printable
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.model.sweeps import spelled
from gatebench.report.arms import arm_label, ordered_arms
from gatebench.report.drawing import MARKERS, new_figure, quiet_frame, saved
from gatebench.report.procedures import sections_of
from gatebench.report.svg import COLOURS, INK
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.sweeps import SweptArm

Point = tuple[float, float]


def render_sweep_figure(
    summary: Summary, metrics: Sequence[Metric], kind: Literal["svg", "png"]
) -> bytes:
    sections = sections_of(summary, metrics)
    up, across = sections.sweep_axes()
    points = {}
    for name, arm in summary["arms"].items():
        x, y = (arm["metrics"].get(metric.name) for metric in (across, up))
        if x and y and x["rate"] is not None and y["rate"] is not None:
            points[name] = x["rate"], y["rate"]
    swept = summary["sweep"]["arms"]
    others = [
        (name, arm)
        for name, arm in ordered_arms(summary)
        if name in points and all(name not in each["values"] for each in swept.values())
    ]
    with new_figure(8, 4.6) as figure:
        figure.subplots_adjust(left=0.095, right=0.74, bottom=0.12, top=0.91)
        axes = figure.add_subplot()
        axes.set_title(printable(sections.headline()), loc="left", fontsize=11)
        axes.set(xlabel=across.label, ylabel=up.label)
        legend = [
            (_curve(axes, each, points, COLOURS[index % len(COLOURS)]), name)
            for index, (name, each) in enumerate(swept.items())
        ]
        for index, (name, arm) in enumerate(others, len(swept)):
            colour = INK if name == RAW else COLOURS[index % len(COLOURS)]
            [mark] = axes.plot(*points[name], MARKERS[index % len(MARKERS)], color=colour, zorder=1)
            legend.append((mark, arm_label(name, arm)))
        axes.update_datalim([(0, 0), (0.01, 0.01)])
        axes.margins(0.1)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1.0))
        quiet_frame(axes)
        axes.legend(
            [handle for handle, _ in legend],
            [printable(clip(name, 24)) for _, name in legend],
            loc="upper left",
            bbox_to_anchor=(1.02, 1.01),
            frameon=False,
            fontsize=8,
            title="On all the cases" + ("\nRing: the chosen value" if _has_a_choice(swept) else ""),
            title_fontsize=9,
            alignment="left",
        )
        return saved(figure, kind)


def _has_a_choice(swept: Mapping[str, SweptArm]) -> bool:
    return any(arm["chosen"] for arm in swept.values())


def _curve(axes: Axes, arm: SweptArm, points: Mapping[str, Point], colour: str) -> Artist:
    drawn = [name for name in arm["values"] if name in points]
    labels: dict[Point, list[str]] = defaultdict(list)
    for name in drawn:
        labels[points[name]].append("/".join(map(spelled, arm["values"][name].values())))
    for point, values in labels.items():
        text = printable(clip(", ".join(values), 30))
        axes.annotate(text, point, (8, 6), textcoords="offset points", fontsize=8, color=colour)
    if arm["chosen"] in drawn:
        axes.plot(*points[arm["chosen"]], "o", markersize=15, color=colour, fillstyle="none")
    # A line through a grid of two options would suggest an order that is not there.
    is_a_line = all(len(values) == 1 for values in arm["values"].values())
    xs, ys = ([points[name][part] for name in drawn] for part in (0, 1))
    return axes.plot(xs, ys, "o-" if is_a_line else "o", color=colour, markersize=5)[0]
