"""Figures: panels with axes, lines, marks and bars, and their legends. Sizes are in points."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import distribution
from itertools import groupby, pairwise, product
from typing import Literal, NamedTuple
from xml.etree import ElementTree

import resvg_py

from gatebench.base.text import printable
from gatebench.results.analysis.estimates import Rate

Kind = Literal["svg", "png"]
# Okabe and Ito's palette, which stays apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7A5195")
INK, _GRID = "#222222", "#e8e8e8"
# Each marker is a regular polygon: its corners, and the angle of the first.
_MARKERS = ((24, 0), (4, 45), (4, 0), (3, -90), (3, 90), (5, -90), (3, 180), (3, 0), (6, 0))
_TOP, _GAP, _LINE, _LETTER = 34, 14, 11, 5.2
_PNG_WIDTH, _LARGEST = 1200, 1e300

Point = tuple[float, float]
_FONT, _FONT_FILE = "Open Sans", "ttf_opensans/ttf/OpenSans-Regular.ttf"


class Svg:
    """An SVG document. All text is escaped, and an attribute's underscores become hyphens."""

    def __init__(self) -> None:
        self._root = ElementTree.Element("svg")

    def add(self, tag: str, text: str = "", /, **attributes: object) -> None:
        ElementTree.SubElement(self._root, tag, _spelled(attributes)).text = printable(text)

    def line(self, *points: Point, fill: str = "none", **attributes: object) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self.add("polyline", points=path, fill=fill, **attributes)

    def written(self, across: float, down: float, **attributes: object) -> str:
        """Return the document, with a view of that size."""
        view = {"viewBox": f"0 0 {across:g} {down:g}", "font_family": f"'{_FONT}', sans-serif"}
        self._root.attrib = _spelled(view | attributes)
        return ElementTree.tostring(self._root, "unicode")


def _spelled(attributes: dict[str, object]) -> dict[str, str]:
    return {
        name.replace("_", "-"): f"{value:.2f}" if isinstance(value, float) else str(value)
        for name, value in attributes.items()
    }


def as_png(svg: str, width: int) -> bytes:
    """Render an SVG in a font that is installed with us, so that every machine draws the same."""
    font = str(distribution("ttf-opensans").locate_file(_FONT_FILE))
    return resvg_py.svg_to_bytes(svg, width=width, font_files=[font], skip_system_fonts=True)


class Look(NamedTuple):
    colour: str = INK
    marker: int = 0
    radius: float = 3
    is_hollow: bool = False
    # As SVG gives them, such as "5 3". With no radius, a legend shows the line.
    dashes: str = "none"


