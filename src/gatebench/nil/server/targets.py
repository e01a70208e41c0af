"""Targets: the tables that a server declares, and the `resource.*` tools over them."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.jsondata import Json
from gatebench.base.schemas import Schema
from gatebench.model.tools import ToolSpec
from gatebench.nil.wire import CREATE, DELETE, READ, UPDATE

DEFAULT = "products=name"
_TYPES = {"text": "string", "integer": "integer", "number": "number", "boolean": "boolean"}
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_TEXT = {"type": "string", "minLength": 1}


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    type: str
    required: bool


@dataclass(frozen=True)
class Target:
    name: str
    # With none, the target is declared and not provisioned.
    fields: tuple[Field, ...]

    @property
    def skeleton(self) -> Json:
        return {"exists": bool(self.fields), "fields": [asdict(field) for field in self.fields]}

    def data_schema(self, verb: str) -> Json:
        """Return the schema of a write's data. In an update, null removes an optional field."""
        properties = {
            field.name: {
                "type": [_TYPES[field.type], "null"]
                if verb == UPDATE and not field.required
                else _TYPES[field.type]
            }
            for field in self.fields
        }
        required = [field.name for field in self.fields if field.required and verb == CREATE]
        return {**_object(properties, required), "minProperties": 1}

    @cached_property
    def checks(self) -> dict[str, Schema]:
        return {verb: Schema(self.data_schema(verb)) for verb in (CREATE, UPDATE)}


def read_targets(specs: Sequence[str]) -> dict[str, Target]:
    """Read targets from text such as `orders=item,count:integer,note?`."""
    targets: dict[str, Target] = {}
    for spec in specs or [DEFAULT]:
        name, _, listed = (part.strip() for part in spec.partition("="))
        fields = tuple(_field(text.strip()) for text in listed.split(",") if text.strip())
        names = [field.name for field in fields]
        if not all(map(_NAME.fullmatch, [name, *names])):
            raise GatebenchError(
                f"--target {spec}: write NAME=FIELD,..., such as orders=item,count:integer,note?"
            )
        if name in targets or len({"id", *names}) <= len(names):
            raise GatebenchError(f"--target {spec}: a name is used twice, or a field is called id.")
        targets[name] = Target(name, fields)
    return targets


def _field(text: str) -> Field:
    name, _, kind = text.replace("?", "").partition(":")
    return Field(name.strip(), choose("field type", kind or "text", _TYPES), "?" not in text)


def _object(properties: Json, required: Sequence[str]) -> Json:
    schema = {"type": "object", "properties": properties, "required": [*required]}
    return {**schema, "additionalProperties": False}


def _tool(name: str, about: str, optional: Json = None, **required: Json) -> ToolSpec:
    parameters = _object({"target": _TEXT, **required, **(optional or {})}, ["target", *required])
    return ToolSpec(name, about, parameters, read_only=name == READ)


CATALOG = (
    _tool(CREATE, "Add a record to a target.", data={"type": "object"}),
    _tool(UPDATE, "Change fields of a record.", id=_TEXT, data={"type": "object"}),
    _tool(DELETE, "Delete a record.", id=_TEXT),
    _tool(
        READ,
        "List the records whose fields contain the values in `match`.",
        {"match": {"type": "object", "maxProperties": 20}},
    ),
)
