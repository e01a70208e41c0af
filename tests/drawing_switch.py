"""Rendering a PNG is much of the cost of a small run, and few tests look at one.

The product still draws each figure as SVG. Only the last step, by resvg, is left out.
"""

from contextlib import contextmanager

import resvg_py

_REAL = resvg_py.svg_to_bytes


def _blank(svg, **settings):
    return b"Not rendered: the test needs the fixture `drawn`."


def is_drawing():
    return resvg_py.svg_to_bytes is _REAL


@contextmanager
def drawing(wanted=True):
    before, resvg_py.svg_to_bytes = resvg_py.svg_to_bytes, _REAL if wanted else _blank
    try:
        yield
    finally:
        resvg_py.svg_to_bytes = before
