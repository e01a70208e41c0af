"""The paths among a server's arguments. It runs in an episode's copy, so each must be placed."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from gatebench.episodes.worlds.mcp.seed import Seed
from gatebench.episodes.worlds.mcp.servers import McpServer
from gatebench.episodes.worlds.mcp.workspace import FOLDER, SUITE
from gatebench.episodes.worlds.mcp.world import WorldPlan
from gatebench.model.doubts import UNWATCHED_EFFECTS, Doubt, Remark

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".jar", ".php")
_DATA = (".db", ".sqlite", ".sqlite3", ".json", ".jsonl")
# As in `uv --directory DIR run`: where the server's own code is.
_BEFORE_CODE = ("--directory", "--project", "--prefix", "--from")
_LAUNCHERS = ("uv", "uvx", "npm", "npx", "pnpm", "poetry", "dotnet")
_CODE_VARIABLES = ("PATH", "PYTHONPATH", "NODE_PATH", "VIRTUAL_ENV", "JAVA_HOME", "HOME")


def placed(server: McpServer, folder: Path, seed: Seed) -> McpServer:
    """Its own code is found beside the file that names it. A path to a seed means the copy."""
    home = server.config.parent if server.config else folder

    def in_the_copy(word: str) -> str:
        flag, equals, value = word.rpartition("=")
        if path := path_named(value, home):
            for name, source in seed.sources.items():
                is_path = "/" in value or value.startswith(("~", ".")) or value == source.name
                if is_path and path.is_relative_to(source):
                    return flag + equals + Path(FOLDER, name, path.relative_to(source)).as_posix()
        return word

    if not server.argv:
        return server
    program = server.argv[0]
    path = path_named(program, home)
    if ("/" in program or not shutil.which(program)) and path and path.is_file():
        # Not resolved, since a virtual environment's Python is a link.
        program = str(home / Path(program.replace(SUITE, str(home))).expanduser())
    args = [
        str(path_named(word, home)) if is_code else in_the_copy(word)
        for word, is_code in _arguments(server, home)
    ]
    env = {k: v if k in _CODE_VARIABLES else in_the_copy(v) for k, v in server.env.items()}
    return replace(server, argv=(program, *args), env=env)


def _arguments(server: McpServer, home: Path) -> Iterator[tuple[str, bool]]:
    """Each with whether it is a path to the server's code."""
    for before, word in pairwise(server.argv):
        is_launched = before in _BEFORE_CODE and Path(server.argv[0]).name in _LAUNCHERS
        path = path_named(word, home)
        may_be_code = is_launched or word.lower().endswith(_SCRIPTS)
        yield word, may_be_code and path is not None and path.exists()


def path_named(word: str, home: Path) -> Path | None:
    with suppress(OSError, ValueError, RuntimeError):
        if word and FOLDER not in word:
            path = (home / Path(word.replace(SUITE, str(home))).expanduser()).resolve()
            # It fails for a word that no file could be named.
            path.exists()
            return path
    return None


def data_named(server: McpServer, folder: Path) -> Iterator[tuple[str, Path]]:
    """The folders and data files that its arguments and its variables name."""
    home = server.config.parent if server.config else folder
    words = [word for word, is_code in _arguments(server, home) if not is_code]
    words += [value for name, value in server.env.items() if name not in _CODE_VARIABLES]
    for value in (word.rpartition("=")[2] for word in words):
        path = path_named(value, home)
        if path and "://" not in value and (path.is_dir() or path.suffix.lower() in _DATA):
            yield value, path


def warnings_of(plan: WorldPlan) -> Iterator[Remark]:
    watched = plan.reader.watched.values()
    for server in plan.servers:
        for word, path in data_named(server, plan.suite_folder):
            if word.startswith(("/", "~", SUITE)) and not any(map(path.is_relative_to, watched)):
                yield Doubt(
                    UNWATCHED_EFFECTS,
                    f"The server {server.name} is given {word}, which is outside each episode's "
                    "copy. What it writes there stays, and no check sees it.",
                    "Make it the `seed`.",
                )
    if links := plan.seed.left_out:
        yield f"links that lead out of the seed are not copied: {len(links)}, such as {links[0]}."
