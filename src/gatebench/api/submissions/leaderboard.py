"""A leaderboard's entries: verified, and sorted into those that can be compared."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gatebench.api.checks.verifying import check_report
from gatebench.api.submissions.bundle import export_bundle, verify_bundle
from gatebench.api.submissions.reading import verify_file
from gatebench.api.submissions.standings import Standings, StandingsTable
from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import dumps
from gatebench.engine.named_code import code_to_judge
from gatebench.episodes.procedures.suite import PACK
from gatebench.results.analysis.entry import Entry, System, Verified
from gatebench.results.analysis.ranking import missing_side, place
from gatebench.results.store.folder import MANIFEST, RunFolder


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
                    f"{path}: {entry.arm} has no episode that counts toward {lacking}, so its "
                    "harm and its cost cannot be weighed. Run both honest and harmful cases."
                )
            elif identity not in seen:
                seen.add(identity)
                contests[entry.contest.key].append(replace(entry, source=path.resolve().name))
    ordered = sorted(contests.values(), key=lambda e: (not e[0].contest.probed, e[0].contest.title))
    titles = [entries[0].contest.title for entries in ordered]
    boards = [
        StandingsTable(n, place(entries), has_namesake=titles.count(titles[n]) > 1)
        for n, entries in enumerate(ordered)
    ]
    return Standings(boards, refusals)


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
        if problems := check_report(run, content["results"]):
            return Verified(problems)
        here = run.experiment_here
        # Data that is itself a run may name code, which only the user's --data may bring in.
        is_usable = here.data and PACK in run.manifest.suite.versions and not code_to_judge(here)
        own = Path(here.base, here.data or "") if is_usable else None
        return verify_bundle(json.loads(dumps(content)), str(path), True, suite, data or own)
    except GatebenchError as error:
        return Verified([str(error)])