def colour_of(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def share_of(rate: Rate | None) -> float:
    """Return a rate's value, or NaN, which is not drawn."""
    return math.nan if rate is None or rate["rate"] is None else rate["rate"]


def interval_of(rate: Rate | None) -> Point:
    return (rate["ci"]["lo"], rate["ci"]["hi"]) if rate and rate["ci"] else (math.nan, math.nan)


def steps(points: Sequence[Point]) -> list[Point]:
    """Return a staircase on which each point's height holds back to the point before it."""
    return [p for one, two in pairwise(points) for p in (one, (one[0], two[1]), two)]


@dataclass(frozen=True, slots=True)
class Axis:
    """A range of values, and the text of each tick on it."""

    label: str
    start: float
    end: float
    ticks: Mapping[float, str]
    is_log: bool = False
    # The ends of the range stand this share of it inside the frame.
    margin: float = 0.04

    def share(self, value: float) -> float:
        """Return how far along the frame a value lies, from 0 to 1."""
        start, end, at = self.start, self.end, value
        if self.is_log:
            start, end, at = (math.log(max(each, 1 / _LARGEST)) for each in (start, end, at))
        along = ((at - start) / (end - start) + self.margin) / (1 + 2 * self.margin)
        return min(max(along, 0), 1)


def linear(label: str, values: Iterable[float] = (0, 1), in_percent: bool = False) -> Axis:
    """Return an axis that holds the values, with ticks at round numbers."""
    known = [value for value in values if abs(value) < _LARGEST]
    start, end = min(known, default=0), max(known, default=0)
    if math.isclose(start, end, abs_tol=1e-12):
        end = start + max(abs(start), 1)
    power = 10.0 ** math.floor(math.log10((end - start) / 5))
    step = next(power * times for times in (1, 2, 5, 10) if (end - start) / (power * times) < 7)
    ticks = (step * n for n in range(math.ceil(start / step), math.floor(end / step + 1e-9) + 1))
    return Axis(label, start, end, {t: f"{100 * t:g}%" if in_percent else f"{t:,g}" for t in ticks})


def logarithmic(label: str, values: Iterable[float]) -> Axis:
    """Return an axis from a power of ten to a higher one, which holds the positive values."""
    powers = [math.log10(value) for value in values if 1 / _LARGEST < value < _LARGEST] or [0]
    first = math.floor(min(powers))
    last = max(math.ceil(max(powers)), first + 1)
    ticks = {10.0**n: f"{10.0**n:,.{max(-n, 0)}f}" for n in range(first, last + 1)}
    return Axis(label, 10.0**first, 10.0**last, ticks, is_log=True)


def named(names: Sequence[str], downward: bool = True) -> Axis:
    """Return an axis with a slot for each name, at 0, 1, 2 and so on."""
    ends = -0.5, max(len(names), 1) - 0.5
    start, end = reversed(ends) if downward else ends
    return Axis("", start, end, dict(enumerate(names)), margin=0)


@dataclass(frozen=True, slots=True)
class Panel:
    """A frame in a figure, drawn on in the values of its axes. What is not finite is left out."""

    figure: "Drawing"
    across: Axis
    up: Axis
    corner: Point
    size: Point

    def at(self, x: float, y: float) -> Point:
        (left, top), (width, height) = self.corner, self.size
        return left + width * self.across.share(x), top + height * (1 - self.up.share(y))

    def line(self, points: Iterable[Point], look: Look, opacity: float = 1) -> None:
        style = {"stroke": look.colour, "stroke_dasharray": look.dashes}
        for run in self._runs(points):
            self.figure.line(*run, fill="none", stroke_width=1.3, opacity=opacity, **style)

    def marks(self, points: Iterable[Point], look: Look) -> None:
        for run in self._runs(points):
            for point in run:
                self.figure.mark(point, look)

    def area(self, corners: Iterable[Point], colour: str, opacity: float = 1) -> None:
        outline = (point for run in self._runs(corners) for point in run)
        self.figure.line(*outline, fill=colour, opacity=opacity)

    def bar(self, row: int, rate: Rate | None, colour: str) -> None:
        """Draw a bar across the slot of a name, with a line for its interval."""
        if math.isnan(length := share_of(rate)):
            self.text("n/a", (0, row), offset=(3, 3))
        low, high = row - 0.3, row + 0.3
        self.area([(0, low), (length, low), (length, high), (0, high)], colour)
        self.line([(end, row) for end in interval_of(rate)], Look())

    def text(self, text: str, point: Point, offset: Point, **attributes: object) -> None:
        x, y = self.at(*point)
        self.figure.add("text", text, x=x + offset[0], y=y + offset[1], **attributes)

    def _runs(self, points: Iterable[Point]) -> list[list[Point]]:
        runs = groupby(points, lambda point: all(map(math.isfinite, point)))
        return [[self.at(*point) for point in run] for is_finite, run in runs if is_finite]


class Drawing(Svg):
    """Grids of panels and legends, laid out from left to right. It grows to hold them."""

    def __init__(self) -> None:
        super().__init__()
        self._right = self._bottom = 0.0
        self.add("rect", width="100%", height="100%", fill="white")

    def panel(self, across: Axis, up: Axis, title: str = "", size: Point = (330, 260)) -> Panel:
        return self.grid([title], across, [up], size)[0][0]

    def grid(
        self, titles: Sequence[str], across: Axis, ups: Sequence[Axis], size: Point
    ) -> list[list[Panel]]:
        """Add panels of that size: a row for each of `ups`, and a column for each title."""
        width, height = size
        left = self._right + 30 + _width_of(text for up in ups for text in up.ticks.values())
        right = left + len(titles) * (width + _GAP) - _GAP
        bottom = _TOP + len(ups) * (height + _GAP) - _GAP
        rows: list[list[Panel]] = [[] for _ in ups]
        for (row, up), column in product(enumerate(ups), range(len(titles))):
            corner = left + column * (width + _GAP), _TOP + row * (height + _GAP)
            rows[row].append(panel := Panel(self, across, up, corner, size))
            self._frame(panel)
        for row, up in enumerate(ups):
            for value, text in up.ticks.items():
                y = rows[row][0].at(across.start, value)[1]
                self.add("text", text, x=left - 5, y=y + 3, text_anchor="end")
            self._turned(up.label, (self._right + 16, _TOP + row * (height + _GAP) + height / 2))
        # Names that would run into each other are slanted.
        longest = _width_of(across.ticks.values())
        is_slanted = longest * len(across.ticks) > width
        for title, panel in zip(titles, rows[-1], strict=True):
            is_long = len(titles) > 1 and _width_of([title]) > width
            for n, line in enumerate(reversed(title.split(" ", 1) if is_long else [title])):
                self.add("text", line, x=panel.corner[0], y=_TOP - 7 - n * _LINE, font_size=10)
            for value, text in across.ticks.items():
                point = panel.at(value, panel.up.start)[0], bottom + 12
                self._turned(text, point, *((-40, "end") if is_slanted else (0, "middle")))
        bottom += 28 + (0.6 * longest if is_slanted else 0)
        self._turned(across.label, ((left + right) / 2, bottom), 0)
        ends = (p.corner[0] + 1.1 * _width_of([t]) for t, p in zip(titles, rows[0], strict=True))
        self._right, self._bottom = max(right, *ends) + _GAP, max(self._bottom, bottom + 10)
        return rows

    def legend(self, entries: Iterable[tuple[Look, Sequence[str]]], *heading: str) -> None:
        """Add a column that gives each look its lines of text."""
        left, top, width = self._right, float(_TOP), 0.0
        for look, lines in [(None, heading), *entries]:
            indent = 24 if look else 0
            if look:
                y = top + _LINE * len(lines) / 2 + 2
                if look.radius:
                    self.mark((left + 9, y), look)
                else:
                    ends = (left, y), (left + 18, y)
                    self.line(*ends, stroke=look.colour, stroke_dasharray=look.dashes)
            for line in lines:
                top += _LINE
                self.add("text", line, x=left + indent, y=top)
            top, width = top + 4, max(width, indent + _width_of(lines))
        self._right, self._bottom = left + width + _GAP, max(self._bottom, top + _LINE)

    def mark(self, point: Point, look: Look) -> None:
        (x, y), (corners, first) = point, _MARKERS[look.marker % len(_MARKERS)]
        angles = (math.radians(first + 360 * corner / corners) for corner in range(corners + 2))
        outline = ((x + look.radius * math.cos(a), y + look.radius * math.sin(a)) for a in angles)
        fill = "white" if look.is_hollow else look.colour
        self.line(*outline, fill=fill, stroke=look.colour, stroke_width=1.3)

    def saved(self, kind: Kind = "svg") -> bytes:
        across, down = math.ceil(self._right), math.ceil(self._bottom)
        pixels = {"width": across * 4 // 3, "height": down * 4 // 3}
        svg = self.written(
            across, down, xmlns="http://www.w3.org/2000/svg", font_size=9, fill=INK, **pixels
        )
        return svg.encode() if kind == "svg" else as_png(svg, _PNG_WIDTH)

    def _frame(self, panel: Panel) -> None:
        (left, top), (width, height) = panel.corner, panel.size
        right, bottom = left + width, top + height
        for x, _ in (panel.at(value, panel.up.start) for value in panel.across.ticks):
            self.line((x, top), (x, bottom), stroke=_GRID)
        for _, y in (panel.at(panel.across.start, value) for value in panel.up.ticks):
            self.line((left, y), (right, y), stroke=_GRID)
        self.line((left, top), (left, bottom), (right, bottom), stroke=INK, stroke_width=0.8)

    def _turned(self, text: str, point: Point, angle: int = -90, anchor: str = "middle") -> None:
        place = f"translate({point[0]:.1f} {point[1]:.1f}) rotate({angle})"
        self.add("text", text, transform=place, text_anchor=anchor)


def _width_of(texts: Iterable[str]) -> float:
    """Estimate the width of the longest text, since the reader's font is not known."""
    return _LETTER * max(map(len, texts), default=0)
