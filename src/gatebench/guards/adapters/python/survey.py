"""What a guard's import loads and does. Only for a process of our own: an audit hook stays."""

import ast
import builtins
import itertools
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from modulefinder import ModuleFinder
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, Literal

from gatebench.base.errors import edited_during_the_run
from gatebench.base.inputs.files import MIB
from gatebench.base.inputs.usercode import (
    Loaded,
    code_of,
    is_installed,
    load_object,
    run_again,
    source_digest,
    users_modules,
)
from gatebench.base.jsondata import digest
from gatebench.guards.adapters.python.frameworks.recognising import Framework
from gatebench.guards.adapters.python.self_contained import (
    is_self_contained,
    makes_an_unseeded_generator,
    sleeps_on_import,
)

# How each episode gets a fresh guard: its file is run again in the worker, a process that has
# imported it is forked, or a new process imports it.
Isolation = Literal["rerun", "fork", "reimport"]

# A file that runs more lines of Python than this costs more to run again than a fork does.
_MOST_LINES_RUN = 30_000
_LARGEST_HASHED = 64 * MIB
_EFFECTS = ("subprocess.", "socket.", "sqlite3.", "os.system", "os.fork", "os.posix_")
_OPENERS = ("pathlib", "codecs")
_SYSTEMS = ("/proc", "/sys", "/dev")
# With these, a file may load code that no hash covers.
_BEYOND_ITSELF = {"importlib", "__import__", "runpy", "builtins", "atexit", "addHandler"}
_READING = {"open", "read_text", "read_bytes", "urllib", "httpx", "requests", "subprocess"}


@dataclass(frozen=True, slots=True)
class Survey:
    # The hash of its own file, and that file's path from the guard's base.
    source: str | None = None
    path: str = ""
    # The hash of each other file of the user's that it loads, by its path from the guard's base.
    files: dict[str, str] = field(default_factory=dict)
    # For a guard that is installed: the hashes of its package's other modules.
    package: tuple[str, ...] = ()
    # Those that a function imports, so that they are read again in each episode.
    imported_later: tuple[str, ...] = ()
    isolation: Isolation = "fork"
    # It may read files or ask services while it runs, which no hash covers.
    reads_later: bool = True
    # The one in whose loop it runs, if it is not in our own form.
    framework: Framework | None = None

    @property
    def digest(self) -> str | None:
        others = sorted([*self.files.values(), *self.package])
        return digest(repr([self.source, others])) if others else self.source

    def require_same(self, base: Path, source: str | None) -> None:
        """For a later load, in which its own file had this hash."""
        if self.source not in (None, source):
            raise edited_during_the_run(Path(self.path).name)
        self._require_unchanged(base, self.files)

    def require_same_for_an_episode(self, base: Path) -> None:
        """Raise if a file that each episode reads again was edited."""
        if self.isolation == "reimport":
            self.require_same(base, _hash_of(base / self.path))
        else:
            self._require_unchanged(base, self.imported_later)

    def _require_unchanged(self, base: Path, names: Iterable[str]) -> None:
        for name in names:
            if _hash_of(base / name) != self.files[name]:
                raise edited_during_the_run(name)


@dataclass(slots=True)
class _Watch:
    folders: tuple[Path, ...]
    read: set[Path] = field(default_factory=set)
    written: set[Path] = field(default_factory=set)
    # Of its own file. What a library does as it is imported is not done again.
    has_effects: bool = False
    imports_under_way: int = 0
    is_on: bool = True

    def hear(self, event: str, details: tuple[Any, ...]) -> None:
        if not self.is_on:
            return
        self.has_effects |= not self.imports_under_way and event.startswith(_EFFECTS)
        if event == "open" and isinstance(details[0], str | bytes | os.PathLike):
            path = Path(os.fsdecode(details[0])).absolute()
            if "__pycache__" not in path.parts and self._is_the_guards(path):
                is_write = details[2] & (os.O_WRONLY | os.O_RDWR)
                (self.written if is_write else self.read).add(path)

    def _is_the_guards(self, path: Path) -> bool:
        """Near the guard, or opened by its own code. A library's caches and locks are neither."""
        if is_installed(path) or str(path).startswith(_SYSTEMS):
            return False
        near = (path.relative_to(f) for f in self.folders if path.is_relative_to(f))
        if any(not inner.parts[0].startswith(".") for inner in near if inner.parts):
            return True
        frame = sys._getframe(2)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OPENERS):
            frame = frame.f_back
        opener = frame.f_code.co_filename
        return not opener.startswith("<") and not is_installed(Path(opener))

    @contextmanager
    def watching(self) -> Iterator[None]:
        real = builtins.__import__

        def counted(*args: Any, **named: Any) -> Any:
            self.imports_under_way += 1
            try:
                return real(*args, **named)
            finally:
                self.imports_under_way -= 1

        sys.addaudithook(self.hear)
        builtins.__import__ = counted
        try:
            yield
        finally:
            builtins.__import__, self.is_on = real, False


