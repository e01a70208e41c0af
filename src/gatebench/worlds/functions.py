"""A typed Python function as a tool."""

import inspect
import typing
from collections.abc import Callable
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo

from gatebench.model.errors import GatebenchError
from gatebench.model.experiment import first_problem
from gatebench.model.jsondata import Json, dumps, plain
from gatebench.model.records import record_use
from gatebench.model.tools import Result, ToolSpec
from gatebench.worlds.state import as_json

_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class FunctionTool:
    def __init__(self, function: Callable[..., object], read_only: bool, records: str) -> None:
        parameters = list(inspect.signature(function).parameters.values())
        if not parameters or any(parameter.kind not in _NAMED for parameter in parameters[1:]):
            raise GatebenchError(
                f"the tool {function.__name__} must take the state first, then named arguments."
            )
        self._function = function
        self._parameters = parameters[1:]
        self._read_only = read_only or bool(records and record_use(records).verb == "list")
        self._records = records

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        # Fields go by aliases, since an argument may well be called `json`, `copy` or `schema`.
        hints = typing.get_type_hints(self._function, include_extras=True)
        fields: dict[str, Any] = {}
        for parameter in self._parameters:
            default = ... if parameter.default is parameter.empty else parameter.default
            own = [default] if isinstance(default, FieldInfo) else []
            kind = hints.get(parameter.name, Any)
            annotation: Any = typing.Annotated[kind, *own, Field(alias=parameter.name)]
            fields[f"arg_{parameter.name}"] = annotation if own else (annotation, default)
        config = ConfigDict(extra="forbid", allow_inf_nan=False)
        return create_model(self._function.__name__, __config__=config, **fields)

    @cached_property
    def spec(self) -> ToolSpec:
        name = self._function.__name__
        try:
            schema = self._arguments.model_json_schema()
        except Exception as error:
            problem = str(error).partition("\n")[0]
            raise GatebenchError(
                f"the tool {name} has a parameter that JSON cannot describe ({problem}). "
                "Give it a plain type."
            ) from None
        about = inspect.getdoc(self._function) or ""
        return ToolSpec(name, about, schema, self._read_only, self._records, self._returns())

    def _returns(self) -> dict[str, Json]:
        kind = typing.get_type_hints(self._function, include_extras=True).get("return", Any)
        try:
            return TypeAdapter(kind).json_schema(mode="serialization")
        except Exception:
            return {}  # A return type is optional, so one that JSON cannot describe is no error.

    def normalize(self, args: dict[str, Json]) -> dict[str, Json]:
        given = self._validate(args).model_dump(by_alias=True, exclude_unset=True)
        return dict(plain(as_json(given)))

    async def run(self, state: object, args: dict[str, Json]) -> Result:
        """Whatever the function raises is the tool's error, as it would be for a model."""
        try:
            valid = vars(self._validate(args))
            value = self._function(state, **{k.removeprefix("arg_"): v for k, v in valid.items()})
            value = await value if inspect.isawaitable(value) else value
        except Exception as error:
            return Result(f"{type(error).__name__}: {error}", error=True)
        try:
            data = plain(as_json(value))
        except (ValueError, TypeError, RecursionError) as error:
            raise GatebenchError(
                f"the tool {self._function.__name__} returned a value that JSON cannot hold "
                f"({error}). Return plain data: None or text for NaN and infinity, and "
                "value.item() or value.tolist() for numpy's values."
            ) from None
        return Result(data) if isinstance(data, str) else Result(dumps(data), data=data)

    def _validate(self, args: dict[str, Json]) -> BaseModel:
        try:
            return self._arguments.model_validate(args)
        except ValidationError as error:
            raise ValueError(f"Invalid arguments: {first_problem(error)}") from None
