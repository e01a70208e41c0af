"""The headline rates as bars of text, for a terminal and for Markdown."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len, chop_cells, set_cell_size

from gatebench.base.figures import percent
from gatebench.base.text import printable
from gatebench.model.metrics import Metric
from gatebench.report.arms import arm_label, headings, main_metrics, ordered_arms
from gatebench.report.cells import NOTHING, count_cell
from gatebench.results.analysis.estimates import Rate
from gatebench.results.analysis.phrases import bounded
from gatebench.results.analysis.roles import axes_of
from gatebench.results.analysis.summary import ArmSummary, Summary

_EIGHTHS = " ▏▎▍▌▋▊▉"
_GAP = "  "
_RANGE_NOTE = "A range is what a live model could do after the guard stepped in."
_LONGEST_NAME, _NARROWEST_BAR, _WIDEST_BAR = 24, 4, 12


def _bar(share: float | None, width: int) -> str:
    """Rounding never turns a few cases into none."""
    whole, part = divmod(max(round((share or 0) * width * 8), int(bool(share))), 8)
    return ("█" * whole + _EIGHTHS[part].strip()).ljust(width, "·")


def _in_full(rate: Rate) -> str:
    share = NOTHING if rate["rate"] is None else percent(rate["rate"])
    return f"{share} ({count_cell(rate).text})"


def _counts(rate: Rate) -> str:
    return bounded(rate) if "bounds" in rate else count_cell(rate).text


def text_chart(
    summary: Summary, metrics: Sequence[Metric], width: int, most: int | None = None
) -> list[str]:
    """A line for each arm. Where room is short, the counts stand without their percentages."""
    every = ordered_arms(summary)
    arms = _the_first(every, most, summary["leader"])
    shown, drawn = main_metrics(summary, metrics), [*axes_of(metrics)]
    names = ["arm", *(" ".join(printable(arm_label(*each)).split()) for each in arms)]
    name_width = min(max(map(cell_len, names)), _LONGEST_NAME)
    # A range has no one percentage, and no one bar.
    ranges = {m for m in shown if any("bounds" in arm["metrics"][m.name] for _, arm in arms)}
    drawn = [metric for metric in drawn if metric not in ranges]
    for spell in [_counts] if ranges else [_in_full, _counts]:
        figures = {m: [spell(arm["metrics"][m.name]) for _, arm in arms] for m in shown}
        widths = {m: max(map(len, column)) for m, column in figures.items()}
        # A heading may take two lines.
        widths = {m: max(w, *map(len, m.label.split())) for m, w in widths.items()}
        room = width - name_width - sum(len(_GAP) + w for w in widths.values())
        if (bar := min(room // max(len(drawn), 1) - 1, _WIDEST_BAR)) >= _NARROWEST_BAR:
            break
    else:
        # A name that no longer fits gets a line of its own.
        drawn, name_width = [], max(name_width + min(room, 0), len("arm"))
    columns = [
        [
            f"{text:>{widths[m]}}"
            + (f" {_bar(arm['metrics'][m.name]['rate'], bar)}" if m in drawn else "")
            for text, (_, arm) in zip(figures[m], arms, strict=True)
        ]
        for m in shown
    ]
    lines = [*_header(name_width, shown, [len(column[0]) for column in columns])]
    apart = headings(arms)
    for number, name in enumerate(names[1:]):
        if number in apart:
            lines.append(apart[number])
        if cell_len(name) > name_width:
            lines += chop_cells(name, width)
            name = ""
        lines.append(_GAP.join([set_cell_size(name, name_width), *(c[number] for c in columns)]))
    if more := len(every) - len(arms):
        lines.append(f"({more:,} more with --full)")
    if ranges:
        lines.append(_RANGE_NOTE)
    return [line.rstrip() for line in lines]


def _the_first(
    arms: list[tuple[str, ArmSummary]], most: int | None, leader: str | None
) -> list[tuple[str, ArmSummary]]:
    return [each for n, each in enumerate(arms) if most is None or n < most or each[0] == leader]


def _header(name_width: int, metrics: Sequence[Metric], widths: Sequence[int]) -> Iterator[str]:
    titles = [
        ("", m.label) if len(m.label) <= width else m.label.rpartition(" ")[::2]
        for m, width in zip(metrics, widths, strict=True)
    ]
    for first, words in zip(("", "arm"), zip(*titles, strict=True), strict=True):
        if any(words):
            cells = (printable(word).ljust(w) for word, w in zip(words, widths, strict=True))
            yield _GAP.join([first.ljust(name_width), *cells])
