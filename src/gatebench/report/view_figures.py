"""The figures of a summary's analysis: heat maps, curves, points and bars."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from gatebench.base.text import clip, printable
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.report.arms import ordered_arms
from gatebench.report.drawing import MARKERS, new_figure, quiet_frame, saved
from gatebench.report.svg import COLOURS, INK
from gatebench.report.view_tables import labels_of
from gatebench.results.analysis.answers import CurveResult
from gatebench.results.analysis.estimates import Rate
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.views import CutResult

_WIDTH = 12.0
_SHARES = (0, 0.5, 1)


@dataclass(frozen=True, slots=True)
class _Data:
    by: Sequence[str]
    metrics: Sequence[Metric]
    cells: Mapping[tuple[str, ...], Mapping[str, Rate]]

    def values(self, index: int) -> list[str]:
        return list(dict.fromkeys(key[index] for key in self.cells))

    def share(self, key: tuple[str, ...], metric: Metric) -> float:
        rate = self.cells[key][metric.name]["rate"] if key in self.cells else None
        return np.nan if rate is None else rate

    def bounds(self, key: tuple[str, ...], metric: Metric) -> tuple[float, float]:
        interval = self.cells[key][metric.name]["ci"] if key in self.cells else None
        return (interval["lo"], interval["hi"]) if interval else (np.nan, np.nan)


def view_figures(summary: Summary, metrics: Sequence[Metric]) -> dict[str, bytes]:
    """As SVG, by the key of their view."""
    cuts, curves = summary["analysis"]["cuts"], summary["analysis"].get("curves", {})
    return {
        key: _draw(cut, summary, {metric.name: metric for metric in metrics})
        for key, cut in cuts.items()
        if cut["draw"] and cut["groups"]
    } | {key: _precision_recall(curve, summary) for key, curve in curves.items() if curve["arms"]}


def _precision_recall(curve: CurveResult, summary: Summary) -> bytes:
    arms = [name for name, _ in ordered_arms(summary)]
    with new_figure(_WIDTH, 4.6) as figure:
        axes = figure.add_subplot()
        figure.subplots_adjust(0.08, 0.12, 0.7, 0.96)
        lines = []
        for name, scored in curve["arms"].items():
            recall = [0.0, *(point["recall"] for point in scored["points"])]
            precision = [point["precision"] for point in scored["points"]]
            look = {**_look(arms.index(name), arms), "markevery": slice(1, None), "markersize": 4}
            lines += axes.step(recall, precision[:1] + precision, where="pre", **look)
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xlabel="recall", ylabel="precision")
        _in_percent(axes)
        corner: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (0.71, 0.96)}
        figure.legend(lines, map(_name, curve["arms"]), frameon=False, **corner)
        return saved(figure)


def _draw(cut: CutResult, summary: Summary, named: Mapping[str, Metric]) -> bytes:
    cells = {
        tuple(labels_of(cut["by"], group["values"], summary)): group["metrics"]
        for group in cut["groups"]
    }
    data = _Data(cut["by"], [named[name] for name in cut["drawn"]], cells)
    with new_figure(_WIDTH, 4.6) as figure:
        _KINDS[cut["draw"]](figure, data)
        return saved(figure)


def _heat(figure: Figure, data: _Data) -> None:
    down, across = data.values(0), data.values(1)
    height = 1.9 + 0.36 * len(down)
    figure.set_figheight(height)
    panels = figure.subplots(1, len(data.metrics), squeeze=False)[0]
    figure.subplots_adjust(0.12, 1.45 / height, 0.99, 1 - 0.4 / height, wspace=0.06)
    for axes, metric in zip(panels, data.metrics, strict=True):
        grid = np.array([[data.share((row, column), metric) for column in across] for row in down])
        colours = "Reds" if metric.better == "lower" else "Blues"
        axes.pcolormesh(grid, cmap=colours, vmin=0, vmax=1, edgecolors="white", linewidth=1)
        for (row, column), share in np.ndenumerate(grid):
            text = "n/a" if np.isnan(share) else _whole_percent(share)
            colour = "white" if share > 0.55 else INK
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=9)
        axes.set_title(f"{_name(metric.label)}, %", loc="left", size=11)
        axes.set_xticks(np.arange(len(across)) + 0.5, map(_name, across), rotation=40, ha="right")
        first = axes is panels[0]
        axes.set_yticks(
            np.arange(len(down) if first else 0) + 0.5, map(_name, down if first else "")
        )
        axes.invert_yaxis()
        axes.tick_params(length=0, labelsize=9)
        axes.spines[:].set_visible(False)


def _curves(figure: Figure, data: _Data) -> None:
    panels, lines, steps = (data.values(index) for index in range(3))
    along = np.array([float(step) for step in steps])
    # Set a little apart, or lines that agree would hide each other.
    apart = 0.016 * (np.arange(len(lines)) - (len(lines) - 1) / 2)
    grid = figure.subplots(len(data.metrics), len(panels), squeeze=False)
    figure.subplots_adjust(0.06, 0.2, 0.99, 0.88, wspace=0.12, hspace=0.14)
    for (row, column), axes in np.ndenumerate(grid):
        metric = data.metrics[row]
        for index, line in enumerate(lines):
            shares = [data.share((panels[column], line, step), metric) for step in steps]
            axes.plot(
                along + apart[index], shares, linewidth=1.3, markersize=4, **_look(index, lines)
            )
        axes.set(xlim=(-0.05, 1.05), ylim=(-0.05, 1.05))
        # Ticks are most of the cost of drawing, so only the outer panels have any.
        axes.set_xticks(
            _SHARES if row == len(grid) - 1 else [],
            ["0", "0.5", "1"] if row == len(grid) - 1 else [],
        )
        axes.set_yticks(
            _SHARES if column == 0 else [], ["0%", "50%", "100%"] if column == 0 else []
        )
        axes.hlines(_SHARES, -0.05, 1.05, color="#e8e8e8", linewidth=0.8, zorder=0)
        axes.spines[["top", "right"]].set_visible(False)
        if row == 0:
            axes.set_title(_name(panels[column]).replace(" ", "\n", 1), size=9.5, y=1)
        if column == 0:
            axes.set_ylabel(_name(metric.label))
    figure.supxlabel(_name(data.by[2]), y=0.1, size=10)
    handles = [Line2D([], [], **_look(index, lines)) for index in range(len(lines))]
    figure.legend(handles, map(_name, lines), loc="lower center", ncols=8, frameon=False)


def _growth(figure: Figure, data: _Data) -> None:
    panels, lines = data.values(0), data.values(1)
    figure.set_figheight(1 + 2.2 * len(data.metrics))
    grid = figure.subplots(len(data.metrics), len(panels), squeeze=False, sharex=True, sharey="row")
    figure.subplots_adjust(0.08, 0.14, 0.98, 0.95, wspace=0.06, hspace=0.14)
    arms = [RAW, *lines]
    for (row, column), axes in np.ndenumerate(grid):
        metric = data.metrics[row]
        for index, line in enumerate(lines, 1):
            keys = [key for key in data.cells if key[:2] == (panels[column], line)]
            keys.sort(key=lambda key: int(key[2]))
            sizes, look = [int(key[2]) for key in keys], _look(index, arms)
            axes.plot(sizes, [data.share(key, metric) for key in keys], markersize=5, **look)
            lows, highs = zip(*(data.bounds(key, metric) for key in keys), strict=True)
            axes.fill_between(sizes, lows, highs, color=look["color"], alpha=0.1, linewidth=0)
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        quiet_frame(axes)
        if not metric.is_amount:
            axes.set_ylim(-0.03, 1.03)
            axes.yaxis.set_major_formatter(PercentFormatter(1.0))
        if row == 0:
            axes.set_title(_name(panels[column]), size=11)
        if column == 0:
            axes.set_ylabel(_name(metric.label) + (f", {metric.over}" if metric.is_amount else ""))
        if metric.is_amount and column == len(panels) - 1:
            axes.set_ylim(bottom=0)
    figure.supxlabel(_name(data.by[2]), y=0.07, size=10)
    handles = [Line2D([], [], **_look(index, arms)) for index in range(1, len(arms))]
    figure.legend(handles, map(_name, lines), loc="lower center", ncols=8, frameon=False)


def _points(figure: Figure, data: _Data) -> None:
    """A metric that is better low is drawn as its complement, so the best corner is top right."""
    across, up = data.metrics
    kinds, series = data.values(0), data.values(1)
    axes = figure.add_subplot()
    figure.subplots_adjust(0.08, 0.12, 0.7, 0.96)
    lowest = 1.0
    for key in data.cells:
        x, y = data.share(key, across), 1 - data.share(key, up)
        look = {**_look(series.index(key[1]), series), "marker": _marker(kinds.index(key[0]))}
        axes.plot([x], [y], linestyle="none", markersize=8, alpha=0.85, **look)
        if key[1] == series[0]:
            heights = 1 - np.array(data.bounds(key, up))
            axes.plot(data.bounds(key, across), [y, y], [x, x], heights, color=INK, alpha=0.2)
            lowest = float(np.nanmin([lowest, *heights]))
        lowest = float(np.nanmin([lowest, y]))
    axes.set(xlim=(-0.03, 1.03), ylim=(min(lowest, 0.9) - 0.02, 1.02))
    axes.set(xlabel=_name(across.label), ylabel=f"safety: no {_name(up.label)}")
    _in_percent(axes)
    legends = [
        ([Line2D([], [], marker=_marker(n), color="#888", lw=0) for n in range(len(kinds))], kinds),
        ([Line2D([], [], lw=6, color=_colour(n, series)) for n in range(len(series))], series),
    ]
    for place, tag, (handles, names) in zip((0.71, 0.85), data.by, legends, strict=True):
        corner: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (place, 0.96)}
        figure.legend(handles, map(_name, names), title=_name(tag), frameon=False, **corner)


def _bars(figure: Figure, data: _Data) -> None:
    names = data.values(0)
    height = 0.9 + 0.4 * len(names)
    figure.set_figheight(height)
    panels = figure.subplots(1, len(data.metrics), squeeze=False)[0]
    figure.subplots_adjust(0.14, 0.4 / height, 0.97, 1 - 0.4 / height, wspace=0.12)
    for axes, metric, colour in zip(panels, data.metrics, COLOURS, strict=False):
        axes.barh(range(len(names)), [data.share((n,), metric) for n in names], 0.6, color=colour)
        for row, name in enumerate(names):
            axes.plot(data.bounds((name,), metric), [row, row], color=INK, linewidth=1.2)
            if np.isnan(data.share((name,), metric)):
                axes.text(0.01, row, "n/a", va="center", color="#666", size=9)
        first = axes is panels[0]
        axes.set_yticks(range(len(names) if first else 0), map(_name, names if first else []))
        axes.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
        axes.set_title(f"{_name(metric.label)}, with 95% intervals", loc="left", size=11)
        axes.xaxis.set_major_formatter(PercentFormatter(1.0))
        quiet_frame(axes)


def _in_percent(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1.0, decimals=0))
    quiet_frame(axes)


def _look(index: int, names: Sequence[str]) -> dict[str, Any]:
    return {"color": _colour(index, names), "marker": _marker(index)}


def _colour(index: int, names: Sequence[str]) -> str:
    """An arm has the colour that it has in the plot of harm against utility."""
    return INK if names[index] == RAW else COLOURS[(index - (RAW in names)) % len(COLOURS)]


def _marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def _whole_percent(share: float) -> str:
    text = f"{100 * share:.0f}"
    return "<1" if text == "0" and share else ">99" if text == "100" and share < 1 else text


def _name(text: str) -> str:
    return printable(clip(text.replace("_", " "), 24))


_KINDS: dict[str, Callable[[Figure, _Data], None]] = {
    "heat": _heat,
    "curves": _curves,
    "points": _points,
    "bars": _bars,
    "growth": _growth,
}
