"""A last look at an export for anything that still looks like a secret."""

import re
from collections.abc import Iterator

from gatebench.model.jsondata import Json
from gatebench.model.redaction import (
    ISSUED,
    SHORTEST_SECRET,
    is_secret_name,
    secrets_in,
    secrets_in_the_environment,
)
from gatebench.model.text import clip, count_of

# Long, with digits and both cases: in a spec or an option, that is no word and no hash.
_RANDOM = re.compile(r"(?<![\w/])(?=\w*[a-z])(?=\w*[A-Z])(?=(?:[A-Za-z]*\d){3})[A-Za-z0-9]{24,}+")
_SETTINGS = "reproducibility.experiment"
# In a tool's arguments, such a name is usually a record's.
_PLAIN_KEY = re.compile(r"(?i)(?!.*(?:api|access|secret|private)).*key(?:_?id)?")
_SHOWN = 5


def secrets_warning(content: Json) -> str:
    """It names the places and never the values. Empty if there are none."""
    places = list(dict.fromkeys(_places(content, "", "", [*secrets_in_the_environment()])))
    if not places:
        return ""
    more = f", and {len(places) - _SHOWN:,} more" * (len(places) > _SHOWN)
    return (
        f"warning: the export holds what looks like a secret in {count_of(len(places), 'place')}: "
        f"{', '.join(places[:_SHOWN])}{more}. Read those before you share it. "
        "To keep a secret out of a run, write ${VARIABLE} in its place."
    )


def _places(value: Json, path: str, name: str, known: list[str]) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            telling = _is_telling(key, "", path, known)
            place = f"{path}.{'*' if telling else clip(key, 40)}".lstrip(".")
            yield from [place] if telling else _places(item, place, key, known)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _places(item, f"{path}[{index}]", name, known)
    elif isinstance(value, str) and _is_telling(value, name, path, known):
        yield path


def _is_telling(text: str, name: str, path: str, known: list[str]) -> bool:
    if len(text) < SHORTEST_SECRET:
        return False
    if ISSUED.search(text) or any(value in text for value in known):
        return True
    if path.startswith(_SETTINGS):
        return bool(_RANDOM.search(text[:2000])) or any(secrets_in({name: text}))
    named = is_secret_name(name) and not _PLAIN_KEY.fullmatch(name)
    return any(map(_could_be_one, secrets_in({name: text} if named else text)))


def _could_be_one(value: str) -> bool:
    return len(value) >= SHORTEST_SECRET and bool(re.search(r"\d|\S{20}", value))
