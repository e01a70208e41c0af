"""The options of a user's function or class: its own parameters, checked against their types."""

import inspect
import sys
from collections.abc import Mapping
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, get_type_hints

from pydantic import ConfigDict, TypeAdapter

from gatebench.base.errors import GatebenchError, choose, describe
from gatebench.base.jsondata import Json, plain
from gatebench.base.validation import validate

_P = inspect.Parameter
_EXAMPLE = 'in [arms], as in mine = {{ guard = "SPEC", {} = VALUE }}'


def option_values(target: object, given: Mapping[str, Json], ours: int = 0) -> dict[str, object]:
    """Convert options anew at each call, so that a guard's edit reaches no later episode.

    A function's options are its keyword-only parameters. A class's are those of its constructor,
    after the first `ours`.
    """
    declared, takes_any = _options_of(target, ours)
    values = {}
    for written, value in given.items():
        if takes_any and written.lower() not in map(str.lower, declared):
            values[written] = plain(value)
        else:
            name = _declared_name(written, declared)
            values[name] = _validated(target, declared[name], plain(value))
    for name, parameter in declared.items():
        if parameter.default is _P.empty and name not in values:
            raise GatebenchError(f"it needs the option {name}. Set it {_EXAMPLE.format(name)}.")
    return values


def takes_option(target: object, name: str) -> bool:
    declared, takes_any = _options_of(target, 0)
    return takes_any or name in map(str.lower, declared)


def _options_of(target: object, ours: int) -> tuple[dict[str, inspect.Parameter], bool]:
    """Return the options that it names, and whether it takes any other too."""
    parameters = _parameters(target)
    kinds = (_P.KEYWORD_ONLY, _P.POSITIONAL_OR_KEYWORD if inspect.isclass(target) else None)
    declared = {each.name: each for each in parameters[ours:] if each.kind in kinds}
    return declared, any(each.kind is _P.VAR_KEYWORD for each in parameters)


def _parameters(target: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(target).parameters.values())
    except (TypeError, ValueError):
        return []


def _declared_name(written: str, declared: Mapping[str, object]) -> str:
    if not declared:
        raise GatebenchError(
            f"it has no option '{written}'. Add one after a *, as in "
            f"check(call, context, *, {written}), or to the constructor of a class."
        )
    return choose("option", written, declared)


def _validated(target: object, parameter: inspect.Parameter, value: Json) -> object:
    if parameter.annotation is _P.empty:
        return value
    try:
        holder: Any = SimpleNamespace(__annotations__={"it": parameter.annotation})
        kind = get_type_hints(holder, _namespace(target), include_extras=True)["it"]
        # The text is in the key, since `int | str` equals `str | int` and converts otherwise.
        checker, place = _checker(kind, repr(kind)), f"its option {parameter.name}"
        return validate(checker, (value,), lambda route: (place, ""), "Mend the value.")[0]
    except GatebenchError:
        raise
    except Exception as error:
        raise GatebenchError(
            f"the type of its option {parameter.name} cannot be read: {describe(error)}. Mend it."
        ) from None


@lru_cache(maxsize=64)
def _checker(kind: Any, text: str) -> TypeAdapter[Any]:
    """Return an adapter for a tuple of one, since a model takes no settings from outside."""
    settings = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
    return TypeAdapter(tuple[kind], config=settings)


def _namespace(target: Any) -> dict[str, Any]:
    """Return the globals of the very copy of the module that made it. Each has its own classes."""
    for member in (inspect.unwrap(target), *getattr(target, "__dict__", {}).values()):
        names = getattr(member, "__globals__", {})
        if names.get(getattr(target, "__name__", "")) is target:
            return names
    return getattr(sys.modules.get(target.__module__), "__dict__", {})
