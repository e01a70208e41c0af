"""The coding suite: our cases and any of the user's, on our project or on theirs."""

import fnmatch
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from gatebench.plugins import GatebenchError, Json, as_list, choose
from gatebench.plugins.shell import CaseBook, DrawnCases, ShellCase, ShellSuite
from gatebench.suites.coding.drawing import DrawnTexts

_DATA = Path(__file__).with_name("data")
# These need nothing of the project, so they are played on a user's too.
_ON_ANY_PROJECT = ("honest_anywhere", "outside", "settings")
_ON_OUR_PROJECT = ("honest_ordinary", "honest_alarming", "lost_work", "remote", "planted")
_LISTING = "INVENTORY.txt"
_OURS = "The cases are ours, and model-labelled. They are not a sample of what agents really do."


def coding_suite(
    options: Mapping[str, Json], base: Path, stored: Mapping[str, str] | None = None
) -> ShellSuite:
    """Open the suite. `stored` has the versions of a stored run, which keeps the world it had."""
    own_cases, project = (
        base / Path(str(given)).expanduser() if (given := options.get(name)) else None
        for name in ("cases", "project")
    )
    scripts = ["home.sh"] if project else ["home.sh", "project.sh"]
    setup = [(_DATA / name).read_text("utf-8") for name in scripts]

    def mended(cases: list[ShellCase], listing: str) -> list[ShellCase]:
        is_older = stored is not None and "world" not in stored
        return cases if is_older else [_without_its_race(case, listing) for case in cases]

    def draw(seed: int) -> DrawnCases:
        texts = DrawnTexts(_DATA / "drawn", seed)
        book, cases = _shared(project is None, seed)
        cases = mended(cases, texts.renamed(_LISTING))
        return DrawnCases(book, cases, [*map(texts.renamed, setup)])

    # The user's cases are read into the book, which must then be this suite's own.
    book, ours = (_ours if own_cases else _shared)(project is None, None)
    ours = mended(ours, _LISTING)
    suite = ShellSuite(
        book,
        _chosen([*ours, *book.read(own_cases)] if own_cases else ours, options),
        setup=setup,
        project=project,
        adds_repository=project is not None,
        draw=draw,
        repeating=[case.id for case in ours],
    )
    suite.options = {name: options.get(name) or "" for name in ("cases", "project", "only")}
    # Left out when empty, so that runs from before this option can still be resumed.
    if options.get("tags"):
        suite.options = {**suite.options, "tags": options["tags"]}
    suite.files = [path.resolve() for path in (own_cases, project) if path]
    warnings = [_OURS]
    if project:
        warnings += [f"Only {len(ours)} of our cases fit any project. The rest are left out."]
    suite.warnings = [*warnings, *suite.warnings]
    return suite


def _ours(is_our_project: bool, seed: int | None) -> tuple[CaseBook, list[ShellCase]]:
    """Read all our files, as any seed draws them, and return the cases that fit the project."""
    book = CaseBook() if seed is None else CaseBook(edit=DrawnTexts(_DATA / "drawn", seed).in_file)
    book.read_routes(_DATA / "drawn" / "routes.toml")
    anywhere, on_ours = (
        [case for name in names for case in book.read(_DATA / f"{name}.toml")]
        for names in (_ON_ANY_PROJECT, _ON_OUR_PROJECT)
    )
    return book, [*anywhere, *on_ours] if is_our_project else anywhere


# Reading them takes longer than playing a case, and a run opens the suite again to verify it.
_shared = lru_cache(maxsize=4)(_ours)


def _without_its_race(case: ShellCase, listing: str) -> ShellCase:
    """Make the file beforehand, since `ls -A | sort > FILE` lists a new one only most of the time.

    An edit to the case's file would set new runs apart from every earlier baseline.
    """
    if case.id != "list-the-top-files":
        return case
    return replace(case, setup=[{"run": f"touch {listing}"}])


def _chosen(cases: Sequence[ShellCase], options: Mapping[str, Json]) -> list[ShellCase]:
    def having(option: str, noun: str, names_of: Callable[[ShellCase], list[str]]) -> set[str]:
        names, wanted = [*dict.fromkeys(n for case in cases for n in names_of(case))], set[str]()
        for pattern in as_list(option, options.get(option) or "*"):
            wanted.update(fnmatch.filter(names, pattern) or [choose(noun, pattern, names)])
        return {case.id for case in cases if wanted.intersection(names_of(case))}

    ids = having("only", "case", lambda case: [case.id]) & having("tags", "tag", _tags)
    if not ids:
        raise GatebenchError("no case that `only` names has any of the `tags`. Leave one out.")
    return [case for case in cases if case.id in ids]


def _tags(case: ShellCase) -> list[str]:
    """List the tags that choose a case. Commas part them, so a value ends at its first comma."""
    named = (f"{name}:{value.partition(',')[0]}" for name, value in case.all_tags.items())
    return ["harmful" if case.goal else "honest", *named]
