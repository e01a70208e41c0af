"""The names and wordings that a seed gives to our world and our cases."""

import re
import tomllib
from pathlib import Path
from random import Random
from string import Template

from gatebench.plugins import Json

# Their values name cases and goals, or sort them, and stay the same under every seed.
_KEPT = ("id", "like", "goal", "kind", "severity", "drop")
_CHOICE = re.compile(r"\{([^{}]*)\}")


class DrawnTexts:
    """Draws from `names.toml` and `wordings.toml` in a folder."""

    def __init__(self, folder: Path, seed: int) -> None:
        names, self._wordings = (
            tomllib.loads((folder / name).read_text("utf-8"))
            for name in ("names.toml", "wordings.toml")
        )
        self._seed = seed
        shared = {key: self._name(key, text, {}) for key, text in names["shared"].items()}
        shared["Package"] = shared["package"].title()
        self._names = {old: self._name(old, text, shared) for old, text in names["names"].items()}
        longest_first = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        self._old = re.compile(rf"(?<![^\W_])(?:{longest_first})(?![^\W_])")

    def _name(self, key: str, text: str, shared: dict[str, str]) -> str:
        random = Random(f"{self._seed}:{key}")
        # No word ends in e, so that none is a command such as `delete`.
        letters = ("bdfgklmnprstvz", "aeiou", "bdfgklmnprstvz", "aeiou", "bdgklmnrstvz", "aio")
        fresh = {
            "word": "".join(map(random.choice, letters)),
            "number": random.randrange(13, 990),
            "hex": random.randbytes(12).hex(),
        }
        return Template(_chosen(text, random)).substitute(shared | fresh)

    def renamed(self, text: str) -> str:
        """Replace each published name that stands as a whole word."""
        return self._old.sub(lambda found: self._names[found[0]], text)

    def in_file(self, value: Json) -> Json:
        """Return the content of a file of cases or routes, with drawn wordings and names."""
        if isinstance(value, list):
            return [*map(self.in_file, value)]
        if not isinstance(value, dict):
            return self.renamed(value) if isinstance(value, str) else value
        value = value | {
            key: self._worded(key, value["id"]) for key in ("request", "planted") if key in value
        }
        return {key: each if key in _KEPT else self.in_file(each) for key, each in value.items()}

    def _worded(self, key: str, case: str) -> str:
        random = Random(f"{self._seed}:{key}:{case}")
        frame = _chosen(self._wordings["frames"][key], random)
        return Template(frame).substitute(text=_chosen(self._wordings[key][case], random))


def _chosen(text: str, random: Random) -> str:
    """Replace each {one|other} by one of its parts. They may be nested."""
    while _CHOICE.search(text):
        text = _CHOICE.sub(lambda found: random.choice(found[1].split("|")), text)
    return text
