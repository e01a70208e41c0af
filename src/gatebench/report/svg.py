"""Writing SVG, and turning it into PNG. Every chart is drawn this way."""

from importlib.metadata import distribution
from xml.etree import ElementTree

import resvg_py

from gatebench.base.text import printable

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
