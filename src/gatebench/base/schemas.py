"""Checking a value against a JSON Schema."""

import json
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import getitem
from typing import TYPE_CHECKING

from gatebench.base.jsondata import Json, dumps
from gatebench.base.text import clip

if TYPE_CHECKING:  # Most runs check no schema, so jsonschema is imported where it is used.
    from jsonschema.exceptions import ValidationError
    from jsonschema.protocols import Validator


@dataclass(frozen=True, slots=True)
class Misfit:
    # The names and indexes that lead to the part at fault, or to where it should be.
    path: tuple[str | int, ...]
    message: str

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.path))}: {self.message}".removeprefix(": ")


class Schema:
    def __init__(self, schema: Json) -> None:
        from referencing import Registry

        # An empty registry, or a `$ref` would be fetched from wherever it points.
        self._validator = _draft_of(schema)(schema, registry=Registry())

    @classmethod
    def checked(cls, schema: Json) -> "Schema":
        """For one that a user gave. ValueError if it is no schema of a tool's arguments."""
        from jsonschema.exceptions import SchemaError

        if not isinstance(schema, dict) or schema.get("type", "object") != "object":
            raise ValueError('a tool\'s schema must describe an object, as {"type": "object"} does')
        try:
            _draft_of(schema).check_schema(schema)
        except SchemaError as error:
            raise ValueError(f"no JSON Schema: {clip(error.message, 200)}") from None
        return cls(schema)

    def misfits(self, value: Json) -> list[Misfit]:
        errors = self._validator.iter_errors(value)
        return [Misfit(_place(error), clip(error.message, 200)) for error in errors]


def _draft_of(schema: Json) -> "type[Validator]":
    from jsonschema.validators import Draft202012Validator, validator_for

    return validator_for(schema, default=Draft202012Validator)


def schema_of(schema: Json) -> Schema:
    """The same object for equal schemas, so that it can key a cache."""
    return _compiled(dumps(schema))


@lru_cache(maxsize=512)
def _compiled(text: str) -> Schema:
    return Schema(json.loads(text))


def mended(schema: dict[str, Json]) -> dict[str, Json]:
    """A copy without the keywords that break the schema's draft, such as `"required": null`."""
    copy: dict[str, Json] = json.loads(_mended(dumps(schema)))
    return copy


@lru_cache(maxsize=1024)
def _mended(text: str) -> str:
    from jsonschema import Draft3Validator

    schema = json.loads(text)
    # Draft 3 gives `required` another meaning than all that read a tool's schema expect.
    if not isinstance(schema.get("$schema", ""), str) or _draft_of(schema) is Draft3Validator:
        del schema["$schema"]
    draft = _draft_of(schema)
    checker = draft(draft.META_SCHEMA)
    while schema and (error := next(checker.iter_errors(schema), None)):
        _remove(schema, _deepest(error) or [next(iter(schema))])
    return dumps(schema)


def _deepest(error: "ValidationError") -> list[str | int]:
    return max([[*error.absolute_path], *map(_deepest, error.context)], key=len)


def _remove(schema: Json, path: list[str | int]) -> None:
    while isinstance(path[-1], int):
        path.pop()
    holder = reduce(getitem, path[:-1], schema)
    # An argument whose own schema is none still exists, and may then be anything.
    if path[-2:-1] == ["properties"] and not isinstance(holder[path[-1]], dict):
        holder[path[-1]] = {}
    else:
        del holder[path[-1]]


def _place(error: "ValidationError") -> tuple[str | int, ...]:
    instance: Json = error.instance
    names: Json = []
    if error.validator == "required":
        required: Json = error.validator_value
        names = [name for name in required if repr(name) in error.message]
    elif error.validator == "additionalProperties":
        schema: Json = error.schema
        names = [name for name in instance if name not in schema.get("properties", {})]
    return (*error.absolute_path, *names[:1])
