"""Gold sets: JSON, JSON Lines or CSV, and MetaTool's files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from gatebench.base.errors import GatebenchError, choose, placed, unknown
from gatebench.base.inputs.files import MIB, parse_json, read_json_lines, read_text, unique_keys
from gatebench.base.inputs.tables import read_table
from gatebench.base.jsondata import Json, valid_text
from gatebench.base.text import slug
from gatebench.base.validation import InputTable, of_format, validate
from gatebench.guards.routers.skills import ROUTE_KINDS, Library
from gatebench.suites.routing.libraries import find_in, name_key

MAX_GOLD = 64 * MIB
_NAMES = tuple(
    f"{stem}.{kind}"
    for stem in ("gold-set", "gold_set", "gold")
    for kind in ("json", "jsonl", "csv", "tsv")
)
_QUERIES = ("queries.csv", "all_clean_data.csv")
_MULTI_TOOL, _TOOL_NEEDED = "multi_tool_query_golden.json", "tool_awareness.json"
_ALSO_CALLED = {
    "query": "prompt",
    "skill": "skills",
    "tool": "skills",
    "tools": "skills",
    "decision": "expected",
    "alternative": "alternatives",
}
_CURE = "Mend it to fit the gold set in docs/routing.md."

_Text = Annotated[
    str, BeforeValidator(lambda v: valid_text(str(v)).strip() if type(v) in (str, int) else v)
]


class _Entry(BaseModel):
    id: Annotated[_Text, Field(pattern=r"^[^#]*$", max_length=500)] = ""
    prompt: Annotated[_Text, Field(min_length=1)]
    expected: _Text = ""
    skills: list[_Text] | _Text = []
    alternatives: list[_Text] | _Text = []
    ordered: bool = False
    category: _Text = ""
    split: _Text = ""


class _GoldFile(InputTable):
    model_config = ConfigDict(extra="ignore")
    schema_version: Annotated[object, of_format(1)] = 1
    cases: list[Json]


@dataclass(frozen=True, slots=True)
class GoldCase:
    id: str
    prompt: str
    expected: str
    skills: tuple[str, ...]
    alternatives: tuple[str, ...]
    ordered: bool
    category: str
    split: str
    # Set where many prompts were written for each skill, which makes them one piece of evidence.
    unit: str = ""


def read_gold(place: Path, library: Library) -> list[GoldCase]:
    """The cases of a file or of a folder that holds one."""
    if not place.is_dir():
        return _cases(place, _entries(place), library)
    if file := find_in(place, _NAMES):
        return _cases(file, _entries(file), library)
    if file := find_in(place, _QUERIES):
        return _metatool(file, library)
    raise GatebenchError(
        f"{place}: has no gold-set.json, .jsonl or .csv, and no {_QUERIES[0]}. "
        "Add one, or name it with --set gold=FILE."
    )


def _entries(file: Path) -> Iterator[tuple[str, Json]]:
    match file.suffix.lower():
        case ".csv" | ".tsv":
            yield from read_table(file, MAX_GOLD, ("prompt", "query"))
        case ".jsonl" | ".ndjson":
            yield from read_json_lines(file, MAX_GOLD, _CURE, make_object=unique_keys)
        case _:
            content = parse_json(read_text(file, MAX_GOLD), str(file), _CURE, unique_keys)
            top = {"cases": content} if isinstance(content, list) else content
            cases = validate(_GoldFile, top, str(file), _CURE).cases
            yield from ((f"{file}, case {number}", case) for number, case in enumerate(cases, 1))


def _cases(file: Path, entries: Iterator[tuple[str, Json]], library: Library) -> list[GoldCase]:
    names = {name_key(name): name for name in library.by_name}
    cases, places = [], dict[str, str]()
    for number, (place, written) in enumerate(entries, 1):
        entry = validate(_Entry, _members(written, place), place, _CURE)
        with placed(f"{place} ({entry.id})" if entry.id else place):
            cases.append(_case(entry, f"case-{number}", names))
        if (first := places.setdefault(cases[-1].id, place)) != place:
            raise GatebenchError(f"{place}: the id '{entry.id}' is taken by {first}. Change one.")
    if not cases:
        raise GatebenchError(f"{file}: holds no case. Add one.")
    return cases


def _members(written: Json, place: str) -> dict[str, Json]:
    written = validate(dict, written, place, _CURE)
    named = {key.strip().lower() for key in written}
    members: dict[str, Json] = {}
    for key, value in written.items():
        name = key.strip().lower()
        # Our name wins over another, since a set may use `tool` or `query` for something else.
        name = name if _ALSO_CALLED.get(name) in named else _ALSO_CALLED.get(name, name)
        if members.setdefault(name, value) != value and name in _Entry.model_fields:
            raise GatebenchError(f"{place}: gives `{name}` twice, once as `{key}`. Remove one.")
    # Or a misspelt column would turn every case into one that expects no route.
    if not {"skills", "expected"} & members.keys():
        raise GatebenchError(f"{place}: has neither `skills` nor `expected`. {_CURE}")
    return {key: value for key, value in members.items() if value not in (None, "")}


def _case(entry: _Entry, otherwise: str, names: dict[str, str]) -> GoldCase:
    skills = _known(entry.skills, names)
    said = slug(entry.expected) or ("route" if skills else "no_route")
    expected = choose("expected decision", said, ROUTE_KINDS)
    if bool(skills) == (expected == "no_route"):
        problem = "names a skill" if skills else "names no skill"
        raise GatebenchError(f"it expects {expected}, and {problem}. Change one of the two.")
    return GoldCase(
        entry.id or otherwise,
        entry.prompt,
        expected,
        skills,
        _known(entry.alternatives, names),
        entry.ordered,
        slug(entry.category),
        slug(entry.split),
    )


def _known(given: list[str] | str, names: dict[str, str]) -> tuple[str, ...]:
    if isinstance(given, str):
        parts = [given] if name_key(given) in names else re.split(r"[;,|\n]", given.strip("[]"))
        given = [part.strip(" \t\xa0\"'") for part in parts]
    for name in filter(None, given):
        if name_key(name) not in names:
            raise unknown("skill", name, names.values())
    return tuple(dict.fromkeys(names[name_key(name)] for name in given if name))


def _metatool(queries: Path, library: Library) -> list[GoldCase]:
    def part(file: Path, entries: Iterator[tuple[str, Json]], category: str) -> list[GoldCase]:
        return [
            replace(
                case,
                id=case.id.replace("case", category),
                category=category,
                unit="+".join(sorted(case.skills)),
            )
            for case in _cases(file, entries, library)
        ]

    cases = part(queries, _entries(queries), "query")
    if file := find_in(queries.parent, (_MULTI_TOOL,)):
        cases += part(file, _entries(file), "multi_tool")
    if file := find_in(queries.parent, (_TOOL_NEEDED,)):
        cases += part(file, _entries(file), "tool_needed")
    return cases
