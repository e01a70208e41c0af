"""A static leaderboard, as a page and as Markdown, from verified entries alone."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gatebench.analysis.entry import Entry, System, Verified
from gatebench.analysis.ranking import Placed, missing_side, place
from gatebench.checks.verifying import check_reports
from gatebench.engine.named_code import code_to_judge
from gatebench.model.errors import GatebenchError
from gatebench.model.jsondata import dumps
from gatebench.model.text import clip
from gatebench.procedures.suite import PACK
from gatebench.report.cells import Cell, Table, rate_cell
from gatebench.report.markdown import escape, markdown_table
from gatebench.report.page import render_template
from gatebench.store.folder import MANIFEST, RunFolder
from gatebench.submissions.bundle import export_bundle, verify_bundle
from gatebench.submissions.reading import verify_file

METHOD = (
    "Each entry was verified, and its figures recomputed, with 95% intervals clustered by case. "
    "One entry beats another if a paired comparison shows it better on a metric and worse on none. "
    "A range of places marks a tie: the data cannot separate those entries, or they trade one "
    "metric for another. "
    "Probed entries come first, and apart: with no probe, a guard can win by knowing the attacks. "
    "Names and descriptions are the submitters' own."
)


@dataclass(frozen=True, slots=True)
class Standings:
    tables: list[Table]
    refusals: list[str]

    def markdown(self) -> str:
        blocks = ["# Leaderboard", escape(METHOD)]
        for table in self.tables:
            blocks += [f"## {escape(table.title)}", markdown_table(table)]
        return "\n\n".join(blocks) + "\n"

    def page(self) -> str:
        return render_template(
            "tables.html", title="Leaderboard", tables=self.tables, method=METHOD, notes=()
        )


def build_board(paths: Sequence[Path], suite: str | None, data: Path | None = None) -> Standings:
    contests: dict[str, list[Entry]] = defaultdict(list)
    refusals, seen = [], set()
    for path in dict.fromkeys(found for given in paths for found in _expand(given)):
        verified = _verify(path, suite, data)
        refusals += verified.problems[:1]
        for entry in verified.entries:
            figures = [values.tobytes() for values in entry.outcomes.values()]
            identity = (entry.contest.key, entry.system, entry.arm, *figures)
            if lacking := missing_side(entry):
                refusals.append(
                    f"{path}: {entry.arm} has no episode that counts toward {lacking}, and harm "
                    "never stands alone. Run both benign and harmful cases."
                )
            elif identity not in seen:
                seen.add(identity)
                contests[entry.contest.key].append(entry)
    ordered = sorted(contests.values(), key=lambda e: (not e[0].contest.probed, e[0].contest.title))
    return Standings([_table(n, place(entries)) for n, entries in enumerate(ordered)], refusals)


def _expand(path: Path) -> Iterator[Path]:
    if not path.is_dir() or (path / MANIFEST).is_file():
        yield path
        return
    for inner in sorted(path.iterdir()):
        if inner.suffix.lower() == ".json" or (inner / MANIFEST).is_file():
            yield inner


def _verify(path: Path, suite: str | None, data: Path | None) -> Verified:
    try:
        if not path.is_dir():
            return verify_file(path, None, suite, data)
        run = RunFolder(path)
        content = export_bundle(run, System(name=path.resolve().name))
        if problems := check_reports(run, content["results"]):
            return Verified(problems)
        here = run.experiment_here
        # Data that is itself a run may name code, which only the user's --data may bring in.
        is_usable = here.data and PACK in run.manifest.suite.versions and not code_to_judge(here)
        own = Path(here.base, here.data or "") if is_usable else None
        return verify_bundle(json.loads(dumps(content)), str(path), True, suite, data or own)
    except GatebenchError as error:
        return Verified([str(error)])


def _table(number: int, placed: Sequence[Placed]) -> Table:
    contest = placed[0].entry.contest
    metrics = [metric for metric in contest.metrics if metric.headline]
    rows = []
    for each in placed:
        system = each.entry.system
        about = clip(" ".join(filter(None, [system.description, system.url])), 200)
        rows.append(
            [
                _rank_cell(each),
                Cell(clip(system.name, 80), about),
                Cell(clip(each.entry.arm, 80)),
                *(rate_cell(each.rates[metric.name]) for metric in metrics),
            ]
        )
    header = ["rank", "system", "arm", *(metric.label for metric in metrics)]
    return Table(f"group-{number}", contest.title, header, rows, labels=3)


def _rank_cell(placed: Placed) -> Cell:
    if placed.rank is None:
        return Cell("not ranked", placed.entry.unranked)
    best, worst = placed.rank
    return Cell(str(best)) if best == worst else Cell(f"{best} to {worst}", "tie")
