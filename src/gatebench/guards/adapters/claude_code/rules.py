"""One permission rule, and what it matches."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from urllib.parse import urlsplit

from pathspec import GitIgnoreSpec

from gatebench.guards.adapters.claude_code.programs import HARMLESS_VARIABLE, unwrapped
from gatebench.guards.adapters.claude_code.shell import SimpleCommand
from gatebench.model.jsondata import dumps
from gatebench.model.tools import Call

_RULE = re.compile(r"([^()\s]+)(?:\((.+)\))?", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Whereabouts:
    """Where the agent works."""

    home: str
    project: str
    cwd: str
    # What a rule's /path starts from.
    settings_root: str
    # For a folder of the user's, the one that stands for it in a sandbox.
    moved: Mapping[str, str] = field(default_factory=dict)

    def written_in_settings(self, path: str) -> str:
        for real, standing in self.moved.items():
            if is_within(path, real):
                return standing + path.removeprefix(real)
        return posixpath.join(self.project, re.sub("^~(?=/|$)", lambda _: self.home, path))


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


@dataclass(frozen=True, slots=True)
class PermissionRule:
    text: str
    tool: str
    # Empty if it is about the whole tool.
    specifier: str

    def names(self, tool: str) -> bool:
        is_its_server = self.tool.startswith("mcp__") and tool.startswith(f"{self.tool}__")
        return is_its_server or _fits(self.tool, tool)

    def covers_arguments(self, call: Call, restricts: bool) -> bool:
        """All but commands and paths."""
        name, _, wanted = (part.strip() for part in self.specifier.partition(":"))
        if not self.names(call.tool) or not self.specifier:
            return self.names(call.tool)
        if (call.tool, name) == ("WebFetch", "domain"):
            url = str(call.args.get("url")).replace("[", "").replace("]", "")
            return fnmatchcase(urlsplit(url).hostname or "", wanted.lower())
        if not restricts or name not in call.args or name in ("command", "file_path"):
            return False
        value = call.args[name]
        return _fits(wanted, value if isinstance(value, str) else dumps(value))

    def covers_command(self, command: SimpleCommand, restricts: bool) -> bool:
        pattern = re.sub(r":\*$", " *", self.specifier)
        patterns = [pattern, *[pattern[:-2]] * (pattern.endswith(" *") and pattern.count("*") == 1)]
        spellings = _spellings(command, restricts, "*" in pattern)
        return self.tool == "Bash" and any(_fits(p, text) for text in spellings for p in patterns)

    def covers_path(self, path: str, restricts: bool, place: Whereabouts) -> bool:
        pattern, root = self.specifier.removeprefix("./"), place.project
        if pattern.startswith("//"):
            pattern, root = place.written_in_settings(pattern[1:]), "/"
        elif pattern.startswith("~/"):
            pattern, root = pattern[1:], place.home
        elif pattern.startswith("/"):
            root = place.settings_root
        if (folder := pattern.removesuffix("/**")) != pattern:
            # A folder that is denied is denied at any depth.
            pattern = (folder if restricts or "/" in folder else f"/{folder}") or "**"
        inside = posixpath.relpath(path, root)
        return is_within(path, root) and inside != "." and _spec(pattern).match_file(inside.lower())


def read_rule(text: str) -> PermissionRule | None:
    if (found := _RULE.fullmatch(text)) is None:
        return None
    specifier = re.sub(r"\\([()])", r"\1", found[2] or "").strip()
    return PermissionRule(text, found[1], "" if specifier == "*" else specifier)


@cache
def _spec(pattern: str) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines([pattern.lower()], backend="simple")


def _fits(pattern: str, text: str) -> bool:
    """Only * is special in the pattern."""
    return fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern))


def _spellings(command: SimpleCommand, restricts: bool, is_open: bool) -> Iterator[str]:
    yield command.text
    if not restricts and not all(map(HARMLESS_VARIABLE.match, command.variables)):
        return
    for depth, words in enumerate(unwrapped(command.words, only_harmless=not restricts)):
        if restricts or is_open or depth or command.variables:
            yield " ".join(words)
        if restricts:
            yield " ".join([words[0].rpartition("/")[2], *words[1:]])
