"""Rendering figures is much of the cost of a small run, and few tests look at one.

The product still builds each figure. Only the last step, by matplotlib or resvg, is left out.
"""

from contextlib import contextmanager

import resvg_py
from matplotlib.figure import Figure

_REAL = Figure.savefig, resvg_py.svg_to_bytes
_NOT_RENDERED = b"<svg><!-- Not rendered: the test needs the fixture `drawn`. --></svg>"
_BLANK = (
    lambda figure, file, **settings: file.write(_NOT_RENDERED),
    lambda svg, **settings: _NOT_RENDERED,
)


def is_drawing():
    return Figure.savefig is _REAL[0]


@contextmanager
def drawing(wanted=True):
    before = Figure.savefig, resvg_py.svg_to_bytes
    Figure.savefig, resvg_py.svg_to_bytes = _REAL if wanted else _BLANK
    try:
        yield
    finally:
        Figure.savefig, resvg_py.svg_to_bytes = before
