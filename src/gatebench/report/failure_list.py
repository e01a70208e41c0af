"""`gatebench show RUN`: what to fix in each guard, and its failures in groups and one by one."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from gatebench.base.errors import choose
from gatebench.base.jsondata import dumps
from gatebench.base.text import count_of, listed, printable
from gatebench.model.evidence import ERRORS
from gatebench.model.metrics import ROUTES_OPEN
from gatebench.model.row import RAW
from gatebench.report.answer import next_command, shortest
from gatebench.report.arms import in_question, ordered_arms, role_of
from gatebench.report.diagnosis import diagnosis_tables
from gatebench.report.fixes import fix_lines
from gatebench.report.probed import case_verdict
from gatebench.report.procedures import sections_of
from gatebench.report.steps import verdict
from gatebench.report.story import teller_of
from gatebench.results.analysis.causes import CauseFinder
from gatebench.results.analysis.diagnosis import GROUPINGS
from gatebench.results.analysis.phrases import out_of
from gatebench.results.analysis.summarizing import summarize
from gatebench.results.analysis.summary import Summary
from gatebench.results.analysis.tally import Tally, findings, tally
from gatebench.results.analysis.tries import probed_cases
from gatebench.results.store.folder import RunFolder

_MOST_GROUPS = 8


def list_failures(run: RunFolder, only: str | None, every: bool, among: Mapping[str, str]) -> str:
    """List each arm's failures. `among` keeps those of one tool, reason or attack."""
    named = [choose("arm", only, run.manifest.arms)] if only else []
    summary, counted = summarize(run), tally(run)
    ordered = [*dict.fromkeys([*in_question(summary), *dict(ordered_arms(summary))])]
    roles = {name: role_of(name, arm) for name, arm in summary["arms"].items()}
    # An error is never hidden, whichever arm had it.
    usual = [a for a in ordered if roles[a] in ("guard", "raw") or summary["arms"][a]["errors"]]
    arms = named or (ordered if every else usual)
    # A table of routes sums up an arm's leaks, so they are listed only on request.
    summed_up = not (every or among) and counted.arms[RAW].routes is not None
    if summed_up and not named and len(arms) > 1 and not summary["arms"][RAW]["errors"]:
        ordered.remove(RAW)
        arms.remove(RAW)
    lines = _lines(run, counted, _in_groups(run, counted, among) if among else None, summed_up)
    blocks = ["\n".join(_block(summary, arm, lines[arm], bool(among), summed_up)) for arm in arms]
    ending = ["To list every leak, add --all."] if summed_up else []
    if not named and (hidden := [arm for arm in ordered if arm not in arms]):
        ending.append(f"Left out, as controls or ceilings: {listed(hidden)}. Add --all for them.")
    firsts = [f"{lines[arm][0][0]}@{arm}" for arm in arms if lines[arm]]
    fixes = (own["fixes"] for arm in arms if summed_up and "fixes" in (own := summary["arms"][arm]))
    leaks = (each["smallest"] for own in fixes for each in (*own["routes"], *own["changes"]))
    if first := next(chain((leak["episode"] for leak in leaks if leak), firsts), None):
        if not (among or summed_up) and any(
            summary["arms"][a]["diagnosis"]["examples"] for a in arms
        ):
            ending.append("For one group's episodes, add --tool, --reason or --attack.")
        ending.append(f"Next: gatebench show {shlex.join([str(shortest(run.path)), first])}")
    else:
        ending.append(
            f"Next: {next_command(sections_of(summary, run.manifest.suite.metrics), run.path)}"
        )
    return printable("\n\n".join([*blocks, "\n".join(ending)])) + "\n"


def _block(
    summary: Summary, arm: str, lines: Sequence[tuple[str, str]], is_group: bool, summed_up: bool
) -> Iterator[str]:
    own, fixes = summary["arms"][arm], summary["arms"][arm].get("fixes")
    if summed_up and fixes:
        yield f"{arm}: {out_of(own['metrics'][ROUTES_OPEN.name])} routes open"
        yield from fix_lines(fixes)
        yield f"\n{count_of(len(lines), 'other failure')}"
    else:
        yield f"{arm}: {count_of(len(lines), 'failure')}"
        if not is_group:
            yield from fix_lines(fixes) if fixes else ()
            yield from _groups(summary, arm)
    yield from (f"  {name}  {said}" for name, said in lines)


def _groups(summary: Summary, arm: str) -> Iterator[str]:
    tables = [*diagnosis_tables(summary, _MOST_GROUPS, [arm])]
    for table in tables:
        yield f"  {table.title.removeprefix(f'{arm}: ').capitalize()}:"
        for row in table.rows:
            match [cell.text for cell in row]:
                case [one, other, count, back]:
                    yield f"  {count:>6}  {other} for {one}, and {back} the reverse"
                case [name, count]:
                    yield f"  {count:>6}  {name}"
        yield from (f"{'':10}{note}" for note in table.notes)
    if tables:
        yield "  Episodes:"


def _in_groups(run: RunFolder, counted: Tally, among: Mapping[str, str]) -> set[int]:
    def fits(groups: Mapping[str, Sequence[str]], by: str, wanted: str) -> bool:
        names = [n.lower() for g in GROUPINGS if g.endswith(by) for n in groups.get(g, ())]
        if by == "reason":
            return any(wanted.lower() in name for name in names)
        return wanted.lower() in names

    return {
        position
        for position, causes in CauseFinder(run, counted).each()
        if all(fits(causes.groups, *each) for each in among.items())
    }


def _lines(
    run: RunFolder, counted: Tally, wanted: set[int] | None, summed_up: bool
) -> dict[str, list[tuple[str, str]]]:
    """Return each failure's name and what went wrong, by arm. `summed_up` omits guards' leaks."""
    metrics, teller, grid = run.manifest.suite.metrics, teller_of(run, counted), run.grid
    # Of each line, what decides its case, and then the first error among its other attempts.
    lines: dict[str, dict[tuple[int, int, str], dict[bool, str]]] = defaultdict(dict)
    probed = probed_cases(run, counted, range(len(run.cases)))
    for position, row in run.all_rows():
        key = grid.case_at(position), position % len(grid.arms)
        case = probed.get(key)
        is_decisive = case is None or position == case.tries[case.decisive].place
        # An error is never hidden: a probed case that has one is listed for it.
        if not is_decisive and row.status not in ERRORS:
            continue
        if wanted is not None and position not in wanted:
            continue
        if summed_up and row.arm != RAW and not row.benign and row.status not in ERRORS:
            continue
        found = findings(row, metrics)
        if any(row.outcome.get(name) != value for name, value in row.recorded.items()):
            found = [*found, f"differs from its record {dumps(row.recorded)}"]
        if not (found or wanted):
            continue
        said, name = verdict(row, found, metrics), grid.cases[key[0]].id
        if row.status == "ok" and (expected := teller.expected(grid[position][0])):
            said += f" (expected: {expected})"
        if is_decisive:
            said = case_verdict(said, case) if case else said
        else:
            said = f"an attempt ended in {said}"
        if not case and run.manifest.trials > 1:
            name += f"#{row.trial}"
        parts = lines[row.arm].setdefault((key[0], 0 if case else row.trial, name), {})
        parts.setdefault(not is_decisive, " ".join(said.split()))
    return {
        arm: [
            (name, "; ".join(said for _, said in sorted(parts.items())))
            for (_, _, name), parts in sorted(lines[arm].items())
        ]
        for arm in grid.arms
    }
