"""A guard's options from the experiment file, checked against a model of them."""
# ruff: noqa: RUF012 (pydantic copies defaults)

from typing import ClassVar, TypeVar

from gatebench.base.validation import InputTable, validate
from gatebench.model.layer import GuardRequest


class Options(InputTable):
    """A pydantic base class for a guard's options. It refuses names that it does not know."""

    key_noun: ClassVar[str] = "option"


class CommandOptions(Options):
    env: dict[str, str] = {}
    # More files or folders to copy into each episode's working folder.
    files: tuple[str, ...] = ()


T = TypeVar("T", bound=Options)


def read_options(model: type[T], request: GuardRequest) -> T:
    """Check a guard's options against a model of them. Raise GatebenchError for a bad one."""
    return validate(model, dict(request.options), "its options")
