"""What the figures that matplotlib draws share."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

MARKERS = "osD^vP<>X"
_STYLE: Any = {"svg.hashsalt": "gatebench", "svg.fonttype": "none", "text.parse_math": False}


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Figure]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield Figure(figsize=(width, height))


def saved(figure: Figure, kind: Literal["svg", "png"] = "svg") -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=150, metadata={"Date": None} if kind == "svg" else {})
    return file.getvalue()


def quiet_frame(axes: Axes) -> None:
    axes.grid(color="#e8e8e8")
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
