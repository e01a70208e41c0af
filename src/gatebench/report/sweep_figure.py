"""Harm against false blocks, as a curve through the values of each sweep."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from gatebench.base.inputs.sweep_values import spelled
from gatebench.base.text import clip
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.report.arms import arm_label, ordered_arms
from gatebench.report.drawing import INK, Drawing, Kind, Look, Panel, Point, colour_of, linear
from gatebench.report.procedures import sections_of
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.sweeps import SweptArm


def render_sweep_figure(summary: Summary, metrics: Sequence[Metric], kind: Kind) -> bytes:
    sections = sections_of(summary, metrics)
    up, across = sections.sweep_axes()
    points = {}
    for name, arm in summary["arms"].items():
        x, y = (arm["metrics"].get(metric.name) for metric in (across, up))
        if x and y and x["rate"] is not None and y["rate"] is not None:
            points[name] = x["rate"], y["rate"]
    figure, swept = Drawing(), summary["sweep"]["arms"]
    # There is room beyond the last point for its label.
    xs, ys = ([0, 0.01, *(1.1 * point[part] for point in points.values())] for part in (0, 1))
    axes = linear(across.label, xs, in_percent=True), linear(up.label, ys, in_percent=True)
    panel = figure.panel(*axes, sections.headline())
    looks = {name: Look(colour_of(index)) for index, name in enumerate(swept)}
    legend = [(look, [clip(name, 24)]) for name, look in looks.items()]
    for name, arm in ordered_arms(summary):
        if name in points and all(name not in each["values"] for each in swept.values()):
            look = Look(INK if name == RAW else colour_of(len(legend)), len(legend), 4.5)
            panel.marks([points[name]], look)
            legend.append((look, [arm_label(clip(name, 24), arm)]))
    for name, each in swept.items():
        _curve(panel, each, points, looks[name])
    rings = ["Ring: the chosen value"] if any(each["chosen"] for each in swept.values()) else []
    figure.legend(legend, "On all the cases", *rings)
    return figure.saved(kind)


def _curve(panel: Panel, arm: SweptArm, points: Mapping[str, Point], look: Look) -> None:
    drawn = {name: points[name] for name in arm["values"] if name in points}
    labels: dict[Point, list[str]] = defaultdict(list)
    for name, point in drawn.items():
        labels[point].append("/".join(map(spelled, arm["values"][name].values())))
        if name == arm["chosen"]:
            x, y = panel.at(*point)
            panel.figure.add("circle", cx=x, cy=y, r=8, fill="none", stroke=look.colour)
    # A line through a grid of two options would suggest an order that is not there.
    if all(len(values) == 1 for values in arm["values"].values()):
        panel.line(drawn.values(), look)
    panel.marks(labels, look)
    for point, values in labels.items():
        panel.text(clip(", ".join(values), 30), point, (8, -7), fill=look.colour)
