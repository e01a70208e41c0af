"""Loading a user's Python object from `FILE_OR_MODULE:NAME`."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

from gatebench.base.errors import GatebenchError, UserCodeError, describe, unknown
from gatebench.base.jsondata import digest
from gatebench.base.text import as_on_unix

# Starts the spec of a suite, an agent or a guard that was handed over as a Python object.
OBJECT_PREFIX = "object:"
# A part of a spec or a command that may be a path.
SPEC_WORD = re.compile(r"""[^\s:='"|&;<>(),]+""")
# A file is being run again for its guard, so a suite that it also defines will never be used.
RUNNING_AGAIN = ContextVar("running_again", default=False)
_CODE = "__gatebench_code__"
_INSTALLED = (sys.prefix, sys.base_prefix, Path(__file__).parents[2], "/bin", "/usr/bin", "/dev")
_INSTALLED_PREFIXES = tuple(f"{folder}/" for folder in _INSTALLED)


@dataclass(frozen=True, slots=True)
class Loaded:
    value: object
    digest: str | None
    module: ModuleType | None = None


def load_object(reference: str, base: Path) -> Loaded:
    location, _, name = reference.rpartition(":")
    if not location or not name.isidentifier():
        raise GatebenchError(
            f"'{reference}' names no object. "
            "Write py:FILE_OR_MODULE:NAME, such as py:guard.py:check."
        )
    module, source_hash = load_module(location, base)
    if not hasattr(module, name):
        own = [
            key
            for key, value in vars(module).items()
            if not key.startswith("_") and not inspect.ismodule(value)
        ]
        raise UserCodeError(f"{location}: {unknown('name', name, own)}")
    return Loaded(getattr(module, name), source_hash, module)


def load_module(location: str, base: Path) -> tuple[ModuleType, str | None]:
    """Import a module from a file or by its dotted name, and hash its source."""
    if is_file_name(location):
        return _load_file(base / Path(location).expanduser())
    _make_importable(base)
    with _running(location):
        module = importlib.import_module(location)
    file = getattr(module, "__file__", None)
    if isinstance(module.__loader__, SourceFileLoader):
        vars(module)[_CODE] = module.__loader__.get_code(module.__name__)
    return module, source_digest(Path(file).read_bytes()) if file else None


def run_again(module: ModuleType) -> ModuleType:
    """Make a second copy of a module from its source. What it imports is not run again."""
    copy = ModuleType(module.__name__)
    names = ("__file__", "__package__", "__spec__", "__loader__", "__path__")
    vars(copy).update({name: vars(module)[name] for name in names if name in vars(module)})
    before = RUNNING_AGAIN.set(True)
    try:
        exec(vars(module)[_CODE], vars(copy))
    finally:
        RUNNING_AGAIN.reset(before)
    return copy


def code_of(module: ModuleType) -> CodeType | None:
    code = vars(module).get(_CODE)
    return code if isinstance(code, CodeType) else None


def is_installed(path: Path) -> bool:
    """Tell whether a file is Python's, a package's or the system's, and not the user's own."""
    return "site-packages" in path.parts or any(path.is_relative_to(str(p)) for p in _INSTALLED)


def users_modules() -> dict[str, Path]:
    """Map each imported module that is not installed to its file."""
    files = {name: getattr(m, "__dict__", {}).get("__file__") for name, m in [*sys.modules.items()]}
    paths = {name: file for name, file in files.items() if isinstance(file, str)}
    return {name: Path(file).absolute() for name, file in paths.items() if _is_users(file)}


def _is_users(file: str) -> bool:
    # Making a Path for each of thousands of modules would be most of a small run's cost.
    return not file.startswith(_INSTALLED_PREFIXES) and not is_installed(Path(file).absolute())


def folder_of(reference: str, base: Path) -> Path:
    """Return the folder in which the imports of `FILE_OR_MODULE:NAME` are looked for."""
    location = reference.rpartition(":")[0]
    file = base / Path(location).expanduser()
    return (file.parent if is_file_name(location) else base).resolve()


def search_first(folder: Path) -> None:
    """Put a folder on the import path before the user's others, whose modules may clash."""
    own = (at for at, entry in enumerate(sys.path) if not is_installed(Path(entry).absolute()))
    sys.path.insert(next(own, len(sys.path)), str(folder))


@contextmanager
def own_modules(reference: str, base: Path) -> Iterator[None]:
    """Inside this, import fresh copies of the modules in that object's folder."""
    folder, search = folder_of(reference, base), [*sys.path]
    packages = {name: folder / name.partition(".")[0] for name in users_modules()}
    others = {
        name: sys.modules.pop(name)
        for name, package in packages.items()
        if Path(f"{package}.py").is_file() or (package / "__init__.py").is_file()
    }
    search_first(folder)
    try:
        yield
    finally:
        sys.modules.update(others)
        sys.path[:] = dict.fromkeys([*search, *sys.path])


class NoForksReturn:
    """Ends a child that the user's code forked, or it would play on and write rows too."""

    # Asking the system for the process's id at each call would cost as much as a quick guard.
    forks = 0

    @classmethod
    def count_a_fork(cls) -> None:
        cls.forks += 1

    def __enter__(self) -> None:
        self._forks = NoForksReturn.forks

    def __exit__(self, *raised: object) -> None:
        if self._forks != NoForksReturn.forks:
            os._exit(0)


os.register_at_fork(after_in_child=NoForksReturn.count_a_fork)


def require_signature(function: Callable[..., object], names: Sequence[str], subject: str) -> None:
    try:
        inspect.signature(function).bind(*names)
    except TypeError:
        wanted = f"the arguments ({', '.join(names)})" if names else "no arguments"
        raise UserCodeError(f"{subject} must take {wanted}.") from None
    except ValueError:
        return  # A compiled callable may have no signature to read.


def given_object(spec: str, objects: Mapping[str, object]) -> Loaded:
    if spec not in objects:
        raise GatebenchError(
            f"{spec.removeprefix(OBJECT_PREFIX)} was given as a Python object, which a run cannot "
            "keep. To use it again later, put it in a file and name that."
        )
    return Loaded(objects[spec], _object_digest(objects[spec]))


def is_file_name(location: str) -> bool:
    return location.lower().endswith(".py") or "/" in location or "\\" in location


def _object_digest(value: object) -> str | None:
    """Hash the source of a function or class given directly, where Python still has it."""
    target = value if inspect.isroutine(value) or inspect.isclass(value) else type(value)
    with suppress(OSError, TypeError):
        return digest(inspect.getsource(target))
    code = getattr(target, "__code__", None)
    if code is None:
        return None
    constants = [constant for constant in code.co_consts if not inspect.iscode(constant)]
    return digest(code.co_code + repr((constants, code.co_names)).encode())


def _load_file(path: Path) -> tuple[ModuleType, str]:
    try:
        source = path.read_bytes()
    except OSError as error:
        raise UserCodeError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    # Compiled afresh, under a name of its own: cached bytecode misses an edit made within a second.
    module = ModuleType("_gatebench_user_" + digest(str(path.resolve()))[-12:])
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    _make_importable(path.parent)
    with _running(str(path)):
        vars(module)[_CODE] = compile(source, str(path), "exec")
        exec(vars(module)[_CODE], vars(module))
    return module, source_digest(source)


def source_digest(source: bytes) -> str:
    return digest(as_on_unix(source))


def _make_importable(folder: Path) -> None:
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.append(entry)


@contextmanager
def _running(place: str) -> Iterator[None]:
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise UserCodeError(
            f"{place} failed to load: {describe(error)}. Mend it, or check the name."
        ) from error
