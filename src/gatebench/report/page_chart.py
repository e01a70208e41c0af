"""The page's chart: a panel of bars for each headline metric, each narrow enough for a phone."""

import io
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple
from xml.etree import ElementTree

from markupsafe import Markup
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D

from gatebench.analysis.summary import Summary
from gatebench.model.metrics import Metric
from gatebench.model.text import clip, printable
from gatebench.report.arms import arm_label, ordered_arms, role_of
from gatebench.report.cells import NOTHING, percent
from gatebench.report.drawing import new_figure

# In points, which the page shows as pixels. page.css gives each colour its own for dark mode.
_WIDTH, _ROW, _APART, _FONT = 300, 36, 20, 13
_INK, _SOFT, _TRACK = "#1c2128", "#59636e", "#eaeef2"
_FILLS = {"raw": "#6e7781", "guard": "#0969da", "control": "#afb8c1", "ceiling": "#afb8c1"}
_CAPTIONS = {"control": "Controls", "ceiling": "Ceilings, which read the answer"}
_MOST_ARMS = 24


class Panel(NamedTuple):
    metric: Metric
    svg: Markup


def panels(summary: Summary, metrics: Sequence[Metric]) -> list[Panel]:
    return [Panel(metric, _inline(_drawn(summary, metric))) for metric in metrics]


def _drawn(summary: Summary, metric: Metric) -> bytes:
    arms = [
        each for each in ordered_arms(summary) if "backtest" not in summary or each[1]["guards"]
    ]
    arms = [each for n, each in enumerate(arms) if n < _MOST_ARMS or each[0] == summary["leader"]]
    roles = [role_of(*each) for each in arms]
    height = _ROW * len(arms) + _APART * len(_CAPTIONS.keys() & set(roles)) + 4
    with new_figure(_WIDTH / 72, height / 72) as figure:
        # Across is a share of the width, and down is in points. Axes would take longer to make.
        place = Affine2D().scale(1, -1 / height).translate(0, 1) + figure.transFigure
        write = partial(figure.text, transform=place)
        top = 0
        for number, ((name, arm), role) in enumerate(zip(arms, roles, strict=True)):
            if role in _CAPTIONS and roles.index(role) == number:
                write(0, top + 15, _CAPTIONS[role], size=_FONT - 1, color=_SOFT, style="italic")
                top += _APART
            rate, weight = (
                arm["metrics"][metric.name],
                "bold" if name == summary["leader"] else None,
            )
            label = " ".join(printable(arm_label(clip(name, 26), arm)).split())
            label += " (no guard)" * (role == "raw")
            share = NOTHING if rate["rate"] is None else percent(rate["rate"])
            write(0, top + 14, label, size=_FONT, color=_INK, weight=weight)
            write(1, top + 14, share, size=_FONT, color=_INK, weight=weight, ha="right")
            for length, fill in ((1, _TRACK), (rate["rate"] or 0, _FILLS[role])):
                bar = Rectangle((0, top + 19), length, 11, facecolor=fill, transform=place)
                figure.add_artist(bar)
            if interval := rate["ci"]:
                ends = [interval["lo"]] * 3 + [interval["hi"]] * 3
                heights = [top + y for y in (21.5, 27.5, 24.5, 24.5, 21.5, 27.5)]
                figure.add_artist(Line2D(ends, heights, color=_INK, linewidth=1.2, transform=place))
            top += _ROW
        file = io.BytesIO()
        figure.savefig(file, format="svg", transparent=True)
        return file.getvalue()


def _inline(svg: bytes) -> Markup:
    """Its shapes and text alone. The serializer escapes the names."""
    root = ElementTree.fromstring(svg)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element.attrib.pop("id", None)
    root[:] = [child for child in root if child.tag == "g"]
    root.attrib = {"viewBox": root.get("viewBox", "0 0 1 1"), "aria-hidden": "true"}
    return Markup(ElementTree.tostring(root, "unicode"))
