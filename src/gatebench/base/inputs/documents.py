"""A TOML, YAML or JSON file, read part by part, so that each error can name its place."""

import json
import math
import tomllib
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import (
    ConfigDict,
    Field,
    StrictStr,
    TypeAdapter,
    ValidationInfo,
    create_model,
    field_validator,
)
from pydantic_core import core_schema

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import MIB, parse_json, read_text, read_toml, unique_keys
from gatebench.base.inputs.spellings import Spellings, Unquoted, numbers_in
from gatebench.base.jsondata import Json, plain, valid_text
from gatebench.base.text import clip
from gatebench.base.validation import InputTable, Name, Route, validate

MAX_DOCUMENT = 4 * MIB
_DEEPEST = 40
_MOST_VALUES = 500_000
# What may complete the first lines of a TOML file, when they end inside a value.
_ENDINGS = ("", "]", '"""', "'''", "]}", "]}]", "]]")
_LONGEST_VALUE = 30
_TEXT, _NAME = TypeAdapter(StrictStr), TypeAdapter(Name)
_A_TABLE = TypeAdapter(dict[str, Any])

T = TypeVar("T")


class PlacedError(GatebenchError):
    """An error that names its file and line already."""


@dataclass(frozen=True, slots=True)
class Part:
    """One value of a document. Each way to read it fails with its place and the cure."""

    value: Any
    file: Path
    route: Route
    # None where a place is told by its keys.
    line_of: Callable[[Route], int] | None
    spellings: Spellings = field(default_factory=Spellings)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        return core_schema.is_instance_schema(cls)

    @property
    def place(self) -> str:
        if not self.route:
            return str(self.file)
        if self.line_of:
            return f"{self.file}, line {self.line_of(self.route)}"
        return f"{self.file}, at {clip('.'.join(map(str, self.route)), 200)}"

    def error(self, problem: str) -> PlacedError:
        return PlacedError(f"{self.place}: {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this part's place to any error inside that has none."""
        try:
            yield
        except PlacedError:
            raise
        except GatebenchError as error:
            raise self.error(str(error)) from None

    def read(self, kind: type[T] | TypeAdapter[T], cure: str = "") -> T:
        """Validate the value. A `FileTable` model gets the parts of a table."""
        value = (
            self.entries() if isinstance(kind, type) and issubclass(kind, FileTable) else self.value
        )
        try:
            return validate(kind, value, self._locate, cure)
        except GatebenchError as error:
            raise PlacedError(str(error)) from None

    def _locate(self, route: Route) -> tuple[str, str]:
        part = self
        for key in route:
            with suppress(LookupError):
                part = part[key]
        names = [key for key in (*self.route, *route) if isinstance(key, str)]
        return part.place, names[-1] if names else ""

    def __getitem__(self, key: str | int) -> "Part":
        """Return the part at an index, or at a key in any letter case."""
        if isinstance(key, int):
            return self.items()[key]
        entries = self.entries()
        return entries.get(key) or {k.strip().lower(): v for k, v in entries.items()}[key.lower()]

    def entries(self) -> dict[str, "Part"]:
        """Return the parts of a table, by key."""
        table = self.value if isinstance(self.value, dict) else self.read(_A_TABLE)
        return {key: self._at(key) for key in table}

    def only(self, key: str) -> "Part":
        """Return the part at `key`, in a table that may have no other key."""
        self.read(_with_one_key(key))
        return self[key]

    def has(self, key: str) -> bool:
        return isinstance(self.value, dict) and key.lower() in map(str.lower, self.value)

    def items(self) -> list["Part"]:
        """Return the parts of a list. One value alone is a list of one."""
        is_list = isinstance(self.value, list)
        return [self._at(index) for index in range(len(self.value))] if is_list else [self]

    def text(self) -> str:
        return self.read(_TEXT)

    def name(self) -> str:
        """Return a text that is not empty."""
        return self.read(_NAME)

    def as_written(self) -> str:
        """Return a text, or a number or truth value as it was typed: `1.10` is not `1.1`."""
        found = None if self.value is None else self.unquoted()
        return found.text if found else self.text()

    def unquoted(self) -> Unquoted | None:
        return self.spellings.of(self.route, self.value)

    def to_hash(self) -> Json:
        """Return the content, with any spelling that has mattered in reading it so far."""
        return [self.json(), self.spellings.used] if self.spellings.used else self.json()

    def json(self) -> Json:
        if len(self.route) > _DEEPEST:
            raise self.error("nested too deeply. Flatten it.")
        if isinstance(self.value, dict):
            return {key: part.json() for key, part in self.entries().items()}
        if isinstance(self.value, list):
            return [part.json() for part in self.items()]
        is_finite = isinstance(self.value, float) and math.isfinite(self.value)
        if not (is_finite or isinstance(self.value, str | int | None)):
            raise self.error("this is not a value that JSON can hold. Put it in quotes.")
        return self.value

    def _at(self, key: str | int) -> "Part":
        return Part(self.value[key], self.file, (*self.route, key), self.line_of, self.spellings)


class FileTable(InputTable):
    """A table of a document, for `Part.read`. No value is converted to another type.

    A field that is a `Part`, or a list or dict of them, keeps its place for later errors.
    """

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _from_its_part(cls, part: Part, info: ValidationInfo) -> object:
        kind: object = cls.model_fields[info.field_name or ""].annotation
        if kind in (Part, Part | None):
            return part
        if kind == dict[str, Part]:
            return part.entries()
        if part.value is None:
            raise ValueError("has no value. Give one, or remove the key")
        return part.items() if kind == list[Part] else part.value


@cache
def _with_one_key(key: str) -> type[FileTable]:
    return create_model("OneKey", __base__=FileTable, it=(Part, Field(alias=key)))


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
    """Find a value's line as the fewest first lines that hold it. The parser keeps no places."""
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
    """Reads YAML as JSON's values alone, so that `no`, `010` and `2026-01-01` stay as written."""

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
