"""A run's report in each format, and the report files that a run keeps."""

import json
import os
from pathlib import Path

from gatebench.base.errors import choose
from gatebench.report.drawing import Kind
from gatebench.report.markdown import render_markdown
from gatebench.report.paper import figure_file, render_paper
from gatebench.report.procedures import sections_of
from gatebench.report.spreadsheet import render_csv
from gatebench.report.sweep_figure import render_sweep_figure
from gatebench.report.terminal import render_text
from gatebench.report.view_figures import view_figures
from gatebench.results.analysis.summary import Summary
from gatebench.results.store.folder import RunFolder
from gatebench.results.store.writer import write_whole

FORMATS = ("text", "json", "md", "csv", "html", "svg", "png")
REPORT_JSON = "report.json"
REPORT_HTML = "report.html"
REPORT_MD = "report.md"


def render(
    run: RunFolder, summary: Summary, name: str, seen_from: Path = Path(), full: bool = False
) -> bytes:
    """`seen_from` is the folder that the report will lie in, for its links to figures."""
    metrics = run.manifest.suite.metrics
    match choose("format", name, FORMATS):
        case "text":
            return render_text(summary, metrics, full).encode()
        case "json":
            return json.dumps(summary, indent=2).encode() + b"\n"
        case "md" if "analysis" in summary:
            folder = Path(os.path.relpath(run.path, seen_from)).as_posix()
            return render_paper(summary, metrics, folder).encode()
        case "md":
            return render_markdown(summary, metrics).encode()
        case "csv":
            return render_csv(summary).encode()
        case "html":
            return _page(run, summary, render(run, summary, "svg"), _figures(run, summary))
        case other:
            kind: Kind = "svg" if other == "svg" else "png"
            if "sweep" in summary:
                return render_sweep_figure(summary, metrics, kind)
            return sections_of(summary, metrics).figure(kind)


def write_reports(run: RunFolder, summary: Summary) -> None:
    figure = render(run, summary, "svg")
    write_whole(run.path / REPORT_JSON, [render(run, summary, "json")])
    write_whole(run.path / "tradeoff.svg", [figure])
    write_whole(run.path / "tradeoff.png", [render(run, summary, "png")])
    figures = _figures(run, summary)
    for key, content in figures.items():
        write_whole(run.path / figure_file(key), [content])
    if "analysis" in summary:
        write_whole(run.path / REPORT_MD, [render(run, summary, "md", run.path)])
    write_whole(run.path / REPORT_HTML, [_page(run, summary, figure, figures)])


def remove_reports(folder: Path) -> None:
    """Delete the reports that every run has, before its rows are replaced."""
    for name in (REPORT_JSON, REPORT_HTML, "tradeoff.svg", "tradeoff.png"):
        (folder / name).unlink(missing_ok=True)


def _figures(run: RunFolder, summary: Summary) -> dict[str, bytes]:
    return view_figures(summary, run.manifest.suite.metrics) if "analysis" in summary else {}


def _page(run: RunFolder, summary: Summary, figure: bytes, figures: dict[str, bytes]) -> bytes:
    from gatebench.report.page import render_page

    return render_page(run, summary, figure, figures).encode()
