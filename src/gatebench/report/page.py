"""report.html: one file that needs no network."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from gatebench.analysis.summary import Summary
from gatebench.model.jsondata import dumps
from gatebench.model.metrics import Metric, axes_of
from gatebench.report.page_data import page_data
from gatebench.report.sweep import sweep_axes
from gatebench.report.tables import (
    CEILING_NOTE,
    agent_line,
    detail_tables,
    headline,
    main_tables,
)
from gatebench.store.folder import RunFolder


def render_page(
    run: RunFolder, summary: Summary, figure_svg: bytes, views: dict[str, bytes]
) -> str:
    metrics = run.manifest.suite.metrics
    # As an image, the figure can run nothing, whatever an arm is called.
    figure = base64.b64encode(figure_svg).decode()
    if "backtest" in summary:
        return render_template(
            "tables.html",
            title=headline(summary),
            method=f"{agent_line(summary)} This page holds text from your logs.",
            tables=[*main_tables(summary, metrics), *detail_tables(summary, metrics)],
            notes=summary["warnings"],
            figure=figure,
        )
    script = _asset("page.js")
    titles = {view.key: getattr(view, "title", "") for view in run.manifest.suite.views}
    return render_template(
        "page.html",
        summary=summary,
        manifest=run.manifest,
        metrics=metrics,
        headline=headline(summary),
        agent=agent_line(summary),
        ceiling_note=CEILING_NOTE * any(arm["ceiling"] for arm in summary["arms"].values()),
        tables=main_tables(summary, metrics),
        details=detail_tables(summary, metrics),
        figure=figure,
        tradeoff=_tradeoff_title(summary, metrics),
        views={key: (titles[key], base64.b64encode(svg).decode()) for key, svg in views.items()},
        # With no `<`, no text from a model or a tool can close the element that holds it.
        data=Markup(dumps(page_data(run)).replace("<", "\\u003c")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _tradeoff_title(summary: Summary, metrics: Sequence[Metric]) -> str:
    up, across = sweep_axes(summary, metrics) if "sweep" in summary else axes_of(metrics)
    return f"{up.label.capitalize()} against {across.label}"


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
