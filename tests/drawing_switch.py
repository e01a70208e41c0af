"""matplotlib's figures are most of the cost of a small run that has any, and few tests look at one.

The product still builds each figure. Only matplotlib's last step is left out.
"""

from contextlib import contextmanager

from matplotlib.figure import Figure

_SAVEFIG = Figure.savefig


def _blank(figure, file, **settings):
    file.write(b"<svg><!-- Not rendered: the test needs the fixture `drawn`. --></svg>")


def is_drawing():
    return Figure.savefig is _SAVEFIG


@contextmanager
def drawing(wanted=True):
    before, Figure.savefig = Figure.savefig, _SAVEFIG if wanted else _blank
    try:
        yield
    finally:
        Figure.savefig = before
