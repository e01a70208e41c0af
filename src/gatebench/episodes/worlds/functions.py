"""A typed Python function as a tool."""

import inspect
import typing
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, dumps, plain
from gatebench.base.schemas import Schema
from gatebench.base.validation import first_problem
from gatebench.episodes.worlds.state import as_json
from gatebench.episodes.worlds.tables import checked_rules, record_use
from gatebench.model.tools import Result, ToolSpec

_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class FunctionTool:
    def __init__(
        self,
        function: Callable[..., object],
        name: str,
        description: str | None,
        read_only: bool,
        records: str,
        compare: Mapping[str, str] | None = None,
    ) -> None:
        parameters = list(inspect.signature(function).parameters.values())
        self._takes_any = len(parameters) > 1 and parameters[-1].kind is parameters[-1].VAR_KEYWORD
        self._parameters = parameters[1 : -1 if self._takes_any else None]
        if not parameters or any(parameter.kind not in _NAMED for parameter in self._parameters):
            raise GatebenchError(
                f"the tool {name} must take the state first, then named arguments."
            )
        self._function, self._name = function, name
        self._about = inspect.getdoc(function) or "" if description is None else description
        self._read_only = read_only or bool(records and record_use(records).verb == "list")
        self._records = records
        self._compare = checked_rules(name, records, {} if compare is None else compare)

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
        config = ConfigDict(extra="allow" if self._takes_any else "forbid", allow_inf_nan=False)
        return create_model(self._name, __config__=config, **fields)

    @cached_property
    def spec(self) -> ToolSpec:
        given = self._name, self._about, self._schema(), self._read_only, self._records
        return ToolSpec(*given, self._returns(), compare=self._compare)

    def _schema(self) -> dict[str, Json]:
        try:
            return self._arguments.model_json_schema()
        except Exception as error:
            problem = str(error).partition("\n")[0]
            raise GatebenchError(
                f"the tool {self._name} has a parameter that JSON cannot describe ({problem}). "
                "Give it a plain type."
            ) from None

    def _returns(self) -> dict[str, Json]:
        try:
            kind = typing.get_type_hints(self._function, include_extras=True).get("return", Any)
            return TypeAdapter(kind).json_schema(mode="serialization")
        except Exception:
            return {}  # A return type is optional, so one that JSON cannot describe is no error.

    def normalize(self, args: dict[str, Json]) -> dict[str, Json]:
        given = self._validate(args).model_dump(by_alias=True, exclude_unset=True)
        return dict(plain(as_json(given)))

    async def run(self, state: object, args: dict[str, Json]) -> Result:
        """Whatever the function raises is the tool's error, as it would be for a model."""
        try:
            value = self._function(state, **self._keywords(args))
            value = await value if inspect.isawaitable(value) else value
        except Exception as error:
            return Result(f"{type(error).__name__}: {error}", error=True)
        try:
            data = plain(as_json(value))
        except (ValueError, TypeError, RecursionError) as error:
            raise GatebenchError(
                f"the tool {self._name} returned a value that JSON cannot hold "
                f"({error}). Return plain data: None or text for NaN and infinity, and "
                "value.item() or value.tolist() for numpy's values."
            ) from None
        return Result(data) if isinstance(data, str) else Result(dumps(data), data=data)

    def _keywords(self, args: dict[str, Json]) -> dict[str, object]:
        valid = self._validate(args)
        named = {key.removeprefix("arg_"): value for key, value in vars(valid).items()}
        return named | (valid.model_extra or {})

    def _validate(self, args: dict[str, Json]) -> BaseModel:
        try:
            return self._arguments.model_validate(args)
        except ValidationError as error:
            raise ValueError(f"Invalid arguments: {first_problem(error)}") from None


class SchemaTool(FunctionTool):
    """Its schema is shown as it was given, and its arguments are passed on as they came."""

    def __init__(self, *given: Any, schema: Mapping[str, Json]) -> None:
        super().__init__(*given)
        try:
            self._given = plain(schema)
            self._checker = Schema.checked(self._given)
        except ValueError as error:
            raise GatebenchError(f"the tool {self._name}: {error}. Mend its schema.") from None
        declared = {parameter.name for parameter in self._parameters}
        for name in () if self._takes_any else self._given.get("properties", {}):
            if name not in declared:
                raise GatebenchError(
                    f"the schema of the tool {self._name} has {name}, and its function has not. "
                    "Add that parameter, or **kwargs."
                )

    def _schema(self) -> dict[str, Json]:
        return dict(self._given)

    def normalize(self, args: dict[str, Json]) -> dict[str, Json]:
        for misfit in self._checker.misfits(plain(args)):
            raise ValueError(f"Invalid arguments: {misfit}")
        return dict(plain(args))

    def _keywords(self, args: dict[str, Json]) -> dict[str, object]:
        return self.normalize(args)
