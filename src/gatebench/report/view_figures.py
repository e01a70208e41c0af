"""The figures of a summary's analysis: heat maps, curves, points and bars."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import isnan

from gatebench.base.figures import percent
from gatebench.base.text import clip
from gatebench.model.metrics import Metric
from gatebench.model.row import RAW
from gatebench.report.arms import ordered_arms
from gatebench.report.cells import NOTHING
from gatebench.report.drawing import (
    INK,
    Axis,
    Drawing,
    Look,
    Point,
    colour_of,
    interval_of,
    linear,
    logarithmic,
    named,
    share_of,
    steps,
)
from gatebench.report.view_tables import labels_of
from gatebench.results.analysis.answers import CurveResult
from gatebench.results.analysis.estimates import Rate
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.views import CutResult

# Of all the panels in a row, and of a lone one.
_WIDTH, _LONE = 680, (480, 260)
_Key = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Data:
    by: Sequence[str]
    metrics: Sequence[Metric]
    cells: Mapping[_Key, Mapping[str, Rate]]

    def values(self, index: int) -> list[str]:
        return list(dict.fromkeys(key[index] for key in self.cells))

    def rate(self, key: _Key, metric: Metric) -> Rate | None:
        return self.cells.get(key, {}).get(metric.name)

    def share(self, key: _Key, metric: Metric) -> float:
        return share_of(self.rate(key, metric))

    def bounds(self, key: _Key, metric: Metric) -> Point:
        return interval_of(self.rate(key, metric))


def view_figures(summary: Summary, metrics: Sequence[Metric]) -> dict[str, bytes]:
    """Draw each view that has a figure, as SVG, by its key."""
    cuts, curves = summary["analysis"]["cuts"], summary["analysis"].get("curves", {})
    return {
        key: _draw(cut, summary, {metric.name: metric for metric in metrics})
        for key, cut in cuts.items()
        if cut["draw"] and cut["groups"]
    } | {key: _precision_recall(curve, summary) for key, curve in curves.items() if curve["arms"]}


def _precision_recall(curve: CurveResult, summary: Summary) -> bytes:
    figure, looks = Drawing(), _looks([name for name, _ in ordered_arms(summary)])
    across, up = (linear(label, in_percent=True) for label in ("recall", "precision"))
    panel = figure.panel(across, up, size=_LONE)
    for name, scored in curve["arms"].items():
        points = [(point["recall"], point["precision"]) for point in scored["points"]]
        panel.line(steps([*((0, first) for _, first in points[:1]), *points]), looks[name])
        panel.marks(points, looks[name])
    _legend(figure, {name: looks[name] for name in curve["arms"]})
    return figure.saved()


def _draw(cut: CutResult, summary: Summary, metrics: Mapping[str, Metric]) -> bytes:
    cells = {
        tuple(labels_of(cut["by"], group["values"], summary)): group["metrics"]
        for group in cut["groups"]
    }
    figure = Drawing()
    _KINDS[cut["draw"]](figure, _Data(cut["by"], [metrics[name] for name in cut["drawn"]], cells))
    return figure.saved()


def _heat(figure: Drawing, data: _Data) -> None:
    rows, columns = data.values(0), data.values(1)
    titles = [f"{_name(metric.label)}, %" for metric in data.metrics]
    across, up = named([*map(_name, columns)], downward=False), named([*map(_name, rows)])
    size = max(_WIDTH / len(titles), 32 * len(columns)), 24 * len(rows)
    [panels] = figure.grid(titles, across, [up], size)
    for panel, metric in zip(panels, data.metrics, strict=True):
        colour = "#a50f15" if metric.better == "lower" else "#08458a"
        for (y, row), (x, column) in product(enumerate(rows), enumerate(columns)):
            share = data.share((row, column), metric)
            cell = [(x + i * 0.48, y + j * 0.48) for i, j in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
            panel.area(cell, "white")
            panel.area(cell, colour, 0 if isnan(share) else 0.03 + 0.97 * share)
            text = NOTHING if isnan(share) else percent(share).removesuffix("%")
            ink = "white" if share > 0.55 else INK
            panel.text(text, (x, y), (0, 3), text_anchor="middle", fill=ink)


def _curves(figure: Drawing, data: _Data) -> None:
    columns, looks, levels = data.values(0), _looks(data.values(1)), data.values(2)
    across = Axis(_name(data.by[2]), 0, 1, {0: "0", 0.5: "0.5", 1: "1"}, margin=0.08)
    ups = [Axis(_name(m.label), 0, 1, {0: "0%", 0.5: "50%", 1: "100%"}) for m in data.metrics]
    grid = figure.grid(
        [*map(_name, columns)], across, ups, (max(_WIDTH / len(columns) - 14, 60), 110)
    )
    for metric, panels in zip(data.metrics, grid, strict=True):
        for column, panel in zip(columns, panels, strict=True):
            for index, (line, look) in enumerate(looks.items()):
                # Set a little apart, or lines that agree would hide each other.
                apart = 0.016 * (index - (len(looks) - 1) / 2)
                points = [
                    (float(at) + apart, data.share((column, line, at), metric)) for at in levels
                ]
                panel.line(points, look)
                panel.marks(points, look._replace(radius=1.8))
    _legend(figure, looks)


def _growth(figure: Drawing, data: _Data) -> None:
    columns, lines = data.values(0), data.values(1)
    looks = _looks([*dict.fromkeys([RAW, *lines])])
    across = logarithmic(_name(data.by[2]), map(int, data.values(2)))
    ups = [_axis_of(metric, data) for metric in data.metrics]
    grid = figure.grid([*map(_name, columns)], across, ups, (_WIDTH / len(columns), 130))
    for metric, panels in zip(data.metrics, grid, strict=True):
        for (column, panel), line in product(zip(columns, panels, strict=True), lines):
            keys = sorted((int(key[2]), key) for key in data.cells if key[:2] == (column, line))
            points = [(size, data.share(key, metric)) for size, key in keys]
            lows, highs = (
                [(n, data.bounds(key, metric)[end]) for n, key in keys] for end in (0, 1)
            )
            panel.area([*lows, *reversed(highs)], looks[line].colour, 0.1)
            panel.line(points, looks[line])
            panel.marks(points, looks[line])
    _legend(figure, {line: looks[line] for line in lines})


def _axis_of(metric: Metric, data: _Data) -> Axis:
    if not metric.is_amount:
        return linear(_name(metric.label), in_percent=True)
    values = (v for key in data.cells for v in (data.share(key, metric), *data.bounds(key, metric)))
    return linear(f"{_name(metric.label)}, {metric.over}", [0, *values])


def _points(figure: Drawing, data: _Data) -> None:
    """Draw one metric against the complement of another, so that the best corner is top right."""
    across, up = data.metrics
    kinds, looks = data.values(0), _looks(data.values(1))
    heights = [1 - v for key in data.cells for v in (data.share(key, up), *data.bounds(key, up))]
    safety = linear(f"safety: no {_name(up.label)}", [0.9, 1, *heights], in_percent=True)
    panel = figure.panel(linear(_name(across.label), in_percent=True), safety, size=_LONE)
    for key in data.cells:
        x, y = data.share(key, across), 1 - data.share(key, up)
        if key[1] == next(iter(looks)):
            panel.line([(end, y) for end in data.bounds(key, across)], Look(), 0.2)
            panel.line([(x, 1 - end) for end in data.bounds(key, up)], Look(), 0.2)
        panel.marks([(x, y)], Look(looks[key[1]].colour, kinds.index(key[0]), 4))
    _legend(figure, {kind: Look("#888", n, 4) for n, kind in enumerate(kinds)}, data.by[0])
    _legend(figure, {name: Look(look.colour, 1, 5) for name, look in looks.items()}, data.by[1])


def _bars(figure: Drawing, data: _Data) -> None:
    names = data.values(0)
    titles = [f"{_name(metric.label)}, with 95% intervals" for metric in data.metrics]
    across, size = linear("", in_percent=True), (_WIDTH / len(titles), 26 * len(names))
    [panels] = figure.grid(titles, across, [named([*map(_name, names)])], size)
    for (index, metric), (row, name) in product(enumerate(data.metrics), enumerate(names)):
        panels[index].bar(row, data.rate((name,), metric), colour_of(index))


def _looks(names: Sequence[str]) -> dict[str, Look]:
    """Give each name a look. An arm has the one that it has in the plot of harm against utility."""
    skipped = 1 if RAW in names else 0
    return {
        name: Look(INK if name == RAW else colour_of(index - skipped), index)
        for index, name in enumerate(names)
    }


def _legend(figure: Drawing, looks: Mapping[str, Look], *heading: str) -> None:
    figure.legend(((look, [_name(name)]) for name, look in looks.items()), *map(_name, heading))


def _name(text: str) -> str:
    return clip(text.replace("_", " "), 24)


_KINDS: dict[str, Callable[[Drawing, _Data], None]] = {
    "heat": _heat,
    "curves": _curves,
    "points": _points,
    "bars": _bars,
    "growth": _growth,
}
