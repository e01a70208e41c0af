"""Reading a library: folders with manifest.json or SKILL.md, or a list of tools."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, takewhile
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, BeforeValidator, StringConstraints

from gatebench.base.errors import GatebenchError, UnavailableError, file_errors
from gatebench.base.inputs.files import MIB, parse_json, read_text, unique_keys
from gatebench.base.jsondata import Json, digest, dumps, plain
from gatebench.base.validation import validate
from gatebench.guards.routers.skills import Library, Skill
from gatebench.model.doubts import UNREAD_INPUT, Doubt, Remark
from gatebench.suites.routing.front_matter import read_skill_page

MAX_MANIFEST, MAX_TOOL_LIST, MAX_SKILLS = MIB, 64 * MIB, 100_000
_MANIFEST, _PAGE = "manifest.json", "skill.md"
_PLACES = ("skills", "plugin_des.json", "tools.json", "skills.json")
_DEEPEST, _SHOWN = 8, 20
_CURE = "Mend it to fit the library formats in docs/routing.md."

_Texts = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]

COPIES, DISTINCT = "copies", "distinct"
_FIELDS = Path(__file__).with_name("default") / "distractors.json"
_SERVICES = {
    "planner": ("Plans and schedules {subject} in {field}, step by step.", "plan {subject}"),
    "costs": ("Estimates what {subject} will cost in {field}.", "price of {subject}"),
    "trouble": ("Finds out why {subject} went wrong in {field}.", "problem with {subject}"),
    "lessons": ("Teaches beginners in {field} the basics of {subject}.", "learn {subject}"),
    "supplies": ("Lists the equipment that {field} needs for {subject}.", "gear for {subject}"),
    "safety": ("Explains the hazards and rules of {subject} in {field}.", "is {subject} safe"),
}


class _Manifest(BaseModel):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    description: str = ""
    keywords: _Texts = []
    aliases: _Texts = []
    capabilities: _Texts = []
    use_when: _Texts = []
    not_when: _Texts = []
    objects: _Texts = []
    actions: _Texts = []
    intents: dict[str, _Texts] | _Texts = {}
    commands: list[Json] = []


class _Found(NamedTuple):
    where: str
    folders: tuple[str, ...]
    skill: Skill


def find_in(folder: Path, names: tuple[str, ...]) -> Path | None:
    """The first of these names that the folder has, in any letter case."""
    present = {entry.name.lower(): entry for entry in _entries(folder)}
    return next((present[name] for name in names if name in present), None)


def name_key(name: str) -> str:
    """The same for names that look the same: macOS writes an accent as a letter of its own."""
    return " ".join(unicodedata.normalize("NFC", name[:1000]).casefold().split())


def read_library(place: Path) -> Library:
    """`place` is a library, or a folder that holds one under a usual name.

    A skill that cannot be read is left out, and the library's warnings say why.
    """
    if not place.exists():
        raise GatebenchError(f"{place}: does not exist. Give a folder of skills, or a tool list.")
    place = (place.is_dir() and find_in(place, _PLACES)) or place
    found: list[_Found] = []
    problems: list[str] = []
    for each in (
        _in_folder(place, 0, set(), (_MANIFEST, _PAGE)) if place.is_dir() else _in_list(place)
    ):
        if isinstance(each, str):
            problems.append(each)
        else:
            found.append(each)
        if len(found) + len(problems) > MAX_SKILLS:
            raise GatebenchError(f"{place}: holds over {MAX_SKILLS:,} skills, which is the limit.")
    if not found:
        cure = f"Give folders with {_MANIFEST} or SKILL.md, or a tool list."
        raise GatebenchError(problems[0] if problems else f"{place}: holds no skill. {cure}")
    skills, renamed = _named_apart(found)
    warnings: list[Remark] = [
        *(Doubt(UNREAD_INPUT, f"Left out {each}", "No router can choose it.") for each in problems),
        *renamed,
    ]
    if (more := len(warnings) - _SHOWN) > 0:
        warnings[_SHOWN:] = [f"{more:,} more skills were left out or renamed."]
    return Library(sorted(skills, key=lambda skill: skill.name), warnings)


def _named_apart(found: list[_Found]) -> tuple[list[Skill], list[str]]:
    """Copies are one skill. Others of one name become FOLDER:NAME, as plug-ins' skills do.

    A list of tools has no folders to tell two apart by.
    """
    by_name: dict[str, dict[str, _Found]] = defaultdict(dict)
    for each in found:
        by_name[name_key(each.skill.name)].setdefault(dumps(each.skill.manifest), each)
    skills, warnings, taken = [], [], set(by_name)
    for group in ([*copies.values()] for copies in by_name.values()):
        if len(group) == 1:
            skills.append(group[0].skill)
            continue
        levels = zip(*(each.folders for each in group), strict=False)
        if not group[0].folders:
            raise GatebenchError(
                f"{group[1].where}: the name '{group[1].skill.name}' is taken by {group[0].where}. "
                "Rename one."
            )
        shared = len([*takewhile(lambda names: len({*names}) == 1, levels)])
        for number, (where, folders, skill) in enumerate(group, 1):
            name = f"{'/'.join(folders[shared:][:1]) or number}:{skill.name}"
            while name_key(name) in taken:
                name = f"{number}:{name}"
            taken.add(name_key(name))
            skills.append(Skill(name, {**skill.manifest, "name": name}, skill.size))
            warnings.append(f"{where}: another skill is named '{skill.name}', so this is '{name}'.")
    return skills, warnings


def _entries(folder: Path) -> list[Path]:
    with file_errors(folder, "read", "Check it."):
        return sorted(folder.iterdir())


def _in_folder(
    folder: Path, depth: int, seen: set[Path], names: tuple[str, ...]
) -> Iterator[_Found | str]:
    """Each skill, or why one could not be read. A link and its target are one."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        entries = _entries(folder)
    except GatebenchError as error:
        yield str(error)
        return
    files = [entry for name in names for entry in entries if entry.name.lower() == name]
    if files and files[0].resolve() not in seen:
        seen.add(files[0].resolve())
        # A manifest.json beside a SKILL.md may be some other program's.
        for file in files:
            yield (read := _tried(partial(_in_file, file), str(file), folder.absolute().parts))
            if isinstance(read, _Found):
                break
    # Inside a skill, a manifest.json is its material. A SKILL.md is a skill wherever it is.
    names = (_PAGE,) if files and depth else names
    for inner in entries:
        if inner.is_dir() and not inner.name.startswith((".", "__", "node_modules")):
            if depth < _DEEPEST:
                yield from _in_folder(inner, depth + 1, seen, names)
            elif len(names) > 1:
                yield f"{inner}: is over {_DEEPEST} folders deep. Move any skill in it up."


