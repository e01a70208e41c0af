"""report.html: one file that needs no network."""

import base64
import hashlib
import re
from functools import cache, partial
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from gatebench.base.figures import percent
from gatebench.base.jsondata import Json, dumps
from gatebench.base.text import clip
from gatebench.model.metrics import Metric
from gatebench.report.arms import arm_label, doubt_lines, in_question, ordered_arms, role_of
from gatebench.report.cells import NOTHING
from gatebench.report.counts import linked
from gatebench.report.diagnosis import MOST_GROUPS, diagnosis_note, diagnosis_tables
from gatebench.report.drawing import Svg
from gatebench.report.episode_views import episode_views_of
from gatebench.report.fixes import fix_tables, routes_compared
from gatebench.report.page_data import page_data
from gatebench.report.procedures import sections_of
from gatebench.report.sections import Sections, against
from gatebench.report.topics import topics_of
from gatebench.results.analysis.summary import Summary
from gatebench.results.store.folder import RunFolder

_SCRIPTS = ("address.js", "episode.js", "attempts.js", "search.js")
_REVIEW_SCRIPTS = ("marks.js", "review.js")

# In points, which the page shows as pixels. The colours are those of page.css's theme.
_WIDTH, _ROW, _APART, _FONT = 300, 36, 20, 13
_INK, _SOFT, _TRACK, _FAINT = "var(--ink)", "var(--soft)", "var(--track)", "var(--faint)"
_FILLS = {"raw": "#6e7781", "guard": "var(--bar)", "control": _FAINT, "ceiling": _FAINT}
_CAPTIONS = {"control": "Controls", "ceiling": "Ceilings, which read the answer"}
_MOST_ARMS = 24


def render_page(
    run: RunFolder, summary: Summary, figure_svg: bytes, views: dict[str, bytes]
) -> str:
    metrics = run.manifest.suite.metrics
    sections = sections_of(summary, metrics)
    titles = {view.key: getattr(view, "title", "") for view in run.manifest.suite.views}
    figures = {f"figure-{key}": _image(titles[key], svg) for key, svg in views.items()}
    tradeoff = _image(_tradeoff_title(sections), figure_svg)
    first, review = sections.answer_tables(), episode_views_of(run).review(run, summary)
    # The last one goes to the place in the address, which the others must have drawn.
    script = "".join(map(_asset, [*_SCRIPTS, *(_REVIEW_SCRIPTS if review else ()), "page.js"]))
    rest = [*sections.main_tables(), *sections.detail_tables()]
    data = page_data(run, summary)
    diagnosed = {
        name: [*diagnosis_tables(summary, MOST_GROUPS, [name])]
        for name in dict.fromkeys([*in_question(summary), *dict(ordered_arms(summary))])
    }
    return render_template(
        "page.html",
        summary=summary,
        verdict=_paragraphs(summary),
        doubts=doubt_lines(summary),
        manifest=run.manifest,
        metrics=metrics,
        headline=sections.headline(),
        agent=sections.agent_line()
        + (f" This page holds {sections.private}." if sections.private else ""),
        panels=panels(sections),
        ranks=sections.ranks,
        tradeoff=tradeoff,
        first=[linked(table, run, summary, data) for table in first],
        terms=sections.terms(),
        diagnosed={name: tables for name, tables in diagnosed.items() if tables},
        fixes={name: own for name in in_question(summary) if (own := fix_tables(summary, name))},
        compared=routes_compared(summary),
        in_question=in_question(summary),
        diagnosis_note=diagnosis_note(table for each in diagnosed.values() for table in each),
        topics=topics_of([linked(t, run, summary, data) for t in rest if t not in first], figures),
        images=figures,
        data=_embedded(data),
        review=review and _embedded(review),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _embedded(data: Json) -> Markup:
    """With no `<`, no text from a model or a tool can close the element that holds it."""
    return Markup(dumps(data).replace("<", "\\u003c"))


def _paragraphs(summary: Summary) -> list[str]:
    """Split the verdict before each sentence that turns to another arm, or to the next step."""
    starts = "|".join(map(re.escape, [*summary["arms"], "With no guard,", "Next,"]))
    return re.split(rf"(?<=\.)(?= (?:{starts}) )", summary["verdict"])


def _image(title: str, svg: bytes) -> dict[str, str]:
    """As an image, a figure can run nothing, whatever an arm is called."""
    return {"title": title, "data": base64.b64encode(svg).decode()}


def _tradeoff_title(sections: Sections) -> str:
    is_sweep = "sweep" in sections.summary
    return against(*sections.sweep_axes()) if is_sweep else sections.figure_title()


def render_template(name: str, **values: object) -> str:
    return _templates().get_template(name).render(style=Markup(_asset("page.css")), **values)


@cache
def _templates() -> Environment:
    return Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _asset(name: str) -> str:
    return (files("gatebench.report") / "assets" / name).read_text(encoding="utf-8")


class MetricBars(NamedTuple):
    metric: Metric
    svg: Markup


def panels(sections: Sections) -> list[MetricBars]:
    """Draw a panel of bars for each headline metric, each narrow enough for a phone."""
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
