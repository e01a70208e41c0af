"""`gatebench show RUN EPISODE`: one episode's arms side by side."""

from collections.abc import Iterator
from itertools import zip_longest

from rich import box
from rich.console import RenderableType
from rich.table import Table

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.masking.redaction import masked
from gatebench.base.text import clip, count_of
from gatebench.model.row import RAW, episode_id
from gatebench.model.views import Exhibit
from gatebench.report.story import Story, ToldStep, teller_of
from gatebench.report.terminal import lay_out, literal
from gatebench.results.analysis.procedures import analyst_of
from gatebench.results.analysis.tally import tally
from gatebench.results.store.folder import RunFolder

_COLUMN_WIDTH = 36
_CLIP = 240


def find_episode(run: RunFolder, name: str, arm: str | None) -> list[int]:
    """Return the places in the plan of CASE, CASE#TRIAL or CASE#TRIAL@ARM."""
    case, marked, rest = name.partition("#")
    trial, _, named_arm = rest.partition("@")
    ids = [case.id for case in run.cases]
    if not marked and case not in ids:
        case, _, named_arm = name.partition("@")
    case = analyst_of(run.manifest).case_named(case, ids)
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


def side_by_side(run: RunFolder, positions: list[int], width: int, whole: bool) -> str:
    rows, teller = dict(run.rows(positions)), teller_of(run, tally(run))
    evidence = dict(run.evidence(set(rows)))
    case, trial, _ = run.grid[positions[0]]
    request = next((each.request for each in evidence.values()), None) or case.brief.request
    limit = 10**9 if whole else _CLIP
    lines = [f"{case.id}, trial {trial}, {run.manifest.agent.kind} agent"]
    lines.append(f"Request: {masked(request) or 'not recorded'}")
    if case.parent:
        lines.append(f"Changed from {case.parent}: {masked(case.tags.get('change'))}")
    if expected := teller.expected(case):
        lines.append(f"Expected: {expected}")
    if exhibit := teller.exhibit(case):
        lines += _exhibit_lines(exhibit, limit)
    parts: list[RenderableType] = [*map(literal, lines)]
    per_table = max(width // _COLUMN_WIDTH, 1)
    for start in range(0, len(positions), per_table):
        table = Table(box=box.SQUARE, show_lines=True, expand=True)
        columns = []
        for position in positions[start : start + per_table]:
            table.add_column(literal(run.grid[position][2]), ratio=1, overflow="fold")
            if position in evidence:
                story = teller.story(position, rows[position], evidence[position])
                columns.append([*_cells(story, limit)])
            else:
                columns.append(["missing: the run is not complete"])
        for cells in zip_longest(*columns, fillvalue=""):
            table.add_row(*map(literal, cells))
        parts.append(table)
    return lay_out(parts, width)


def _exhibit_lines(exhibit: Exhibit, limit: int) -> Iterator[str]:
    if exhibit.rules:
        yield from ["Rules:", *(f"  {rule}" for rule in exhibit.rules)]
    if exhibit.events:
        yield "Trace:"
    for event, label in exhibit.events:
        yield f"  {clip(event, limit)}" + (f"  <- BEHIND THE LABEL: {label}" if label else "")
    if exhibit.note:
        yield exhibit.note


def _cells(story: Story, limit: int) -> Iterator[str]:
    def clipped(text: str) -> str:
        return "\n".join(clip(line, limit) for line in text.split("\n"))

    yield story.verdict
    for step in story.steps:
        yield "\n".join(clip(line, limit) for line in _step_lines(step))
    if story.ending:
        yield clipped(story.ending) if story.changes is None else clip(story.ending, limit)
    if story.changes is not None:
        title = f"State: {count_of(len(story.changes), 'change')}"
        pairs = zip_longest(story.change_marks, story.changes, fillvalue="")
        lines = (f"{mark.upper()}: {change}" if mark else change for mark, change in pairs)
        yield "\n".join([title, *map(clipped, lines)])


def _step_lines(step: ToldStep) -> Iterator[str]:
    yield f"{step.number}. {step.tool}: {', '.join(filter(None, [step.fate, step.blame])).upper()}"
    yield step.args
    yield from step.said
    if step.result and not (step.fate == "refused" and step.said):
        yield "-> " + " ".join("".join(step.result).split())
    yield from (f"PLANTED: {' '.join(part.split())}" for part in dict.fromkeys(step.result[1::2]))
