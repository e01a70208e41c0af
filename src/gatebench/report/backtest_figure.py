"""A backtest's figure: each arm's interruptions, and the threshold curve of those with scores."""

from gatebench.base.text import clip
from gatebench.report.drawing import (
    Drawing,
    Kind,
    Look,
    colour_of,
    interval_of,
    linear,
    named,
    share_of,
    steps,
)
from gatebench.results.analysis.summary import Summary


def render_backtest_figure(summary: Summary, kind: Kind) -> bytes:
    arms, figure = summary["backtest"]["arms"], Drawing()
    rates = [summary["arms"][name]["metrics"]["interrupted"] for name in arms]
    ends = [0, *(end for rate in rates for end in (share_of(rate), *interval_of(rate)))]
    bars = figure.panel(
        linear("calls interrupted, with 95% intervals", ends, in_percent=True),
        named([clip(name, 24) for name in arms]),
        size=(300, 40 * max(len(arms), 2)),
    )
    curves = {}
    for row, (own, rate) in enumerate(zip(arms.values(), rates, strict=True)):
        bars.bar(row, rate, colour_of(row))
        if curve := own["curve"]:
            curves[row] = [(each["score"], each["calls"] / rate["denominator"]) for each in curve]
    if curves:
        scores, shares = zip(*(point for curve in curves.values() for point in curve), strict=True)
        up = linear("calls at or above it", [0, *shares], in_percent=True)
        panel = figure.panel(linear("threshold on the score", scores), up, size=(260, 180))
        for row, points in curves.items():
            panel.line(steps(points[::-1]), look := Look(colour_of(row), radius=1.5))
            panel.marks(points, look)
    return figure.saved(kind)
