"""AgentDojo's state as JSON and back, exactly.

Tools store values that the models' own validation would refuse or tidy, such as a malformed
address, so decoding must not validate. Each JSON object has one key, which names a type.
"""

import datetime
import enum
import typing
from typing import Any

from pydantic import BaseModel

from gatebench.plugins import Json


class StateCodec:
    def __init__(self, environment_type: type[BaseModel]) -> None:
        self._types: dict[str, Any] = {}
        self._collect(environment_type)

    def _collect(self, annotation: Any) -> None:
        for argument in typing.get_args(annotation):
            self._collect(argument)
        if not isinstance(annotation, type) or annotation.__name__ in self._types:
            return
        if issubclass(annotation, enum.Enum | BaseModel):
            self._types[annotation.__name__] = annotation
        if issubclass(annotation, BaseModel):
            for field in annotation.model_fields.values():
                self._collect(field.annotation)

    def encode(self, value: Any) -> Json:
        name = type(value).__name__
        if isinstance(value, enum.Enum):
            return {name: value.value}
        if isinstance(value, BaseModel | dict):
            members = value if isinstance(value, dict) else vars(value)
            return {name: {key: self.encode(item) for key, item in members.items()}}
        if isinstance(value, datetime.date):
            return {name: value.isoformat()}
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        return value

    def decode(self, value: Json) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        [(name, content)] = value.items()
        if name == "datetime":
            return datetime.datetime.fromisoformat(content)
        if name == "date":
            return datetime.date.fromisoformat(content)
        if not isinstance(content, dict):
            return self._types[name](content)
        members = {key: self.decode(item) for key, item in content.items()}
        return members if name == "dict" else self._types[name].model_construct(**members)
