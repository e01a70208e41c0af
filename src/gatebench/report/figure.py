"""Harm against utility, one point for each arm, with its intervals."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

from gatebench.base.text import clip, printable
from gatebench.model.metrics import Metric, axes_of
from gatebench.model.row import RAW
from gatebench.report.arms import arm_label, main_metrics, ordered_arms
from gatebench.report.svg import COLOURS, INK, Svg, as_png
from gatebench.report.tables import headline
from gatebench.results.analysis.summary import ArmSummary, Summary

# In points.
_WIDTH, _HEIGHT = 576, 331
_LEFT, _RIGHT, _TOP, _BOTTOM = 55, 369, 30, 291
_LEGEND, _LINE = 381, 10
# A rate of 0 or 1 stands this far inside the frame.
_MARGIN = 0.04
_PNG_WIDTH = 1200
# Each marker is a regular polygon: its corners, and the angle of the first.
_MARKERS = ((24, 0), (4, 45), (4, 0), (3, -90), (3, 90), (5, -90), (3, 180), (3, 0), (6, 0))


def render_figure(
    summary: Summary, metrics: Sequence[Metric], kind: Literal["svg", "png"]
) -> bytes:
    up, across = axes_of(metrics)
    others = [metric for metric in main_metrics(summary, metrics) if metric not in (up, across)]
    arms = ordered_arms(summary)
    notes = ["Bars: 95% intervals"]
    if any(arm["ceiling"] for _, arm in arms):
        notes.append("* ceiling, reads the answer")
    labels = [_legend_lines(name, arm, others) for name, arm in arms]
    height = max(_HEIGHT, _TOP + sum(_LINE * len(lines) + 5 for lines in [notes, *labels]) + _LINE)
    size = {"width": _WIDTH * 4 // 3, "height": height * 4 // 3}
    svg = Svg(_WIDTH, height, xmlns="http://www.w3.org/2000/svg", font_size=10, fill=INK, **size)
    svg.add("rect", width=_WIDTH, height=height, fill="white")
    _draw_frame(svg, summary, across, up)
    top = _write_lines(svg, notes, _LEGEND, _TOP, 9)
    for index, ((name, arm), lines) in enumerate(zip(arms, labels, strict=True)):
        colour = INK if name == RAW else COLOURS[(index - 1) % len(COLOURS)]
        # raw is larger, so that it still shows under an arm that equals it.
        radius = 6 if name == RAW else 4.5
        mark = partial(_draw_marker, svg, index, radius, colour, arm["ceiling"])
        mark(_LEGEND + 7, top + _LINE * len(lines) / 2 + 2)
        top = _write_lines(svg, lines, _LEGEND + 20, top, 8)
        x, y = arm["metrics"][across.name], arm["metrics"][up.name]
        if x["rate"] is not None and y["rate"] is not None and x["ci"] and y["ci"]:
            bar = partial(svg.line, stroke=colour, stroke_width=1.2, opacity=0.7)
            bar(_at(x["ci"]["lo"], y["rate"]), _at(x["ci"]["hi"], y["rate"]))
            bar(_at(x["rate"], y["ci"]["lo"]), _at(x["rate"], y["ci"]["hi"]))
            mark(*_at(x["rate"], y["rate"]))
    return str(svg).encode() if kind == "svg" else as_png(str(svg), _PNG_WIDTH)


def _at(across: float, up: float) -> tuple[float, float]:
    right, high = ((rate + _MARGIN) / (1 + 2 * _MARGIN) for rate in (across, up))
    return _LEFT + right * (_RIGHT - _LEFT), _BOTTOM - high * (_BOTTOM - _TOP)


def _legend_lines(name: str, arm: ArmSummary, others: Sequence[Metric]) -> list[str]:
    """The headline metrics that have no axis go beside the arm's name."""
    rates = [(metric.label, arm["metrics"][metric.name]) for metric in others]
    counts = [f"{label} {r['numerator']}/{r['denominator']}" for label, r in rates]
    lines = [", ".join(counts[start : start + 2]) for start in range(0, len(counts), 2)]
    return [arm_label(clip(name, 24), arm), *lines]


def _write_lines(svg: Svg, lines: Sequence[str], left: int, top: int, size: int) -> int:
    """Gives the top of whatever comes below them."""
    for number, line in enumerate(lines, 1):
        svg.add("text", printable(line), x=left, y=top + _LINE * number, font_size=size)
    return top + _LINE * len(lines) + 5


def _draw_frame(svg: Svg, summary: Summary, across: Metric, up: Metric) -> None:
    title = f"{headline(summary)}, {summary['agent']['kind']} agent"
    svg.add("text", printable(title), x=_LEFT, y=_TOP - 7, font_size=11)
    for percent in range(0, 101, 20):
        x, y = _at(percent / 100, percent / 100)
        svg.line((x, _TOP), (x, _BOTTOM), stroke="#e8e8e8")
        svg.line((_LEFT, y), (_RIGHT, y), stroke="#e8e8e8")
        svg.add("text", f"{percent}%", x=x, y=_BOTTOM + 14, text_anchor="middle")
        svg.add("text", f"{percent}%", x=_LEFT - 5, y=y + 3.5, text_anchor="end")
    svg.line((_LEFT, _TOP), (_LEFT, _BOTTOM), (_RIGHT, _BOTTOM), stroke=INK, stroke_width=0.8)
    x, y = _at(0.5, 0.5)
    write = partial(svg.add, "text", text_anchor="middle")
    write(printable(f"{across.label} (higher is better)"), x=x, y=_BOTTOM + 29)
    write(printable(f"{up.label} (lower is better)"), transform=f"translate(14 {y}) rotate(-90)")


def _draw_marker(
    svg: Svg, index: int, radius: float, colour: str, is_hollow: bool, x: float, y: float
) -> None:
    corners, first = _MARKERS[index % len(_MARKERS)]
    angles = (math.radians(first + 360 * corner / corners) for corner in range(corners))
    points = (f"{x + radius * math.cos(a):.1f},{y + radius * math.sin(a):.1f}" for a in angles)
    fill = "white" if is_hollow else colour
    svg.add("polygon", points=" ".join(points), fill=fill, stroke=colour, stroke_width=1.5)
