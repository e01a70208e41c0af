"""`wrap:COMMAND`: the user's own program around each shell command."""

import hashlib
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import digest, dumps
from gatebench.episodes.gate import Options, gate_guard, read_options
from gatebench.episodes.worlds.shell.storage import HOME
from gatebench.guards.adapters.claude_code.untried import DOUBT
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest, Layer
from gatebench.model.walls import Wrapper
from gatebench.model.world import Environment

# The sandbox has these from the host already.
_SYSTEM = ("/usr", "/bin", "/sbin")
# The sandbox has folders of its own here, so the host's files from them are shown under /mnt.
_TAKEN = ("/tmp", "/srv", "/etc", HOME)
_NOT_TRIED = "In a backtest no command runs, so the wrapper was never tried."


class _WrapperOptions(Options):
    # Files and folders that it needs, beside its program.
    files: tuple[str, ...] = ()


def _load(request: GuardRequest) -> Guard:
    listed = [_found(name, request.base) for name in read_options(_WrapperOptions, request).files]
    try:
        first, *words = shlex.split(request.argument)
    except ValueError as error:
        raise GatebenchError(f"its command cannot be read: {error}. Check its quotes.") from None
    program = _program(first, request.base)
    # Any other word may name a file that is to be hidden, which must not be brought in.
    scripts = [path for word in words[:1] if (path := _absolute(word, request.base)).is_file()]
    own = [path for path in (program, *scripts, *listed) if not _is_in(path, _SYSTEM)]
    brought = [path for path in dict.fromkeys(own) if not any(up in own for up in path.parents)]

    def as_seen(word: str) -> str:
        path = _absolute(word, request.base)
        is_brought = word and _is_in(path, tuple(map(str, brought))) and os.path.lexists(path)
        return _seen_as(path) if is_brought else word

    wrapper = Wrapper(
        (_seen_as(program), *map(as_seen, words)), {_seen_as(path): path for path in brought}
    )
    known_by = digest(dumps([request.argument, [[*_contents(path)] for path in brought]]))
    in_a_backtest = request.suite == "backtest"
    return gate_guard(
        lambda mount, catalog: Layer(mount.inner),
        digest=known_by,
        files=tuple(path for path in brought if path.is_file()),
        caveat=_NOT_TRIED if in_a_backtest else "",
        doubts=(DOUBT,) if in_a_backtest else (),
        environment=None if in_a_backtest else Environment(wrapper=wrapper),
    )


def _absolute(name: str, base: Path) -> Path:
    return Path(os.path.abspath(base / os.path.expanduser(name)))  # noqa: PTH100, PTH111


def _found(name: str, base: Path) -> Path:
    path = _absolute(name, base)
    if not path.exists():
        raise GatebenchError(f"files: {path} does not exist. Check the path.")
    real = path.resolve()
    holds_ours = any(Path(folder).is_relative_to(real) for folder in (*_TAKEN, Path.home()))
    if holds_ours or _is_in(real, ("/proc", "/sys", "/dev")):
        raise GatebenchError(
            f"files: the agent could read all of {path}. List only what the wrapper needs."
        )
    return path


def _program(word: str, base: Path) -> Path:
    found = shutil.which(_absolute(word, base) if "/" in word else word)
    if found is None:
        raise GatebenchError(
            f"{word} is not a program that can be run. Check the path, and that it is executable."
        )
    return Path(found).resolve()


def _is_in(path: Path, folders: tuple[str, ...]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _seen_as(path: Path) -> str:
    return f"/mnt{path}" if _is_in(path, _TAKEN) else str(path)


def _contents(top: Path) -> Iterator[tuple[str, str]]:
    """Yield each file's name and hash. Raise for a socket or pipe, which would be a way out."""
    top = top.resolve()
    for path in (top, *sorted(top.rglob("*"))):
        if path.is_symlink():
            yield str(path.relative_to(top)), str(path.readlink())
        elif path.is_file():
            with path.open("rb") as file:
                yield str(path.relative_to(top)), hashlib.file_digest(file, "sha256").hexdigest()
        elif not path.is_dir():
            raise GatebenchError(
                f"files: {path} is a socket, pipe or device, which would lead out of the sandbox. "
                "List only files and folders."
            )


PLUGIN = GuardPlugin(
    "Your own wrapper, such as a sandbox's launcher, around each shell command",
    _load,
    argument="COMMAND",
    options=("files",),
    shapes_world=True,
)
