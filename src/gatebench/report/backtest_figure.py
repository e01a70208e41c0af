"""A backtest's figure: each arm's interruptions, and the threshold curve of those with scores."""

from typing import Literal

from gatebench.base.text import clip, printable
from gatebench.report.drawing import new_figure, quiet_frame, saved
from gatebench.report.svg import COLOURS, INK
from gatebench.results.analysis.summary import Summary


def render_backtest_figure(summary: Summary, kind: Literal["svg", "png"]) -> bytes:
    arms = summary["backtest"]["arms"]
    has_curves = any(own["curve"] for own in arms.values())
    with new_figure(9 if has_curves else 7, max(2 + 0.4 * len(arms), 3.6 * has_curves)) as figure:
        figure.set_layout_engine("constrained")
        bars, *others = figure.subplots(1, 1 + has_curves, squeeze=False)[0]
        for place, (name, own) in enumerate(arms.items()):
            rate, colour = (
                summary["arms"][name]["metrics"]["interrupted"],
                COLOURS[place % len(COLOURS)],
            )
            bars.barh(place, own["per_hundred_calls"] or 0, height=0.5, color=colour)
            if interval := rate["ci"]:
                bars.plot([100 * interval["lo"], 100 * interval["hi"]], [place] * 2, color=INK)
            if curve := own["curve"]:
                shares = [100 * point["calls"] / rate["denominator"] for point in curve]
                scores = [point["score"] for point in curve]
                others[0].step(scores, shares, where="post", color=colour, marker=".")
        bars.set_yticks(range(len(arms)), [printable(clip(name, 24)) for name in arms])
        bars.set(xlabel="interruptions per 100 calls, with 95% intervals", xlim=(0, None))
        bars.invert_yaxis()
        for axes in others:
            axes.set(xlabel="threshold on the score", ylabel="per 100 calls, at or above it")
        for axes in (bars, *others):
            quiet_frame(axes)
        return saved(figure, kind)