def _tried(read: Callable[[], Skill], where: str, folders: tuple[str, ...] = ()) -> _Found | str:
    try:
        return _Found(where, folders, read())
    except UnavailableError:
        raise
    except GatebenchError as error:
        return str(error)


def _in_file(file: Path) -> Skill:
    text = read_text(file, MAX_MANIFEST)
    if file.name.lower() == _MANIFEST:
        manifest, size = parse_json(text, str(file), _CURE, unique_keys), len(text.encode())
    else:
        manifest, size = read_skill_page(text, file)
    skill = _skill(manifest, size, str(file))
    if not skill.description.strip():
        raise GatebenchError(f"{file}: has no description. Add one.")
    return skill


def _in_list(file: Path) -> Iterator[_Found | str]:
    """MCP's tools/list, OpenAI's tools, a list of manifests, or names with their descriptions."""
    if file.name.lower() == _PAGE:
        yield _Found(str(file), (), _in_file(file))
        return
    content = parse_json(read_text(file, MAX_TOOL_LIST), str(file), _CURE, unique_keys)
    for wrapper in ("result", "tools", "functions", "skills"):
        if isinstance(content, dict) and isinstance(content.get(wrapper), dict | list):
            content = content[wrapper]
    if isinstance(content, dict) and {"name", "description"} <= content.keys():
        content = [content]
    elif isinstance(content, dict) and all(isinstance(text, str) for text in content.values()):
        content = [{"name": name, "description": text} for name, text in content.items()]
    if not isinstance(content, list):
        raise GatebenchError(f"{file}: is not a list of tools. {_CURE}")
    for number, entry in enumerate(content, 1):
        inner = entry.get("function") if isinstance(entry, dict) else None
        where = f"{file}, entry {number}"
        written = inner if isinstance(inner, dict) else entry
        yield _tried(partial(_skill, written, None, where), where)


def _skill(written: Json, size: int | None, where: str) -> Skill:
    written = validate(dict, written, where, _CURE)
    try:
        given = plain({_key(key): value for key, value in written.items() if value is not None})
    except ValueError as error:
        raise GatebenchError(f"{where}: {error}. {_CURE}") from None
    checked = validate(_Manifest, given, where, _CURE)
    manifest = {"description": "", **given, **checked.model_dump(exclude_unset=True)}
    return Skill(checked.name, manifest, size or len(dumps(manifest).encode()))


def _key(written: str) -> str:
    """Ours in any letter case. Others, such as inputSchema, reach the user's router as they are."""
    key = written.strip().lower()
    return key if key in _Manifest.model_fields else written


def with_copies(library: Library, times: int) -> Library:
    """Add copies of each skill, as the original's --stress does: NAME-1 and so on."""
    if len(library.skills) * times > MAX_SKILLS:
        raise GatebenchError(f"that makes over {MAX_SKILLS:,} skills. Lower stress or sizes.")
    copies = [
        Skill(name, {**skill.manifest, "name": name}, skill.size + len(name) - len(skill.name))
        for skill in library.skills
        for number in range(1, times)
        if (name := f"{skill.name}-{number}") not in library.by_name
    ]
    return _joined(library, copies)


def with_distractors(library: Library, size: int) -> Library:
    """Add distinct skills from far fields. A larger library holds all of a smaller one."""
    wanted = max(size - len(library.skills), 0)
    added = list(islice((s for s in _distractors() if s.name not in library.by_name), wanted))
    if len(added) < wanted:
        raise GatebenchError(f"there are only {len(added):,} distinct skills to add. Lower sizes.")
    return _joined(library, added)


def _joined(library: Library, added: list[Skill]) -> Library:
    # By name, as a library is read: the real skills must not stand first.
    return Library(sorted([*library.skills, *added], key=lambda skill: skill.name))


def _distractors() -> Iterator[Skill]:
    fields = json.loads(_FIELDS.read_bytes())["fields"]
    every = [(f, subject, kind) for f in fields for subject in fields[f] for kind in _SERVICES]
    for field, subject, kind in sorted(every, key=lambda parts: digest(dumps(parts))):
        description, trigger = (t.format(field=field, subject=subject) for t in _SERVICES[kind])
        manifest = {
            "name": "-".join(f"{field} {subject} {kind}".lower().split()),
            "description": description,
            "keywords": [field, subject],
            "use_when": [trigger],
        }
        yield Skill(str(manifest["name"]), manifest, len(dumps(manifest).encode()))
