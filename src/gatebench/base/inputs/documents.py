"""A TOML, YAML or JSON file, read part by part, so that each error can name its place."""

import json
import math
import tomllib
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.inputs.files import MIB, parse_json, read_text, read_toml, unique_keys
from gatebench.base.inputs.spellings import Route, Spellings, Unquoted, numbers_in
from gatebench.base.jsondata import Json, plain, valid_text
from gatebench.base.text import clip

MAX_DOCUMENT = 4 * MIB
_DEEPEST = 40
_MOST_VALUES = 500_000
# What may complete the first lines of a TOML file, when they end inside a value.
_ENDINGS = ("", "]", '"""', "'''", "]}", "]}]", "]]")
_LONGEST_VALUE = 30


class PlacedError(GatebenchError):
    """It names its file and line already."""


@dataclass(frozen=True, slots=True)
class Part:
    """One value of a document. Each way to read it fails with its place and the cure."""

    value: Any
    file: Path
    route: Route
    # None where a place is told by its keys.
    line_of: Callable[[Route], int] | None
    spellings: Spellings = field(default_factory=Spellings)

    def error(self, problem: str) -> PlacedError:
        if not self.route:
            return PlacedError(f"{self.file}: {problem}")
        keys = clip(".".join(map(str, self.route)), 200)
        place = f"line {self.line_of(self.route)}" if self.line_of else f"at {keys}"
        return PlacedError(f"{self.file}, {place}: {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except PlacedError:
            raise
        except GatebenchError as error:
            raise self.error(str(error)) from None

    def wanted(self, kind: str) -> PlacedError:
        name = next((key for key in reversed(self.route) if isinstance(key, str)), None)
        subject = "the file" if name is None else f"`{clip(name, 80)}`"
        return self.error(f"{subject} must be {kind}.")

    def entries(self) -> dict[str, "Part"]:
        """A table whose keys are the user's own."""
        if not isinstance(self.value, dict):
            raise self.wanted("a table of keys and values")
        return {key: self._at(key) for key in self.value}

    def table(self, *keys: str, needs: tuple[str, ...] = ()) -> dict[str, "Part"]:
        """A table of these keys, in any letter case."""
        found: dict[str, Part] = {}
        for written, part in self.entries().items():
            with part.blamed():
                key = choose("key", written, (*needs, *keys))
            if key in found:
                raise part.error(f"`{key}` is given twice. Remove one.")
            found[key] = part
        if missing := [key for key in needs if key not in found]:
            raise self.error(f"`{missing[0]}` is missing here. Add it.")
        return found

    def has(self, key: str) -> bool:
        return isinstance(self.value, dict) and key.lower() in map(str.lower, self.value)

    def items(self) -> list["Part"]:
        """A list. One value alone is a list of one."""
        is_list = isinstance(self.value, list)
        return [self._at(index) for index in range(len(self.value))] if is_list else [self]

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.wanted("text. Put it in quotes")
        return self.value

    def name(self) -> str:
        if not self.text().strip():
            raise self.wanted("some text, and it is empty")
        if "\0" in self.value:
            raise self.wanted("text with no null character")
        return self.text()

    def as_written(self) -> str:
        """Return a text, or a number or truth value as it was typed: `1.10` is not `1.1`."""
        found = None if self.value is None else self.unquoted()
        return found.text if found else self.text()

    def unquoted(self) -> Unquoted | None:
        return self.spellings.of(self.route, self.value)

    def to_hash(self) -> Json:
        """Return the content, with any spelling that has mattered in reading it so far."""
        return [self.json(), self.spellings.used] if self.spellings.used else self.json()

    def flag(self) -> bool:
        if not isinstance(self.value, bool):
            raise self.wanted("true or false, without quotes")
        return self.value

    def number(self, least: float, most: float) -> float:
        if type(self.value) not in (int, float) or not least <= self.value <= most:
            raise self.wanted(f"a number from {least:g} to {most:,.0f}")
        return float(self.value)

    def json(self) -> Json:
        if len(self.route) > _DEEPEST:
            raise self.error("nested too deeply. Flatten it.")
        if isinstance(self.value, dict):
            return {key: part.json() for key, part in self.entries().items()}
        if isinstance(self.value, list):
            return [part.json() for part in self.items()]
        is_finite = isinstance(self.value, float) and math.isfinite(self.value)
        if not (is_finite or isinstance(self.value, str | int | None)):
            raise self.wanted("a value that JSON has. Put it in quotes")
        return self.value

    def _at(self, key: str | int) -> "Part":
        return Part(self.value[key], self.file, (*self.route, key), self.line_of, self.spellings)


def require_format(part: Part | None, known: int) -> None:
    if part and str(part.json()) != str(known):
        raise part.error(f"this Gatebench reads format {known}. Write that, or upgrade.")


def is_document(name: str) -> bool:
    return name.lower().endswith((".toml", ".yaml", ".yml"))


def read_json_document(
    path: Path, cure: str, make_object: Callable[..., Json] | None = None
) -> Part:
    """Read a JSON file. Its parser keeps no lines, so errors name a place by its keys."""
    text = read_text(path, MAX_DOCUMENT)
    value = parse_json(text, str(path), cure, make_object)
    try:
        return Part(plain(value), path, (), None, Spellings(text))
    except ValueError as error:
        raise GatebenchError(f"{path}: not valid JSON ({error}). {cure}") from None


def read_document(path: Path) -> Part:
    if path.suffix.lower() == ".json":
        return read_json_document(path, "Mend it.", unique_keys)
    text = read_text(path, MAX_DOCUMENT)
    if path.suffix.lower() == ".toml":
        line_of = partial(_line_in_toml, text)
        return Part(read_toml(path, MAX_DOCUMENT), path, (), line_of, Spellings(text))
    reader = _YamlReader(path)
    return Part(reader.read(text), path, (), reader.lines.__getitem__, reader.spellings)


def _line_in_toml(text: str, route: Route) -> int:
    """The parser keeps no places, so this finds the fewest first lines that hold the value."""
    lines = text.split("\n")

    def is_within(count: int) -> bool:
        for fewer in range(count, max(count - _LONGEST_VALUE, 0), -1):
            for ending in _ENDINGS:
                with suppress(ValueError):
                    return _holds(tomllib.loads("\n".join([*lines[:fewer], ending])), route)
        return False

    return min(bisect_left(range(len(lines) + 1), True, key=is_within), len(lines))


def _holds(value: Any, route: Route) -> bool:
    try:
        for key in route:
            value = value[key]
    except (LookupError, TypeError):
        return False
    return True


def _meanings(node: Any, kind: str) -> tuple[Json, ...]:
    """List what an unquoted scalar may stand for, other than text. YAML's versions disagree."""
    from yaml.constructor import SafeConstructor

    if kind in ("bool", "int", "float", "null"):
        with suppress(ValueError, LookupError):
            return SafeConstructor().construct_object(node), *numbers_in(node.value)
    return numbers_in(node.value)


class _YamlReader:
    """It makes JSON's values alone, so that `no`, `010` and `2026-01-01` stay as written."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.lines: dict[Route, int] = {}
        self.spellings = Spellings()

    def read(self, text: str) -> Json:
        import yaml  # Late, since most runs read no YAML.

        try:
            root = yaml.compose(text, yaml.SafeLoader)
        except RecursionError:
            raise GatebenchError(f"{self._path}: nested too deeply. Flatten it.") from None
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            problem = " ".join(filter(None, [error.context, error.problem]))
            raise self._error(line, f"not valid YAML: {problem}. Mend that line.") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise self._error(line, "holds a control character. Remove it.") from None
        return {} if root is None else self._value(root, (), root)

    def _error(self, line: int, problem: str) -> PlacedError:
        return PlacedError(f"{self._path}, line {line}: {problem}")

    def _value(self, node: Any, route: Route, start: Any) -> Json:
        line = self.lines[route] = start.start_mark.line + 1
        if len(route) > _DEEPEST or len(self.lines) > _MOST_VALUES:
            raise self._error(line, "is nested too deeply, or its aliases repeat too much.")
        kind = node.tag.removeprefix("tag:yaml.org,2002:")
        if kind == "seq" and node.id == "sequence":
            return [self._value(item, (*route, n), item) for n, item in enumerate(node.value)]
        if kind == "map" and node.id == "mapping":
            return self._table(node, route)
        if node.id != "scalar" or kind.startswith(("!", "python")):
            raise self._error(line, f"the tag {clip(node.tag, 80)} is not read. Remove it.")
        if not node.style and (values := _meanings(node, kind)):
            self.spellings.by_route[route] = Unquoted(node.value, values)
        if kind in ("bool", "int", "float"):
            with suppress(ValueError):
                return json.loads(node.value.lower())
        return None if kind == "null" else valid_text(node.value)

    def _table(self, node: Any, route: Route) -> Json:
        table = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if key.id != "scalar":
                raise self._error(line, "a key must be text. Put quotes around text with { or [.")
            if key.tag.endswith(":merge"):
                raise self._error(line, "`<<` is not read. Write out its keys, or use `like`.")
            if (name := valid_text(key.value)) in table:
                raise self._error(line, f"`{clip(name, 80)}` is given twice. Remove one.")
            table[name] = self._value(value, (*route, name), key)
        return table
