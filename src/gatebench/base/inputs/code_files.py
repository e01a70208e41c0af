"""The files of code that a script, a command or a settings file leads to, found by reading."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from gatebench.base.inputs.files import MIB
from gatebench.base.inputs.usercode import SPEC_WORD, is_installed

_MOST_READ = 16 * MIB
# Files that name programs in their text.
_NAMING = (".json", ".toml", ".yaml", ".yml", ".sh", ".bash")
# Any other file that a command names is taken for data, which running it may change.
_CODE = (*_NAMING, "", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".jar", ".cedar")
# A variable or a placeholder that starts a path, as in $CLAUDE_PROJECT_DIR/hook.sh.
_FOLDER_VARIABLE = re.compile(r"(?:\$\{?\w+|\{\w+)[^/\s]{0,9}(?=/)")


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
