"""Axes and panels put each value where it belongs, whatever the values are."""

import math
from xml.etree import ElementTree

import pytest

from gatebench.report.drawing import Drawing, Look, linear, logarithmic, named, steps


@pytest.mark.parametrize(
    ("axis", "ticks"),
    [
        (linear("", in_percent=True), "0% 20% 40% 60% 80% 100%"),
        (linear("", [0, 0.3], in_percent=True), "0% 5% 10% 15% 20% 25% 30%"),
        (linear("", [-1500, math.nan, 2000]), "-1,000 0 1,000 2,000"),
        (logarithmic("", [0, 0.04, 16, math.inf]), "0.01 0.1 1 10 100"),
    ],
)
def test_ticks_are_round_and_evenly_spaced(axis, ticks):
    assert " ".join(axis.ticks.values()) == ticks
    places = [*map(axis.share, axis.ticks)]
    gap = (places[-1] - places[0]) / (len(places) - 1)
    assert gap > 0 and places == pytest.approx([places[0] + n * gap for n in range(len(places))])


@pytest.mark.parametrize(
    "values", [[], [0], [7, 7], [math.nan], [-1e308, 1e308], [0, 5e-324], [1e299], [-3]]
)
def test_any_values_can_be_drawn(values):
    figure = Drawing()
    panel = figure.panel(linear("", values), logarithmic("", values))
    panel.marks(zip(values, values, strict=True), Look())
    assert b"nan" not in figure.saved() and b"inf" not in figure.saved()
    assert figure.saved("png").startswith(b"\x89PNG")


def test_higher_is_up_and_the_first_name_is_at_the_top():
    rates = Drawing().panel(linear(""), linear(""))
    (left, low), (right, high) = rates.at(0, 0), rates.at(1, 1)
    assert left < right and high < low
    assert rates.at(0.25, 0.5) == pytest.approx((left + (right - left) / 4, (low + high) / 2))
    rows = Drawing().panel(linear(""), named(["a", "b"]))
    assert rows.at(0, 0)[1] < rows.at(0, 1)[1]


def test_a_line_breaks_where_a_value_is_missing():
    figure = Drawing()
    points = [(0, 0), (0.2, 1), (0.5, math.nan), (0.8, 1), (1, 0)]
    figure.panel(linear(""), linear("")).line(points, Look("red"))
    drawn = ElementTree.fromstring(figure.saved()).findall("*[@stroke='red']")
    assert [len(line.get("points").split()) for line in drawn] == [2, 2]


def test_a_step_rises_before_its_point():
    assert steps([(0, 5), (1, 7)]) == [(0, 5), (0, 7), (1, 7)]


def test_a_png_has_its_text():
    def titled(title):
        figure = Drawing()
        figure.panel(linear(""), linear(""), title)
        return figure.saved("png")

    assert titled("one") != titled("two")