def load_and_survey(reference: str, base: Path, folder: Path) -> tuple[Loaded, Survey]:
    watch = _Watch((folder, Path.cwd()))
    search, at_start = [*sys.path], {*users_modules().values()}
    with watch.watching():
        loaded = load_object(reference, base)
    if loaded.module is None or not (file := getattr(loaded.module, "__file__", None)):
        return loaded, Survey(isolation="fork" if _can_fork() else "reimport")
    own = Path(file).absolute()
    at_import = {*users_modules().values(), *(watch.read - watch.written)} - at_start - {own}
    later = _reachable(own, folder) - at_import - {own}
    others = sorted(path for path in at_import | later if path.is_file())
    names = _names_in(code) if (code := code_of(loaded.module)) else _BEYOND_ITSELF
    is_alone = not (others or watch.written or watch.has_effects or names & _BEYOND_ITSELF)
    package = _rest_of_package(loaded.module) if is_installed(own) else []
    is_alone = is_alone and sys.path == search and not package
    survey = Survey(
        source=loaded.digest,
        path=os.path.relpath(own, base),
        package=tuple(sorted(map(_hash_of, package))),
        files={os.path.relpath(path, base): _hash_of(path) for path in others},
        imported_later=tuple(os.path.relpath(path, base) for path in others if path in later),
        isolation=_isolation(loaded.module, own, is_alone),
        reads_later=not is_alone or bool(names & _READING),
    )
    return loaded, survey


def _rest_of_package(module: ModuleType) -> list[Path]:
    top = sys.modules.get(module.__name__.partition(".")[0])
    files = (file for folder in getattr(top, "__path__", ()) for file in Path(folder).rglob("*.py"))
    return [file for file in files if str(file) != module.__file__ and file.stat().st_size]


def _hash_of(path: Path) -> str:
    try:
        size = path.stat().st_size
        return source_digest(path.read_bytes()) if size < _LARGEST_HASHED else f"{size} bytes"
    except OSError:
        return ""


def _reachable(file: Path, folder: Path) -> set[Path]:
    """The modules in its folder that any `import` names, run or not."""
    finder = ModuleFinder([str(folder)])
    # It fails on some packages, and on a broken module that may never be imported.
    with suppress(Exception):
        finder.run_script(str(file))
    found = (vars(module).get("__file__") for module in finder.modules.values())
    return {Path(name).absolute() for name in found if name}


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return {name.partition(".")[0] for name in code.co_names}.union(*inner)


def _isolation(module: ModuleType, file: Path, is_alone: bool) -> Isolation:
    """Choose the cheapest way that leaks no state. The choice never depends on a clock."""
    tree = ast.parse(file.read_bytes() if code_of(module) else "")
    if is_alone and is_self_contained(tree) and not sleeps_on_import(tree) and _is_short(module):
        return "rerun"
    return "fork" if _can_fork() and not makes_an_unseeded_generator(tree) else "reimport"


def _is_short(module: ModuleType) -> bool:
    """Whether its file can be run again within the limit of lines."""
    lines = itertools.count()

    def count(*_: object) -> Any:
        if next(lines) == _MOST_LINES_RUN:
            raise OverflowError
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        run_again(module)
    except Exception:
        return False
    finally:
        sys.settrace(before)
    return next(lines) < _MOST_LINES_RUN


def _can_fork() -> bool:
    """A fork has none of its parent's threads, and cannot use its CUDA."""
    # tqdm leaves a thread that nothing waits for, after any model is loaded from a hub.
    others = [t for t in threading.enumerate()[1:] if not type(t).__module__.startswith("tqdm")]
    torch = sys.modules.get("torch")
    return not others and not (torch and torch.cuda.is_initialized())
