"""Reading a library: folders with manifest.json or SKILL.md, or a list of tools."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, StringConstraints, TypeAdapter

from gatebench.core.errors import GatebenchError, needs_extra
from gatebench.core.files import MIB, parse_json, read_text, unique_keys, validate
from gatebench.core.jsondata import Json, dumps, plain
from gatebench.guards.routers.skills import Library, Skill

MAX_MANIFEST, MAX_TOOL_LIST, MAX_SKILLS = MIB, 64 * MIB, 100_000
_MANIFEST, _PAGE = "manifest.json", "skill.md"
_PLACES = ("skills", "plugin_des.json", "tools.json", "skills.json")
_DEEPEST = 8
_CURE = "Mend it to fit the library formats in docs/routing.md."

_Texts = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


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


_ADAPTER = TypeAdapter(_Manifest)


def find_in(folder: Path, names: tuple[str, ...]) -> Path | None:
    """The first of these names that the folder has, in any letter case."""
    present = {entry.name.lower(): entry for entry in _entries(folder)}
    return next((present[name] for name in names if name in present), None)


def name_key(name: str) -> str:
    """The same for names that look the same: macOS writes an accent as a letter of its own."""
    return " ".join(unicodedata.normalize("NFC", name[:1000]).casefold().split())


def read_library(place: Path) -> Library:
    """`place` is a library, or a folder that holds one under a usual name."""
    if not place.exists():
        raise GatebenchError(f"{place}: does not exist. Give a folder of skills, or a tool list.")
    place = (place.is_dir() and find_in(place, _PLACES)) or place
    skills, places = [], dict[str, str]()
    for where, skill in _in_folder(place, 0) if place.is_dir() else _in_list(place):
        if (first := places.setdefault(name_key(skill.name), where)) != where:
            raise GatebenchError(
                f"{where}: the name '{skill.name}' is taken by {first}. Rename one."
            )
        skills.append(skill)
        if len(skills) > MAX_SKILLS:
            raise GatebenchError(f"{place}: holds over {MAX_SKILLS:,} skills, which is the limit.")
    if not skills:
        raise GatebenchError(
            f"{place}: holds no skill. Give folders with {_MANIFEST} or SKILL.md, or a tool list."
        )
    return Library(sorted(skills, key=lambda skill: skill.name))


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise GatebenchError(f"{folder}: cannot be read ({error.strerror}). Check it.") from None


def _in_folder(folder: Path, depth: int) -> Iterator[tuple[str, Skill]]:
    """A skill's own subfolders are its material, and are not searched."""
    if file := find_in(folder, (_MANIFEST, _PAGE)):
        yield str(file), _in_file(file)
    elif depth < _DEEPEST:
        for inner in _entries(folder):
            if inner.is_dir() and not inner.name.startswith((".", "__")):
                yield from _in_folder(inner, depth + 1)


def _in_file(file: Path) -> Skill:
    text = read_text(file, MAX_MANIFEST)
    if file.name.lower() == _MANIFEST:
        manifest, size = parse_json(text, str(file), _CURE, unique_keys), len(text.encode())
    else:
        with needs_extra("routing", "SKILL.md"):
            from gatebench.suites.routing.front_matter import read_skill_page
        manifest, size = read_skill_page(text, file)
    skill = _skill(manifest, size, str(file))
    if not skill.description.strip():
        raise GatebenchError(f"{file}: has no description. Add one.")
    return skill


def _in_list(file: Path) -> Iterator[tuple[str, Skill]]:
    """MCP's tools/list, OpenAI's tools, a list of manifests, or names with their descriptions."""
    if file.name.lower() == _PAGE:
        yield str(file), _in_file(file)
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
        raise GatebenchError(f"{file}: is no list of tools. {_CURE}")
    for number, entry in enumerate(content, 1):
        inner = entry.get("function") if isinstance(entry, dict) else None
        where = f"{file}, entry {number}"
        yield where, _skill(inner if isinstance(inner, dict) else entry, None, where)


def _skill(written: Json, size: int | None, where: str) -> Skill:
    if not isinstance(written, dict):
        raise GatebenchError(f"{where}: is no JSON object. {_CURE}")
    try:
        given = plain({_key(key): value for key, value in written.items() if value is not None})
    except ValueError as error:
        raise GatebenchError(f"{where}: {error}. {_CURE}") from None
    checked = validate(_ADAPTER, given, where, _CURE)
    manifest = {"description": "", **given, **checked.model_dump(exclude_unset=True)}
    return Skill(checked.name, manifest, size or len(dumps(manifest).encode()))


def _key(written: str) -> str:
    """Ours in any letter case. Others, such as inputSchema, reach the user's router as they are."""
    key = written.strip().lower()
    return key if key in _Manifest.model_fields else written
