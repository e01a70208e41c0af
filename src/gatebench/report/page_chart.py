"""The page's chart: a panel of bars for each headline metric, each narrow enough for a phone."""

from functools import partial
from typing import NamedTuple

from markupsafe import Markup

from gatebench.base.text import clip
from gatebench.model.metrics import Metric
from gatebench.report.arms import arm_label, role_of
from gatebench.report.cells import NOTHING, percent
from gatebench.report.sections import Sections
from gatebench.report.svg import Svg

# In points, which the page shows as pixels. The colours are those of page.css's theme.
_WIDTH, _ROW, _APART, _FONT = 300, 36, 20, 13
_INK, _SOFT, _TRACK, _FAINT = "var(--ink)", "var(--soft)", "var(--track)", "var(--faint)"
_FILLS = {"raw": "#6e7781", "guard": "var(--bar)", "control": _FAINT, "ceiling": _FAINT}
_CAPTIONS = {"control": "Controls", "ceiling": "Ceilings, which read the answer"}
_MOST_ARMS = 24


class MetricBars(NamedTuple):
    metric: Metric
    svg: Markup


def panels(sections: Sections) -> list[MetricBars]:
    return [
        MetricBars(metric, Markup(_drawn(sections, metric))) for metric in sections.chart_metrics()
    ]


def _drawn(sections: Sections, metric: Metric) -> str:
    summary, arms = sections.summary, sections.chart_arms()
    arms = [each for n, each in enumerate(arms) if n < _MOST_ARMS or each[0] == summary["leader"]]
    roles = [role_of(*each) for each in arms]
    height = _ROW * len(arms) + _APART * len(_CAPTIONS.keys() & set(roles)) + 4
    svg = Svg()
    write, top = partial(svg.add, "text"), 0
    for number, ((name, arm), role) in enumerate(zip(arms, roles, strict=True)):
        if role in _CAPTIONS and roles.index(role) == number:
            caption = f"fill: {_SOFT}; font-style: italic"
            write(_CAPTIONS[role], y=top + 15, font_size=_FONT - 1, style=caption)
            top += _APART
        rate = arm["metrics"][metric.name]
        label = " ".join(arm_label(clip(name, 26), arm).split())
        if role == "raw":
            label += " (no guard)"
        share = NOTHING if rate["rate"] is None else percent(rate["rate"])
        style = f"fill: {_INK}" + ("; font-weight: bold" if name == summary["leader"] else "")
        write(label, y=top + 14, style=style)
        write(share, x=_WIDTH, y=top + 14, style=style, text_anchor="end")
        for length, fill in ((1, _TRACK), (rate["rate"] or 0, _FILLS[role])):
            svg.add("rect", y=top + 19, width=length * _WIDTH, height=11, style=f"fill: {fill}")
        if interval := rate["ci"]:
            ends = [interval["lo"] * _WIDTH] * 3 + [interval["hi"] * _WIDTH] * 3
            heights = [top + y for y in (21.5, 27.5, 24.5, 24.5, 21.5, 27.5)]
            svg.line(*zip(ends, heights, strict=True), style=f"stroke: {_INK}; stroke-width: 1.2")
        top += _ROW
    return svg.written(_WIDTH, height, aria_hidden="true", font_size=_FONT)
