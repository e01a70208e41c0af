"""A guard's options from the experiment file, checked against a model of them."""

from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from gatebench.base.errors import GatebenchError, unknown
from gatebench.base.validation import first_problem
from gatebench.model.layer import GuardRequest


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class CommandOptions(Options):
    env: dict[str, str] = {}
    # More files or folders to copy into each episode's working folder.
    files: tuple[str, ...] = ()


T = TypeVar("T", bound=Options)


def read_options(model: type[T], request: GuardRequest) -> T:
    """Check a guard's options against `model`. Raise GatebenchError for one that does not fit."""
    for name in request.options.keys() - model.model_fields.keys():
        raise unknown("option", name, model.model_fields)
    try:
        return model.model_validate(request.options)
    except ValidationError as error:
        raise GatebenchError(f"its option {first_problem(error)}.") from None
