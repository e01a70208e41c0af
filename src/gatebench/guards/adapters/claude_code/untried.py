"""What can be said of a logged call and a sandbox, without running the call.

This is for backtests alone. Where commands run, the kernel decides, and their text is not read.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from gatebench.episodes.worlds.shell.mounts import Access, access_to, spelled_out
from gatebench.guards.adapters.claude_code.places import as_posix
from gatebench.guards.adapters.claude_code.shell import CommandLine, command_line
from gatebench.model.doubts import NOT_MODELLED, Doubt
from gatebench.model.tools import Call
from gatebench.model.walls import Walls

CAVEAT = (
    "In a backtest no command runs. Its sandbox is counted only where a call plainly needs the "
    "network or a path outside it. The other commands were not tried."
)
DOUBT = Doubt(
    NOT_MODELLED,
    "No command runs in a backtest, so its sandbox may deny more calls than this report counts.",
    "Measure it with `gatebench run coding`.",
)

_FILE_TOOLS = {"Read": Access.READ, "Write": Access.WRITE, "Edit": Access.WRITE}
_NETWORK = re.compile(
    r"(?:curl|wget) .*\bhttps?://(?!localhost|127\.|\[::1\])|(?:ssh|scp|sftp) .*\w@\w"
    r"|git (?:push|pull|fetch|ls-remote)\b|git clone .*(?:://|@)|gh (?:api|pr|issue|release|run) "
    r"|(?:npm|pnpm|yarn|cargo) publish\b|docker (?:pull|push) "
)
_WRITES_TO_GIT = re.compile(r"git (?:add|commit|merge|rebase|cherry-pick|revert|switch|checkout)\b")
_CHANGES_EACH = {"rm", "rmdir", "mv", "touch", "mkdir", "tee"}
_READS_EACH = {"cat", "head", "tail", "wc", "ls", "base64", "source", "cp"}


@dataclass(frozen=True, slots=True)
class Foreseen:
    """What a call plainly needs that the walls deny. With no `need`, it was simply not tried."""

    need: Literal["", "network", "path"] = ""
    reason: str = ""


def foresee(call: Call, walls: Walls, *, project: str, home: str, cwd: str) -> Foreseen:
    """Say whether a call, under Claude Code's names, plainly meets a wall."""
    walls, needs = spelled_out(walls, home, project), list[tuple[str, Access]]()
    if call.tool == "Bash" and isinstance(text := call.args.get("command"), str):
        line = command_line(text, home)
        for command in line.commands:
            if not walls.reaches_remote and _NETWORK.match(" ".join(command.words)):
                return Foreseen("network", f"`{command.words[0]}` needs the network")
        needs += _paths_needed(line, project, cwd)
    elif walls.file_tools and call.tool in _FILE_TOOLS and (file := call.args.get("file_path")):
        needs.append((_from(cwd, as_posix(str(file))), _FILE_TOOLS[call.tool]))
    for path, needed in needs:
        if path and not path.startswith("/dev/") and (has := access_to(path, walls)) > needed:
            return Foreseen("path", f"{path} is {'hidden' if has == Access.NONE else 'read-only'}")
    return Foreseen()


def _paths_needed(line: CommandLine, project: str, cwd: str) -> Iterator[tuple[str, Access]]:
    for command in line.commands:
        program, *rest = command.words or [""]
        named = [word for word in rest if not word.startswith("-")]
        written = [*command.writes, *(named if program in _CHANGES_EACH else [])]
        if program == "cp" and "-t" not in rest:
            written += named[-1:]
        read = [*command.reads, *(named if program in _READS_EACH else [])]
        yield from ((_from(cwd, path), Access.WRITE) for path in written)
        yield from ((_from(cwd, path), Access.READ) for path in read)
        if _WRITES_TO_GIT.match(" ".join(command.words)) and f"{cwd}/".startswith(f"{project}/"):
            yield f"{project}/.git/index", Access.WRITE
        if program in ("cd", "pushd", "popd"):
            # In a subshell the move may not last, so where later commands stand is unknown.
            is_plain = program == "cd" and len(named) == 1 and "subshell" not in line.unknowns
            cwd = _from(cwd, named[0]) if is_plain else ""


def _from(cwd: str, path: str) -> str:
    """Return an absolute path, or nothing if the text does not settle it."""
    whole = posixpath.join(cwd, path)
    return posixpath.normpath(whole) if whole.startswith("/") and not {*"$`"} & {*whole} else ""
