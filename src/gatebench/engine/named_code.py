"""The code on this machine that a stored run names, found without running any of it."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.documents import is_document
from gatebench.base.inputs.files import MIB
from gatebench.base.inputs.usercode import OBJECT_PREFIX, SPEC_WORD, is_file_name, is_installed
from gatebench.base.jsondata import digest, dumps
from gatebench.engine.suites import installed_suite, is_installed_name
from gatebench.guards.loading import plugin_of, shapes_world
from gatebench.model.experiment import Experiment, GuardSpec
from gatebench.results.store.folder import RunFolder, holds_a_run
from gatebench.sources.data.pins import data_set

_DEEPEST_RUN = 8

_MOST_READ = 16 * MIB
# Files that name programs in their text.
_NAMING = (".json", ".toml", ".yaml", ".yml", ".sh", ".bash")
# Any other file that a command names is taken for data, which running it may change.
_CODE = (*_NAMING, "", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".jar", ".cedar")
# A variable or a placeholder that starts a path, as in $CLAUDE_PROJECT_DIR/hook.sh.
_FOLDER_VARIABLE = re.compile(r"(?:\$\{?\w+|\{\w+)[^/\s]{0,9}(?=/)")


@dataclass(frozen=True, slots=True)
class NamedCode:
    # What is done with it, as in "import FILE".
    action: str
    # It differs for another place, and after an edit to its file or to one that this leads to.
    identity: str


def code_to_judge(experiment: Experiment, depth: int = 0) -> list[NamedCode]:
    """List the code that opening a suite would run. An installed suite on its own data has none."""
    spec, base = experiment.suite.removeprefix("py:"), Path(experiment.base)
    if spec.startswith(OBJECT_PREFIX):
        return []
    if is_document(spec):
        file = (base / Path(spec).expanduser()).resolve()
        return [_named(f"run the servers and steps of {file}", [file], file.parent)]
    if not is_installed_name(spec):
        return [_python(spec, base)]
    if experiment.data is None:
        return []
    data = Path(base, experiment.data).resolve()
    if holds_a_run(data):
        if depth == _DEEPEST_RUN:
            return [_named(f"import whatever the run {data} names", [], data)]
        return code_to_judge(RunFolder(data).experiment_here, depth + 1)
    sets = map(data_set, installed_suite(spec).plugin.data_sets)
    if any(item.kind == "wheel" for each in sets for item in each.items.values()):
        return [_named(f"import the benchmark's package from {data}", [], data)]
    return []


def code_in_guards(experiment: Experiment, arms: set[str]) -> list[NamedCode]:
    """List the guards of these arms whose specs name a file, a command or an address."""
    chosen = (arm for arm in experiment.arms if arm.name in arms)
    return [code for arm in chosen for guard in arm.guards for code in _guard(guard)]


def code_in_environments(experiment: Experiment) -> list[NamedCode]:
    """Return the guards that change a world, which running its episodes again would load."""
    guards = (guard for arm in experiment.arms for guard in arm.guards)
    return [code for guard in guards if shapes_world(guard.spec) for code in _guard(guard)]


def _guard(guard: GuardSpec) -> Iterator[NamedCode]:
    kind, _, argument = guard.spec.partition(":")
    base, plugin = Path(guard.base).resolve(), plugin_of(guard.spec)
    may_be_an_address = "://" in argument or "${" in argument
    names_code = plugin is None or plugin.names_code or may_be_an_address
    if kind.lower() == "py":
        yield _python(argument.strip(), base)
    elif (argument or shapes_world(guard.spec)) and kind.lower() != "object" and names_code:
        options = f" with {dumps(guard.options)}" if guard.options else ""
        action = f"run the guard {guard.spec}{options} in {base}"
        yield _named(action, files_named(argument, base), base)


def _python(reference: str, base: Path) -> NamedCode:
    location, _, name = reference.rpartition(":")
    location = location if location and name.isidentifier() else reference
    if is_file_name(location):
        try:
            file = (base / Path(location).expanduser()).resolve()
        except (OSError, ValueError, RuntimeError):
            raise GatebenchError(f"{location!r}: is not a valid path. Check it.") from None
        return _named(f"import {file}", [file], file.parent)
    base = base.resolve()
    action = f"import the module {location}, installed or in {base}"
    return _named(action, module_files(location, base), base)


def _named(action: str, files: Iterable[Path], base: Path) -> NamedCode:
    hashes = [*map(digest, code_files(files, base).values())]
    return NamedCode(action, digest(repr([action, hashes])).removeprefix("sha256:"))


def code_files(starts: Iterable[Path], base: Path) -> dict[Path, bytes]:
    """Read these files, and the user's files that they import or name, however indirectly."""
    found: dict[Path, bytes] = {}
    # Each with the folder that its imports start from.
    waiting = [(file, file.parent) for file in starts]
    for file, top in waiting:
        with suppress(OSError, ValueError, RuntimeError, SyntaxError):
            file = file.expanduser().resolve()
            if file in found or not file.is_file() or file.stat().st_size >= _MOST_READ:
                continue
            found[file] = content = file.read_bytes()
            if file.suffix == ".py" and not is_installed(file):
                waiting += ((each, top) for each in _imported(content, file, (top, base)))
            elif file.suffix in _NAMING:
                named = files_named(content.decode(errors="replace"), file.parent, base)
                waiting += ((each, each.parent) for each in named if not is_installed(each))
    return found


def files_named(text: str, *folders: Path) -> list[Path]:
    """List the paths of code that the words of a text may mean, from any of these folders."""
    words = SPEC_WORD.findall(_FOLDER_VARIABLE.sub(".", text).replace("\\", " "))
    paths = (Path(word) for word in dict.fromkeys(words) if Path(word).suffix.lower() in _CODE)
    return [
        path if str(path).startswith("~") else folder / path for path in paths for folder in folders
    ]


def module_files(name: str, folder: Path) -> Iterator[Path]:
    """Yield the files that importing a dotted name from a folder may run, packages' too."""
    for part in filter(None, name.split(".")):
        yield folder / f"{part}.py"
        folder /= part
        yield folder / "__init__.py"


def _imported(source: bytes, file: Path, folders: Iterable[Path]) -> Iterator[Path]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            for folder in file.parents[level - 1 : level] if level else folders:
                for each in node.names:
                    yield from module_files(f"{package}.{each.name}", folder)
