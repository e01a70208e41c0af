"""report.html: one file that needs no network."""

import base64
import hashlib
from functools import cache
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from gatebench.base.jsondata import dumps
from gatebench.report.arms import doubt_lines, in_question, ordered_arms
from gatebench.report.diagnosis import MOST_GROUPS, diagnosis_note, diagnosis_tables
from gatebench.report.page_chart import panels
from gatebench.report.page_data import page_data
from gatebench.report.procedures import sections_of
from gatebench.report.sections import Sections, against
from gatebench.results.analysis.summary import Summary
from gatebench.results.store.folder import RunFolder

_SCRIPTS = ("address.js", "episode.js", "page.js")


def render_page(
    run: RunFolder, summary: Summary, figure_svg: bytes, views: dict[str, bytes]
) -> str:
    metrics = run.manifest.suite.metrics
    sections = sections_of(summary, metrics)
    titles = {view.key: getattr(view, "title", "") for view in run.manifest.suite.views}
    figures = {f"figure-{key}": _image(titles[key], svg) for key, svg in views.items()}
    tradeoff = _image(_tradeoff_title(sections), figure_svg)
    first, script = sections.answer_tables(), "".join(map(_asset, _SCRIPTS))
    rest = [*sections.main_tables(), *sections.detail_tables()]
    diagnosed = {
        name: [*diagnosis_tables(summary, MOST_GROUPS, [name])]
        for name in dict.fromkeys([*in_question(summary), *dict(ordered_arms(summary))])
    }
    return render_template(
        "page.html",
        summary=summary,
        doubts=doubt_lines(summary),
        manifest=run.manifest,
        metrics=metrics,
        headline=sections.headline(),
        agent=sections.agent_line()
        + (f" This page holds {sections.private}." if sections.private else ""),
        panels=panels(sections),
        ranks=sections.ranks,
        tradeoff=tradeoff,
        first=first,
        terms=sections.terms(),
        diagnosed={name: tables for name, tables in diagnosed.items() if tables},
        in_question=in_question(summary),
        diagnosis_note=diagnosis_note(table for each in diagnosed.values() for table in each),
        rest=[table for table in rest if table not in first],
        images=figures,
        # With no `<`, no text from a model or a tool can close the element that holds it.
        data=Markup(dumps(page_data(run, summary)).replace("<", "\\u003c")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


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
