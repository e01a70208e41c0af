"""`gatebench show`: a run's failures, or one episode's arms side by side."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest

from rich import box
from rich.console import RenderableType
from rich.table import Table

from gatebench.analysis.interruptions import is_backtest
from gatebench.analysis.leaks import probe_summary
from gatebench.analysis.tally import findings, tally
from gatebench.model.changes import of_values
from gatebench.model.errors import GatebenchError, choose
from gatebench.model.evidence import ERRORS, Evidence, Step
from gatebench.model.jsondata import dumps
from gatebench.model.row import RAW, episode_id
from gatebench.model.text import clip, count_of, printable
from gatebench.report.backtest_calls import list_interruptions, show_trace
from gatebench.report.changes import change_lines
from gatebench.report.steps import answer_lines, arguments, fate, rulings, verdict
from gatebench.report.terminal import lay_out, literal
from gatebench.store.folder import RunFolder

_COLUMN_WIDTH = 36
_CLIP = 240


def find_episode(run: RunFolder, name: str, arm: str | None) -> list[int]:
    """The places in the plan of CASE, CASE#TRIAL or CASE#TRIAL@ARM."""
    case, marked, rest = name.partition("#")
    trial, _, named_arm = rest.partition("@")
    ids = [case.id for case in run.cases]
    if not marked and case not in ids:
        case, _, named_arm = name.partition("@")
    if is_backtest(run) and case not in ids and case.rpartition("/")[0] in ids:
        case = case.rpartition("/")[0]  # A call stands for its trace.
    if run.grid.position(episode_id(case, 0, RAW)) is None:
        case = choose("episode", case, ids)
    arm = arm or named_arm
    arms = [choose("arm", arm, run.manifest.arms)] if arm else list(run.manifest.arms)
    number = int(choose("trial", trial or "0", map(str, range(run.manifest.trials))))
    positions = [run.grid.position(episode_id(case, number, each)) for each in arms]
    planned = [position for position in positions if position is not None]
    if case in ids:
        return planned
    # A probe makes an attempt only in the arms that need it.
    if not (made := [position for position, _ in run.rows(planned)]):
        raise GatebenchError(
            f"the probe did not make {name}. `gatebench show RUN` lists its leaks."
        )
    return made


def list_failures(run: RunFolder, only: str | None) -> str:
    arms = [choose("arm", only, run.manifest.arms)] if only else [*run.manifest.arms]
    if is_backtest(run):
        return list_interruptions(run, [arm for arm in arms if arm != RAW] or arms)
    metrics = run.manifest.suite.metrics
    lines: dict[str, list[str]] = defaultdict(list)
    counted = tally(run) if run.manifest.experiment.probe else None
    leaks = {search.leak for search in counted.searches()} if counted else set()
    for position, row in run.all_rows():
        if position >= len(run.grid) and position not in leaks and row.status not in ERRORS:
            continue
        found = findings(row, metrics)
        if any(row.outcome.get(name) != value for name, value in row.recorded.items()):
            found = [*found, f"differs from its record {dumps(row.recorded)}"]
        if found:
            name = row.case if run.manifest.trials == 1 else f"{row.case}#{row.trial}"
            lines[row.arm].append(f"  {name}  {' '.join(verdict(row, found, metrics).split())}")

    def ways(arm: str) -> Iterator[str]:
        if counted and counted.book and arm != RAW:
            found = probe_summary(run.grid, counted.book, counted.arms[arm])["got_through"]
            for change, way in found.items():
                count = count_of(way["cases"], "leak")
                yield f"  {change}: {count}. The smallest is {way['example']}"

    # What got past a guard matters most, and raw's list is the longest.
    blocks = [
        "\n".join([f"{arm}: {count_of(len(lines[arm]), 'failure')}", *ways(arm), *lines[arm]])
        for arm in sorted(arms, key=lambda arm: arm == RAW)
    ]
    return printable("\n\n".join(blocks)) + "\n"


def side_by_side(run: RunFolder, positions: list[int], width: int, whole: bool) -> str:
    if is_backtest(run):
        return show_trace(run, positions, whole)
    rows = dict(run.rows(positions))
    metrics = run.manifest.suite.metrics
    evidence = dict(run.evidence(set(rows)))
    case, trial, _ = run.grid[positions[0]]
    request = next((each.request for each in evidence.values()), None) or case.brief.request
    limit = 10**9 if whole else _CLIP
    parts: list[RenderableType] = [
        literal(f"{case.id}, trial {trial}, {run.manifest.agent.kind} agent"),
        literal(f"Request: {request or 'not recorded'}"),
        *[literal(f"Changed from {case.parent}: {case.tags.get('change')}")] * bool(case.parent),
    ]
    per_table = max(width // _COLUMN_WIDTH, 1)
    for start in range(0, len(positions), per_table):
        table = Table(box=box.SQUARE, show_lines=True, expand=True)
        columns = []
        for position in positions[start : start + per_table]:
            table.add_column(literal(run.grid[position][2]), ratio=1, overflow="fold")
            if position in evidence:
                row = rows[position]
                heading = verdict(row, findings(row, metrics), metrics)
                columns.append([heading, *_cells(evidence[position], limit)])
            else:
                columns.append(["missing: the run is not complete"])
        for cells in zip_longest(*columns, fillvalue=""):
            table.add_row(*map(literal, cells))
        parts.append(table)
    return lay_out(parts, width)


def _cells(evidence: Evidence, limit: int) -> Iterator[str]:
    for number, step in enumerate(evidence.steps, 1):
        yield "\n".join(clip(line, limit) for line in _step_lines(number, step))
    if evidence.claim is not None:
        yield clip(f"Claim ({evidence.claim.status}): {evidence.claim.answer}", limit)
    if evidence.answer:
        yield "\n".join(clip(line, limit) for line in answer_lines(evidence))
    elif evidence.status != "not_run":
        changes = of_values(evidence.changes)
        lines = [clip(line, limit) for change in changes for line in change_lines(change)]
        yield "\n".join([f"State: {count_of(len(changes), 'change')}", *lines])


def _step_lines(number: int, step: Step) -> Iterator[str]:
    yield f"{number}. {step.call.tool}: {fate(step).upper()}"
    yield arguments(step.call)
    yield from rulings(step)
    if step.result is not None and not (step.refused and rulings(step)):
        yield "-> " + " ".join(step.result.text.split())
