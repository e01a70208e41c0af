"""Checking values that users give, and putting pydantic's errors into words."""

from pydantic import ValidationError

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json


def first_problem(error: ValidationError) -> str:
    problem = error.errors(include_url=False)[0]
    field = ".".join(str(part) for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{field}: {message}" if field else message


def as_list(name: str, value: Json) -> list[str]:
    """Read an option that is given as a list or as comma-separated text. Repeats are dropped."""
    items = value if isinstance(value, list | tuple) else str(value).split(",")
    names = [text for item in items if (text := str(item).strip())]
    if not names:
        raise GatebenchError(f"the option '{name}' is empty. Give one value or more.")
    return list(dict.fromkeys(names))
