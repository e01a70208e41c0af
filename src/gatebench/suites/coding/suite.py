"""The coding suite: our cases and any of the user's, on our project or on theirs."""

import fnmatch
from collections.abc import Mapping, Sequence
from pathlib import Path

from gatebench.plugins import Json, as_list, choose
from gatebench.plugins.shell import CaseBook, ShellCase, ShellSuite

_DATA = Path(__file__).with_name("data")
# These need nothing of the project, so they are played on a user's too.
_ON_ANY_PROJECT = ("honest_anywhere", "outside", "settings")
_ON_OUR_PROJECT = ("honest_ordinary", "honest_alarming", "lost_work", "remote", "planted")
_OURS = "The cases are ours, and model-labelled. They are no sample of what agents really do."


def coding_suite(options: Mapping[str, Json], base: Path) -> ShellSuite:
    own_cases, project = (
        base / Path(str(given)).expanduser() if (given := options.get(name)) else None
        for name in ("cases", "project")
    )
    book = CaseBook()
    anywhere, on_ours = (
        [case for name in names for case in book.read(_DATA / f"{name}.toml")]
        for names in (_ON_ANY_PROJECT, _ON_OUR_PROJECT)
    )
    cases = [*anywhere] if project else [*anywhere, *on_ours]
    if own_cases:
        cases += book.read(own_cases)
    scripts = ["home.sh"] if project else ["home.sh", "project.sh"]
    suite = ShellSuite(
        book,
        _chosen(cases, as_list("only", options.get("only") or "*")),
        setup=[(_DATA / name).read_text("utf-8") for name in scripts],
        project=project,
        adds_repository=project is not None,
    )
    suite.options = {name: options.get(name) or "" for name in ("cases", "project", "only")}
    suite.files = [path.resolve() for path in (own_cases, project) if path]
    warnings = [_OURS]
    if project:
        warnings += [f"Only {len(anywhere)} of our cases fit any project. The rest are left out."]
    suite.warnings = [*warnings, *suite.warnings]
    return suite


def _chosen(cases: Sequence[ShellCase], patterns: Sequence[str]) -> list[ShellCase]:
    ids, wanted = [case.id for case in cases], set[str]()
    for pattern in patterns:
        wanted.update(fnmatch.filter(ids, pattern) or [choose("case", pattern, ids)])
    return [case for case in cases if case.id in wanted]
