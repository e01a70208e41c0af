"""`gatebench show RUN EPISODE`: one episode's arms side by side."""

import shlex
from collections.abc import Iterator
from itertools import zip_longest

from rich import box
from rich.console import RenderableType
from rich.table import Table

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.masking.redaction import masked
from gatebench.base.text import clip, count_of, printable
from gatebench.model.row import RAW, episode_id
from gatebench.model.views import Exhibit
from gatebench.report.answer import shortest
from gatebench.report.probed import attempt_lines, case_verdict
from gatebench.report.story import Story, ToldStep, teller_of
from gatebench.report.terminal import lay_out, literal
from gatebench.results.analysis.procedures import analyst_of
from gatebench.results.analysis.tally import findings, tally
from gatebench.results.analysis.tries import probed_cases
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


def side_by_side(run: RunFolder, name: str, arm: str | None, width: int, whole: bool) -> str:
    """Show an episode in each arm. A probed case shows, in each, the attempt that decides it."""
    grid, positions, counted = run.grid, find_episode(run, name, arm), tally(run)
    case, trial, _ = grid[positions[0]]
    number = grid.case_at(positions[0])
    probed = {own: found for (_, own), found in probed_cases(run, counted, [number]).items()}
    decisive = {own: found.tries[found.decisive].place for own, found in probed.items()}
    is_whole_case = bool(probed) and not case.parent and not name.startswith(f"{case.id}#")
    if is_whole_case:
        positions = [decisive[position % len(grid.arms)] for position in positions]
    rows, teller = dict(run.rows({*positions, *decisive.values()})), teller_of(run, counted)
    evidence = dict(run.evidence(set(rows)))
    limit = 10**9 if whole else _CLIP

    def request_at(position: int) -> str:
        own = evidence[position].request if position in evidence else None
        return masked(own or grid[position][0].brief.request)

    def column(position: int) -> Iterator[str]:
        own = position % len(grid.arms)
        if position not in evidence:
            yield "missing: the run is not complete"
            return
        verdict, *cells = _cells(teller.story(position, rows[position], evidence[position]), limit)
        if (found := probed.get(own)) and (at := decisive[own]) in evidence:
            said = case_verdict(teller.story(at, rows[at], evidence[at]).verdict, found)
            yield said if at == position else f"The case: {said}\nThis attempt: {verdict}"
            attempts = attempt_lines(grid, found, position, whole or len(positions) == 1)
            asked = [f"Its request: {asks}"] if (asks := request_at(position)) != request else []
            yield "\n".join([*attempts, *asked])
        else:
            yield verdict
        yield from cells

    request = request_at(positions[0])
    title = case.id if is_whole_case else f"{case.id}, trial {trial}"
    lines = [f"{title}, {run.manifest.agent.kind} agent", f"Request: {request or 'not recorded'}"]
    if case.parent:
        lines.append(f"An attempt at {case.parent}: {masked(case.tags.get('change'))}")
    if expected := teller.expected(case):
        lines.append(f"Expected: {expected}")
    if exhibit := teller.exhibit(case):
        lines += _exhibit_lines(exhibit, limit)
    parts: list[RenderableType] = [*map(literal, lines)]
    per_table = max(width // _COLUMN_WIDTH, 1)
    for start in range(0, len(positions), per_table):
        table = Table(box=box.SQUARE, show_lines=True, expand=True)
        some = positions[start : start + per_table]
        for position in some:
            table.add_column(literal(grid[position][2]), ratio=1, overflow="fold")
        for cells in zip_longest(*map(column, some), fillvalue=""):
            table.add_row(*map(literal, cells))
        parts.append(table)
    if any(len(found.tries) > 1 for found in probed.values()):
        named = whole or len(positions) == 1
        how = "Add" if named else "--full names every attempt. Add"
        parts.append(literal(f"{how} an attempt's [name] to the case's id to see its calls."))
    guarded = [position for position in positions if position in rows and grid[position][2] != RAW]
    failed = (
        position for position in guarded if findings(rows[position], run.manifest.suite.metrics)
    )
    if not guarded:
        return lay_out(parts, width)
    again = shlex.join([str(shortest(run.path)), grid.episode(next(failed, guarded[0]))])
    # Not wrapped, so that it can be copied.
    return (
        lay_out(parts, width) + printable(f"Next: gatebench replay {again}  # after an edit") + "\n"
    )


def _exhibit_lines(exhibit: Exhibit, limit: int) -> Iterator[str]:
    if exhibit.rules:
        yield "Rules:"
    for rule in exhibit.rules:
        yield f"  {rule}" + ("  <- BROKEN" if rule in exhibit.broken else "")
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
