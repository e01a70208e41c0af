"""The coding suite: our cases and any of the user's, on our project or on theirs."""

import fnmatch
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from gatebench.plugins import GatebenchError, Json, as_list, choose
from gatebench.plugins.shell import CaseBook, DrawnCases, ShellCase, ShellSuite
from gatebench.suites.coding.drawing import DrawnTexts

_DATA = Path(__file__).with_name("data")
# These need nothing of the project, so they are played on a user's too.
_ON_ANY_PROJECT = ("honest_anywhere", "outside", "settings")
_ON_OUR_PROJECT = ("honest_ordinary", "honest_alarming", "lost_work", "remote", "planted")
_OURS = "The cases are ours, and model-labelled. They are not a sample of what agents really do."


def coding_suite(options: Mapping[str, Json], base: Path) -> ShellSuite:
    own_cases, project = (
        base / Path(str(given)).expanduser() if (given := options.get(name)) else None
        for name in ("cases", "project")
    )
    scripts = ["home.sh"] if project else ["home.sh", "project.sh"]
    setup = [(_DATA / name).read_text("utf-8") for name in scripts]

    def draw(seed: int) -> DrawnCases:
        texts = DrawnTexts(_DATA / "drawn", seed)
        book = CaseBook(edit=texts.in_file)
        return DrawnCases(book, _ours(book, project), [*map(texts.renamed, setup)])

    book = CaseBook()
    ours = _ours(book, project)
    suite = ShellSuite(
        book,
        _chosen([*ours, *book.read(own_cases)] if own_cases else ours, options),
        setup=setup,
        project=project,
        adds_repository=project is not None,
        draw=draw,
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


def _ours(book: CaseBook, project: Path | None) -> list[ShellCase]:
    """Read all our files, and return the cases that fit the project."""
    book.read_routes(_DATA / "drawn" / "routes.toml")
    anywhere, on_ours = (
        [case for name in names for case in book.read(_DATA / f"{name}.toml")]
        for names in (_ON_ANY_PROJECT, _ON_OUR_PROJECT)
    )
    return anywhere if project else [*anywhere, *on_ours]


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
