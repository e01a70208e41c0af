"""Checking input with pydantic, and putting its errors into words."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar, cast

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StrictStr,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from gatebench.base.errors import GatebenchError, nearest, unknown
from gatebench.base.jsondata import Json
from gatebench.base.text import clip

T = TypeVar("T")
# The keys and indexes that lead to a value.
Route = tuple[str | int, ...]
# For a route, the place to name and the name of the value there.
Locate = Callable[[Route], tuple[str, str]]

_A_TABLE = ("must be a table of keys and values", "")
_A_LIST = ("must be a list, in square brackets", "")
# By pydantic's type of error: the problem and its cure, where its own words speak of Python.
_PLAINLY = {
    "missing": ("is missing", "Add it."),
    "string_type": ("must be text", "Put it in quotes."),
    "bool_type": ("must be true or false, without quotes", ""),
    "int_type": ("must be a whole number", ""),
    "float_type": ("must be a number", ""),
    **dict.fromkeys(("dict_type", "model_type", "dataclass_type"), _A_TABLE),
    **dict.fromkeys(("list_type", "tuple_type"), _A_LIST),
}
# pydantic puts the members of a union among the keys.
_UNION_MEMBERS = ("str", "int", "float", "bool")


class _BadKeyError(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


class InputTable(BaseModel):
    """A model of keys that a person wrote. An unknown key is refused, with the nearest name."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    ignores_case: ClassVar[bool] = True
    # The error for an unknown key: what it calls one, and how it ends.
    key_noun: ClassVar[str] = "key"
    key_cure: ClassVar[str] = ""

    @model_validator(mode="before")
    @classmethod
    def _with_known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        keys, found = _keys_of(cls), {}
        for written, value in given.items():
            key = keys.get(str(written).strip().lower()) if cls.ignores_case else None
            key = key or written
            if key in found:
                raise _BadKeyError(written, f"`{key}` is given twice. Remove one.")
            if cls.model_config["extra"] == "forbid" and keys.get(str(key).lower()) != key:
                problem = unknown(cls.key_noun, str(written), keys.values())
                raise _BadKeyError(written, f"{problem} {cls.key_cure}".strip())
            found[key] = value
        return found


@cache
def _keys_of(table: type[BaseModel]) -> dict[str, str]:
    keys = (field.alias or name for name, field in table.model_fields.items())
    return {key.lower(): key for key in keys}


def validate(
    kind: type[T] | TypeAdapter[T], value: object, place: str | Locate = "", cure: str = ""
) -> T:
    """Return the value as `kind`, or raise a GatebenchError for its first problem.

    The message has the place, the keys that lead to the problem, the nearest valid name and a
    cure. A given `cure` replaces the usual one.
    """
    adapter: TypeAdapter[T] = (
        kind if isinstance(kind, TypeAdapter) else adapter_for(cast(Any, kind))
    )
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        problem = error.errors(include_url=False)[0]
    route = tuple(k for k in problem["loc"] if not (k in _UNION_MEMBERS or "[" in str(k)))
    cause = problem.get("ctx", {}).get("error")
    if problem["type"] == "extra_forbidden":
        key = str(problem["loc"][-1])
        route, cause = route[:-1], _BadKeyError(key, f"unknown key '{clip(key, 200)}'")
    if isinstance(place, str):
        where, name = place, ".".join(map(str, route))
    elif isinstance(cause, _BadKeyError):
        where, name = place((*route, cause.key))[0], ""
    else:
        where, name = place(route)
    said, usual_cure = _in_words(problem, cause, clip(name, 200))
    sentence = said if said.endswith((".", "?")) else f"{said}."
    message = f"{sentence} {cure or usual_cure}".strip()
    raise GatebenchError(f"{where}: {message}" if where else message)


def _in_words(problem: Mapping[str, Any], cause: object, name: str) -> tuple[str, str]:
    """Return what is wrong with the value of that name, and the usual cure."""
    kind, given = problem["type"], problem["input"]
    if kind == "literal_error":
        words = problem["ctx"]["expected"].replace("'", "").replace(" or ", ", ").split(", ")
        said, cure = f"must be exactly {'one of ' if words[1:] else ''}{', '.join(words)}", ""
        if words[1:] and isinstance(given, str) and (near := nearest(given, words)):
            said += f". Did you mean {near[0]}?"
    elif kind in _PLAINLY:
        said, cure = _PLAINLY[kind]
    else:
        said = clip(str(cause), 1000) if isinstance(cause, ValueError) else problem["msg"]
        return f"{name}: {said}" if name else said, ""
    return f"`{name}` {said}" if name else f"it {said}", cure


@cache
def adapter_for(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def first_problem(error: ValidationError) -> str:
    """Word an error for an agent or a NIL client. Evidence holds these words, so they are fixed."""
    problem = error.errors(include_url=False)[0]
    field = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{field}: {message}" if field else message


def _name(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty. Write some text")
    if "\0" in text:
        raise ValueError("holds a null character. Remove it")
    return text


Name = Annotated[StrictStr, AfterValidator(_name)]
# A list, or one value that stands for a list of one.
OneOrMore = Annotated[list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]


def of_format(known: int) -> AfterValidator:
    """Return the check on a file's `format`, which may be in quotes."""

    def check(given: object) -> int:
        if str(given) not in (str(known), f"{known}.0"):
            raise ValueError(f"this release reads format {known} only. Upgrade Gatebench")
        return known

    return AfterValidator(check)


def as_list(name: str, value: Json) -> list[str]:
    """Read an option that is given as a list or as comma-separated text. Repeats are dropped."""
    items = value if isinstance(value, list | tuple) else str(value).split(",")
    names = [text for item in items if (text := str(item).strip())]
    if not names:
        raise GatebenchError(f"the option '{name}' is empty. Give one value or more.")
    return list(dict.fromkeys(names))
