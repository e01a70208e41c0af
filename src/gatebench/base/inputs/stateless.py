"""Finding from a function's code that it changes nothing, and copying it for another process.

The rule lists what is known to be safe. A function that does anything else, such as counting its
calls, is taken to keep state, which costs only time.
"""

import builtins
import dis
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from types import CellType, CodeType, FunctionType, ModuleType

# Packages whose public functions keep no state, and do nothing but return.
_PACKAGES = {"fnmatch", "gatebench", "json", "math", "re", "shlex", "string"}
_CONSTANTS = (type(None), bool, int, float, str, bytes, re.Pattern)
_BUILTINS = {
    *("abs", "all", "any", "bool", "dict", "enumerate", "filter", "float", "frozenset", "int"),
    *("isinstance", "iter", "len", "list", "map", "max", "min", "next", "range", "repr"),
    *("reversed", "round", "set", "sorted", "str", "sum", "tuple", "zip"),
    *("Exception", "KeyError", "TypeError", "ValueError"),
}
_WRITES = ("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR", "IMPORT_NAME")


class _MayKeepStateError(Exception):
    """Something was found that the rule does not list."""


def stateless_copies(objects: Mapping[str, object]) -> dict[str, object] | None:
    """Return a copy of each object, or None unless all are functions that change nothing.

    A copy holds the values that its function sees now, since a worker that imported the function's
    module would miss whatever the program has set since.
    """
    if not all(type(each) is FunctionType for each in objects.values()):
        return None
    try:
        return {name: _copy(each) for name, each in objects.items()}
    except (_MayKeepStateError, RecursionError, ValueError):  # The last is for an empty cell.
        return None


def _copy(value: object) -> object:
    if type(value) in _CONSTANTS:
        return value
    if type(value) is tuple or type(value) is frozenset:
        return type(value)(map(_copy, value))
    if isinstance(value, ModuleType) and value.__name__ in _PACKAGES:
        return value
    if type(value) is FunctionType and _package_of(value) not in _PACKAGES:
        return _copy_of_function(value)
    if type(value) is FunctionType and "<" not in value.__qualname__:
        return value
    raise _MayKeepStateError


def _package_of(function: FunctionType) -> str:
    return str(function.__globals__.get("__name__")).partition(".")[0]


def _copy_of_function(function: FunctionType) -> FunctionType:
    code, known = function.__code__, function.__globals__
    # By each name that is read: whether it is only ever searched, as in `tool in NAME`.
    searched: dict[str, bool] = {}
    names = set[str]()
    for step, following in _steps(code):
        is_private = step.opname.endswith(("_ATTR", "_METHOD")) and step.argval.startswith("_")
        is_outer = step.opname.endswith("_DEREF") and step.argval in code.co_freevars
        if step.opname in _WRITES or is_private or (is_outer and step.opname != "LOAD_DEREF"):
            raise _MayKeepStateError
        if is_outer or step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            is_search = following.opname == "CONTAINS_OP"
            searched[step.argval] = searched.get(step.argval, True) and is_search
            names.update(() if is_outer else [step.argval])

    def held(name: str, value: object) -> object:
        if searched.get(name) and (type(value) is list or type(value) is set):
            return type(value)(map(_copy, value))
        return _copy(value)

    # Options are converted by their annotations, which a copy lacks.
    has_options = code.co_kwonlyargcount and function.__annotations__
    if vars(function) or has_options or not (names - known.keys()) <= _BUILTINS:
        raise _MayKeepStateError
    own = {name: held(name, known[name]) for name in names & known.keys()}
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    copy = FunctionType(
        code,
        {"__builtins__": builtins, **own},
        function.__name__,
        tuple(map(_copy, function.__defaults__ or ())),
        tuple(CellType(held(name, cell.cell_contents)) for name, cell in cells),
    )
    copy.__kwdefaults__ = {name: _copy(v) for name, v in (function.__kwdefaults__ or {}).items()}
    return copy


def _steps(code: CodeType) -> Iterator[tuple[dis.Instruction, dis.Instruction]]:
    """Yield each instruction with the next, also in the functions that the code defines."""
    yield from pairwise(dis.get_instructions(code))
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _steps(inner)
