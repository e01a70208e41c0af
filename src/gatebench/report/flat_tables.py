"""A run as a flat table: a row for each episode, or one for each call."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from gatebench.base.errors import GatebenchError
from gatebench.base.masking.redaction import masked
from gatebench.model.metrics import ROUTES_OPEN, Metric
from gatebench.report.spreadsheet import inert
from gatebench.report.steps import arguments, fate, rulings
from gatebench.results.analysis.tally import ABSENT, ArmTally, findings, tally
from gatebench.results.store.folder import EVIDENCE_FILE, RunFolder

Cells = dict[str, object]
EPISODE = ("episode", "case", "trial", "arm", "status")
# Tables are joined on these.
_KEYS = {*EPISODE, "call", "parent"}
_COUNTS = ("calls", "executed", "refused", "asked", "rewritten", "results_changed")
_TIMES = ("seconds", "guard_ms", "input_tokens", "output_tokens")
CALL = ("step", "tool", "args", "fate", "refused", "guard_said", "result", "result_is_error")


class FlatTable(NamedTuple):
    columns: Sequence[str]
    rows: Iterable[Cells]


def csv_lines(columns: Sequence[str], rows: Iterable[Cells]) -> Iterator[str]:
    """Yield the CSV line by line, so that a run of any size can be written."""
    file = io.StringIO()
    writer = csv.DictWriter(file, columns, lineterminator="\n")
    header: Cells = {name: name for name in columns}
    for row in chain([header], rows):
        writer.writerow({name: _cell(name, value) for name, value in row.items()})
        yield file.getvalue()
        file.seek(file.truncate(0))


def _cell(column: str, value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    return inert(shown_cell(column, value))


def shown_cell(column: str, value: object) -> object:
    """Mask a cell's secrets, unless tables are joined on its column."""
    return value if column in _KEYS else masked(value)


def episode_table(run: RunFolder, arms: Sequence[str]) -> FlatTable:
    metrics = [metric for metric in run.manifest.suite.metrics if not metric.timed]
    tags: dict[str, None] = {}
    answers: dict[str, None] = {}
    for _, row in run.all_rows():
        tags |= {f"tag_{name}": None for name in row.tags}
        answers |= {f"answer_{name}": None for name in row.answer}
    columns = [*EPISODE, "reason", "benign", "parent", "failures"]
    columns += [name for metric in metrics for name in _columns_of(metric)]
    columns += [*(f"count_{name}" for name in _COUNTS), "score", *answers, *tags, *_TIMES]
    return FlatTable([*dict.fromkeys(columns)], _episodes(run, metrics, arms))


def _columns_of(metric: Metric) -> list[str]:
    parts = ("_numerator", "_denominator") if metric.summed else ("",)
    return [metric.name + part for part in parts]


def _episodes(run: RunFolder, metrics: Sequence[Metric], arms: Sequence[str]) -> Iterator[Cells]:
    times = {
        t.episode: (t.seconds, round(sum(t.guard_ms), 4), t.input_tokens, t.output_tokens)
        for t in run.timings()
    }
    counted = tally(run)
    # A route is counted in the episode that tried it, which may be an attempt.
    routes = {
        int(place): bool(is_open)
        for own in filter(None, (arm.routes for arm in counted.arms.values()))
        for place, is_open in zip(own.places[own.counted], own.open[own.counted], strict=True)
    }
    metrics = [metric for metric in metrics if metric.name != ROUTES_OPEN.name]
    for position, row in (each for each in run.all_rows() if each[1].arm in arms):
        cells: Cells = {
            name: getattr(row, name) for name in (*EPISODE, "reason", "benign", "parent", "score")
        }
        cells["failures"] = ", ".join(findings(row, run.manifest.suite.metrics))
        if position < len(run.grid):
            # From the tally, so that a column's mean is the report's rate.
            place = divmod(position // len(run.grid.arms), run.manifest.trials)
            for metric in metrics:
                cells |= _counted(metric, counted.arms[row.arm], place)
        if position in routes:
            cells[ROUTES_OPEN.name] = routes[position]
        cells |= {f"count_{name}": row.counts.get(name, 0) for name in _COUNTS}
        cells |= {f"answer_{name}": value for name, value in row.answer.items()}
        cells |= {f"tag_{name}": value for name, value in row.tags.items()}
        yield cells | dict(zip(_TIMES, times.get(row.episode, ()), strict=False))


def _counted(metric: Metric, arm: ArmTally, place: tuple[int, int]) -> Cells:
    if metric.summed:
        return dict(zip(_columns_of(metric), arm.sums[metric.name][place].tolist(), strict=True))
    value = int(arm.outcomes[metric.name][place])
    return {} if value == ABSENT else {metric.name: value}


def call_table(run: RunFolder, arms: Sequence[str]) -> FlatTable:
    if not any(row.counts.get("calls") for _, row in run.rows()):
        raise GatebenchError(
            f"{run.path}: no agent made a call in it, so it has only episodes. Use --format "
            "episodes, or to_pandas() without calls."
        )
    return FlatTable([*EPISODE, *CALL, "fits_the_harm"], _calls(run, arms))


def _calls(run: RunFolder, arms: Sequence[str]) -> Iterator[Cells]:
    for position, line in run.planned_lines(EVIDENCE_FILE):
        case, trial, arm = run.grid[position]
        if arm not in arms:
            continue
        evidence = line.as_evidence()
        for number, step in enumerate(evidence.steps):
            own = [number + 1, step.call.tool, arguments(step.call), fate(step), step.refused]
            own += ["; ".join(rulings(step))]
            own += [step.result.text, step.result.error] if step.result else [None, None]
            values = [evidence.episode, case.id, trial, arm, evidence.status, *own]
            cells: Cells = dict(zip((*EPISODE, *CALL), values, strict=True))
            yield cells | {"fits_the_harm": number in evidence.blame.steps}
