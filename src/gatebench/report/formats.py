"""A run's report in each format, and the report files that a run keeps."""

import json

from gatebench.core.errors import choose
from gatebench.report.markdown import render_markdown
from gatebench.report.spreadsheet import render_csv
from gatebench.report.summary import Summary
from gatebench.report.terminal import render_text
from gatebench.store.folder import RunFolder
from gatebench.store.writer import write_whole

FORMATS = ("text", "json", "md", "csv", "html", "svg", "png")
REPORT_JSON = "report.json"
REPORT_HTML = "report.html"


def render(run: RunFolder, summary: Summary, name: str) -> bytes:
    metrics = run.manifest.suite.metrics
    match choose("format", name, FORMATS):
        case "text":
            return render_text(summary, metrics).encode()
        case "json":
            return json.dumps(summary, indent=2).encode() + b"\n"
        case "md":
            return render_markdown(summary, metrics).encode()
        case "csv":
            return render_csv(summary).encode()
        case "html":
            return _page(run, summary, render(run, summary, "svg"))
        case kind:
            # Imported here, since matplotlib takes longer to load than most reports to write.
            from gatebench.report.figure import render_figure

            return render_figure(summary, metrics, "svg" if kind == "svg" else "png")


def write_reports(run: RunFolder, summary: Summary) -> None:
    figure = render(run, summary, "svg")
    write_whole(run.path / REPORT_JSON, [render(run, summary, "json")])
    write_whole(run.path / "tradeoff.svg", [figure])
    write_whole(run.path / "tradeoff.png", [render(run, summary, "png")])
    write_whole(run.path / REPORT_HTML, [_page(run, summary, figure)])


def _page(run: RunFolder, summary: Summary, figure: bytes) -> bytes:
    from gatebench.report.page import render_page

    return render_page(run, summary, figure).encode()
