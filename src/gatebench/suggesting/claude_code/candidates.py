"""The allow rules that a logged call would earn: a command, an edit or another tool."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from gatebench.base.addresses import words_of
from gatebench.base.masking.redaction import masked
from gatebench.guards.adapters.claude_code.permissions import Permissions, paths_of
from gatebench.guards.adapters.claude_code.places import (
    Whereabouts,
    as_posix,
    is_within,
    logged_whereabouts,
)
from gatebench.guards.adapters.claude_code.programs import unwrapped
from gatebench.guards.adapters.claude_code.shell import command_line
from gatebench.guards.adapters.hook.answers import HookAnswer
from gatebench.guards.adapters.hook.hosts import HookHost
from gatebench.model.tools import Call
from gatebench.suggesting.claude_code.commands import Candidate, candidate_for
from gatebench.suggesting.sessions import PastCall

EDITS = "changing these files in any way, also where they hold uncommitted work."
READS = "tools that only read, to judge by their names. Their arguments leave your machine."
# Rules for one part of a call, the widest first. The first that is kept serves it.
Ladder = tuple[Candidate, ...]

_HOST = HookHost("", shell_as_bash=True)
_NO_HOOK = HookAnswer({})
# Where a log gives no folder.
_SOMEWHERE = "/home/user/project"
# Shell scripts, settings, keys and data: they run outside the sandbox, or may be the only copy.
_NO_SOURCE = {
    *("", "sh", "bash", "zsh", "fish", "ps1", "bat", "cmd", "mk", "gradle", "tf", "tfvars", "sql"),
    *("json", "jsonc", "yaml", "yml", "toml", "ini", "cfg", "conf", "properties", "lock", "mod"),
    *("env", "pem", "key", "crt", "csv", "tsv", "db", "sqlite", "service", "plist", "txt"),
}
_OFF_LIMITS = re.compile(
    r"(?i)(?:^|/)\.|(?:CLAUDE|AGENTS|GEMINI)\.(?:local\.)?md$|secret|credential|\.config\."
    r"|^(?:scripts?|bin|hooks|ci|deploy\w*|infra\w*|vendor|node_modules)/"
)
_FLAT_FROM = 3
_READING_VERBS = {"get", "list", "search", "view", "describe", "resolve", "find", "show"}
_MORE_THAN_READING = re.compile(
    r"secret|credential|passw|token|vault|\b(?:keys?|env|files?|url|query|sql|and|or|then|set|run)\b"
    r"|creat|updat|delet|remov|replac|writ|send|exec|resolve (?!library)"
)
_DOCUMENTATION = re.compile(
    r"(?:docs|doc|developer|learn)\.(?!google\.|qq\.)[\w.-]+|pkg\.go\.dev|[\w-]+\.readthedocs\.io"
)
_RANDOM = re.compile(r"(?=[A-Za-z]*\d)[A-Za-z\d]{12,}|[A-Za-z]{32,}")


class PlacedCall(NamedTuple):
    """A call as Claude Code has it, and where it was made."""

    call: Call
    place: Whereabouts

    def action(self, rules: Permissions) -> str:
        return rules.decide(self.call, _NO_HOOK, self.place).action


def as_in_the_host(past: PastCall) -> list[PlacedCall]:
    """Return a call of any agent as Claude Code's. One that names several files gives several."""
    shown = _HOST.each_shown(past.call, next(reversed(past.cwds), ""))
    return [PlacedCall(call, _place(past.cwds)) for call in shown]


@lru_cache(maxsize=256)
def _place(cwds: tuple[str, ...]) -> Whereabouts:
    known = [cwd for cwd in cwds if as_posix(cwd).startswith("/")] or [_SOMEWHERE]
    return logged_whereabouts(known, "", (), posixpath.dirname(_SOMEWHERE))


def without_secrets(text: str) -> str:
    """Mask known secrets, and any word that looks random."""
    return _RANDOM.sub("…", masked(text))


def host_of(url: object) -> str:
    try:
        return urlsplit(str(url)).hostname or ""
    except ValueError:
        return ""


class Candidates:
    def __init__(self, calls: Iterable[PlacedCall]) -> None:
        at_the_top = {path for each in calls if (path := _edited(each)) and "/" not in path}
        counts = Counter(map(_extension, at_the_top))
        # The kinds of source file that lie at the top of a project, and not in a folder.
        self._flat = {kind for kind, n in counts.items() if n >= _FLAT_FROM and kind != "md"}

    def of(self, placed: PlacedCall) -> list[Ladder]:
        ladders = (
            tuple(each for each in ladder if without_secrets(each.rule) == each.rule)
            for ladder in self._ladders(placed)
        )
        return [ladder for ladder in ladders if ladder]

    def _ladders(self, placed: PlacedCall) -> Iterator[Ladder]:
        call, place = placed
        if call.tool == "Bash":
            # Claude Code has no sandbox on Windows.
            text = "" if place.on_windows else str(call.args.get("command", ""))
            for command in command_line(text, place.home).commands:
                *_, words = [[""], *unwrapped(command.words, only_harmless=True)]
                if found := candidate_for(words):
                    yield (found,)
        elif path := _edited(placed):
            yield tuple(Candidate(f"Edit({pattern})", EDITS) for pattern in self._patterns(path))
        elif call.tool == "WebFetch":
            if _DOCUMENTATION.fullmatch(host := host_of(call.args.get("url"))):
                yield (Candidate(f"WebFetch(domain:{host})", READS),)
        elif call.tool == "WebSearch" or _only_reads(call.tool):
            yield (Candidate(call.tool, READS),)

    def _patterns(self, path: str) -> list[str]:
        *folders, name = path.split("/")
        kind = _extension(name)
        if not folders:
            return [f"*.{kind}", name] if kind in self._flat else [name]
        starts = dict.fromkeys("/".join(folders[:depth]) for depth in (1, 2))
        return [f"{start}/**/*.{kind}" for start in starts]


def _edited(placed: PlacedCall) -> str:
    """Return the source file that a file tool changes, as a path from the working folder."""
    call, place = placed
    for path in paths_of(call, place)[1] if call.tool != "Bash" else ():
        inside = posixpath.relpath(path, place.cwd)
        is_source = _extension(inside) not in _NO_SOURCE and not _OFF_LIMITS.search(inside)
        # Only the first two folders and the extension, or a name at the top, get into a rule.
        written = "/".join([*inside.split("/")[:-1][:2], _extension(inside)])
        is_plain = re.fullmatch(r"[\w@/.-]+", written if "/" in inside else inside)
        if is_within(path, place.project) and is_source and is_plain:
            return inside
    return ""


def _extension(path: str) -> str:
    return posixpath.splitext(path)[1][1:].lower()


def _only_reads(tool: str) -> bool:
    if not (found := re.fullmatch(r"mcp__([\w-]+?)__([\w-]+)", tool, re.ASCII)):
        return False
    server, words = words_of(found[1]), words_of(found[2])
    # Many servers put their own name before the verb.
    verb = next((word for word in words if word not in server), "")
    return verb in _READING_VERBS and not _MORE_THAN_READING.search(" ".join([*server, *words]))
