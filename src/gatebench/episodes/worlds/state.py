"""A user's state as JSON and back. Evidence is JSON, so the round trip must lose nothing."""

import dataclasses
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, dumps, plain
from gatebench.base.validation import adapter_for

_CURE = (
    "Keep to dicts with text keys, lists, text and numbers. Or make the state a dataclass whose "
    "fields declare their full types, such as set[str] or list[tuple[str, int]]."
)


def as_json(value: Any) -> Json:
    """Like pydantic's own dump, but with each set in a fixed order."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if type(value) is list:
        return [as_json(item) for item in value]
    if type(value) is dict and all(type(key) is str for key in value):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, BaseModel):
        return as_json(value.model_dump(by_alias=True, round_trip=True))
    if dataclasses.is_dataclass(value):
        return {
            field.name: as_json(getattr(value, field.name)) for field in dataclasses.fields(value)
        }
    if isinstance(value, set | frozenset):
        return sorted(map(as_json, value), key=dumps)
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, dict):
        value = {key: as_json(item) for key, item in value.items()}
        if all(type(key) is str for key in value):
            return value
    return to_jsonable_python(value)


def restore(kind: type, content: Json) -> Any:
    return adapter_for(kind).validate_json(dumps(content))


def snapshot(state: Any) -> Json:
    try:
        content = plain(as_json(state))
        faithful = restore(type(state), content) == state
    except Exception as error:
        problem = " ".join(str(error).split()[:25])
        raise GatebenchError(f"the state is not plain data ({problem}). {_CURE}") from None
    if not faithful:
        raise GatebenchError(f"the state does not come back the same from JSON. {_CURE}")
    return content
