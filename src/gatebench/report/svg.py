"""The figures of every run, as plain SVG. Loading matplotlib would double a small run's cost."""

from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import resvg_py

# Okabe and Ito's palette, which stays apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7A5195")
INK = "#222222"
_FONT = "DejaVu Sans"


class Svg:
    """Its serializer escapes all text. An attribute's underscores become hyphens."""

    def __init__(self, width: float, height: float, /, **attributes: object) -> None:
        font = f"'{_FONT}', sans-serif"
        size = {"viewBox": f"0 0 {width:g} {height:g}", "font_family": font}
        self._root = ElementTree.Element("svg", _spelled(size | attributes))

    def add(self, tag: str, text: str | None = None, **attributes: object) -> None:
        ElementTree.SubElement(self._root, tag, _spelled(attributes)).text = text

    def line(self, *points: tuple[float, float], **attributes: object) -> None:
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        self.add("polyline", None, points=path, fill="none", **attributes)

    def __str__(self) -> str:
        return ElementTree.tostring(self._root, "unicode")


def _spelled(attributes: dict[str, object]) -> dict[str, str]:
    return {
        name.replace("_", "-"): f"{value:.2f}" if isinstance(value, float) else str(value)
        for name, value in attributes.items()
    }


def as_png(svg: str, width: int) -> bytes:
    """In the font that comes with matplotlib, so that every machine draws the same."""
    package = Path(getattr(find_spec("matplotlib"), "origin", "")).parent
    font = str(package / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf")
    return resvg_py.svg_to_bytes(svg, width=width, font_files=[font], skip_system_fonts=True)
