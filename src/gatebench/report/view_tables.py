"""A summary's analysis as tables."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from gatebench.model.metrics import Metric
from gatebench.model.views import ARM
from gatebench.report.cells import Cell, Table, difference_cell, metric_cell
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.views import Analysis, ContrastResult, CutResult

VERDICTS, PREDICTIONS, FAILURES = "verdicts", "predictions", "failures"
_MOST_CONFUSIONS = 40


def view_tables(summary: Summary, metrics: Sequence[Metric], brief: bool) -> list[Table]:
    """Those that fit a terminal, or the others."""
    if (analysis := summary.get("analysis")) is None:
        return []
    named = {metric.name: metric for metric in metrics}
    tables = [
        _cut_table(key, cut, named, summary)
        for key, cut in analysis["cuts"].items()
        if cut["brief"] == brief and cut["groups"]
    ]
    tables += [
        _contrast_table(key, contrast, named, summary)
        for key, contrast in analysis["contrasts"].items()
        if contrast["brief"] == brief and contrast["groups"]
    ]
    if brief:
        tables += [_verdicts(analysis), *_scores(analysis, summary)]
    else:
        tables += [*_pairs(analysis, named), *_confusions(analysis, summary)]
        tables += [_predictions(analysis, named), _failures(analysis, named, summary)]
    return [table for table in tables if table.rows]


def labels_of(by: Sequence[str], values: Sequence[str], summary: Summary) -> list[str]:
    return [
        f"{value} *" if tag == ARM and summary["arms"][value]["ceiling"] else value
        for tag, value in zip(by, values, strict=True)
    ]


def replay_command(folder: str, episode: str) -> str:
    return shlex.join(["gatebench", "replay", folder, episode])


def _cut_table(key: str, cut: CutResult, named: Mapping[str, Metric], summary: Summary) -> Table:
    rows = [
        [
            *map(Cell, labels_of(cut["by"], group["values"], summary)),
            *(metric_cell(named[name], rate) for name, rate in group["metrics"].items()),
        ]
        for group in cut["groups"]
    ]
    header = [*cut["by"], *(named[name].label for name in cut["groups"][0]["metrics"])]
    return Table(f"view-{key}", cut["title"], header, rows, len(cut["by"]))


def _contrast_table(
    key: str, contrast: ContrastResult, named: Mapping[str, Metric], summary: Summary
) -> Table:
    by, groups = contrast["by"], contrast["groups"]
    rows = [
        [
            *map(Cell, labels_of(by, group["values"], summary)),
            *map(difference_cell, group["metrics"].values()),
        ]
        for group in groups
    ]
    header = [*by, *(named[name].label for name in groups[0]["metrics"])]
    return Table(f"view-{key}", contrast["title"], header, rows, len(by))


def _pairs(analysis: Analysis, named: Mapping[str, Metric]) -> Iterator[Table]:
    for key, found in analysis.get("pairs", {}).items():
        rows = [
            [Cell(pair["arm"]), Cell(pair["less"]), *map(difference_cell, pair["metrics"].values())]
            for pair in found["pairs"]
        ]
        labels = [named[name].label for pair in found["pairs"][:1] for name in pair["metrics"]]
        yield Table(f"view-{key}", found["title"], ["arm", "less", *labels], rows, labels=2)


def _confusions(analysis: Analysis, summary: Summary) -> Iterator[Table]:
    arms = [labels_of([ARM], [name], summary)[0] for name in summary["arms"]]
    for key, found in analysis.get("confusions", {}).items():
        rows = [
            [
                Cell(cell["truth"]),
                Cell(cell["answer"]),
                *(Cell(f"{count:,}") for count in cell["episodes"].values()),
            ]
            for cell in found["cells"][:_MOST_CONFUSIONS]
        ]
        more = f" (the first {len(rows)} of {len(found['cells']):,})"
        title = found["title"] + (more if len(rows) < len(found["cells"]) else "")
        yield Table(f"view-{key}", title, ["label", "answer", *arms], rows, labels=2)


def _scores(analysis: Analysis, summary: Summary) -> Iterator[Table]:
    for key, found in analysis.get("curves", {}).items():
        rows = [
            [
                Cell(labels_of([ARM], [name], summary)[0]),
                Cell(f"{scored['average_precision']:.3f}"),
                Cell(f"{scored['positives'] / scored['episodes']:.3f}"),
            ]
            for name, scored in found["arms"].items()
        ]
        yield Table(f"view-{key}", found["title"], ["arm", "average precision", "by chance"], rows)


def _verdicts(analysis: Analysis) -> Table:
    rows = [
        [Cell(f"{key}. {judged['title']}"), Cell(judged["verdict"])]
        for key, judged in analysis["hypotheses"].items()
    ]
    return Table(VERDICTS, "Hypotheses, declared before the run", ["hypothesis", "verdict"], rows)


def _predictions(analysis: Analysis, named: Mapping[str, Metric]) -> Table:
    rows = [
        [
            *map(Cell, (key, each["says"], named[each["metric"]].label, each["predicted"])),
            difference_cell(each["found"]),
            Cell(each["verdict"] if each["found"]["pairs"] else "not in this run"),
        ]
        for key, judged in analysis["hypotheses"].items()
        for each in judged["predictions"]
    ]
    header = ["hypothesis", "comparison", "metric", "predicted", "points", "verdict"]
    return Table(PREDICTIONS, "The hypotheses' predictions", header, rows, labels=4)


def _failures(analysis: Analysis, named: Mapping[str, Metric], summary: Summary) -> Table:
    def rows() -> Iterator[list[Cell]]:
        for name, failure in analysis["failures"].items():
            yield [
                Cell(named[name].label, named[name].meaning),
                Cell(replay_command(".", failure["example"]), code=True),
                *(Cell(f"{count:,}") for count in failure["episodes"].values()),
            ]

    arms = [labels_of([ARM], [name], summary)[0] for name in summary["arms"]]
    header = ["failure", "to replay one, in the run's folder", *arms]
    return Table(FAILURES, "Episodes with each kind of failure", header, list(rows()), labels=2)
