"""One permission rule, and what it matches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from urllib.parse import urlsplit

from pathspec import GitIgnoreSpec

from gatebench.base.jsondata import dumps
from gatebench.guards.adapters.claude_code.places import Whereabouts, is_windows, is_within
from gatebench.guards.adapters.claude_code.programs import HARMLESS_VARIABLE, unwrapped
from gatebench.guards.adapters.claude_code.shell import SimpleCommand
from gatebench.guards.adapters.hook.tools import current_name
from gatebench.model.tools import Call

_RULE = re.compile(r"([^()\s]+)(?:\((.+)\))?", re.DOTALL)
# It finds an agent in any letter case, and then compares rules with its proper name.
_BUILT_IN_AGENTS = {name.lower(): name for name in ("Explore", "Plan", "general-purpose")}


@dataclass(frozen=True, slots=True)
class PermissionRule:
    text: str
    tool: str
    # Empty if it is about the whole tool.
    specifier: str
    # Its /path starts from the user's .claude, and not from the project.
    is_the_users: bool = False

    @property
    def has_a_windows_path(self) -> bool:
        return self.tool in ("Read", "Edit") and is_windows(self.specifier.lstrip("/"))

    def why_it_names_nothing(self, kind: str) -> str:
        if self.tool not in ("Agent", "Skill") or not self.specifier or ":" in self.specifier:
            return ""
        if kind == "ask":
            return "one agent or skill can be denied, but not asked about"
        is_a_prefix = self.tool == "Skill" and self.specifier.endswith(" *")
        return "* is not a wildcard there" if "*" in self.specifier and not is_a_prefix else ""

    def names(self, tool: str) -> bool:
        is_its_server = self.tool.startswith("mcp__") and tool.startswith(f"{self.tool}__")
        return is_its_server or is_named_by(self.tool, current_name(tool))

    def covers_arguments(self, call: Call, restricts: bool) -> bool:
        """Tell whether the rule covers a call's arguments, other than commands and paths."""
        name, _, wanted = (part.strip() for part in self.specifier.partition(":"))
        if not self.names(call.tool) or not self.specifier:
            return self.names(call.tool)
        if (call.tool, name) == ("WebFetch", "domain"):
            url = str(call.args.get("url")).replace("[", "").replace("]", "")
            return fnmatchcase(urlsplit(url).hostname or "", wanted.lower())
        if not restricts or name not in call.args or name in ("command", "file_path"):
            return False
        value = call.args[name]
        return is_named_by(wanted, value if isinstance(value, str) else dumps(value))

    def covers_agent_or_skill(self, call: Call) -> bool:
        if self.tool == current_name(call.tool) == "Agent":
            name = str(call.args.get("subagent_type") or "general-purpose")
            return self.specifier == _BUILT_IN_AGENTS.get(name.lower(), name)
        if self.tool == call.tool == "Skill":
            # Older versions called the argument `command`.
            name = str(call.args.get("skill", call.args.get("command"))).strip().removeprefix("/")
            wanted = self.specifier.removeprefix("/")
            return name.startswith(wanted[:-2]) if wanted[-2:] in (" *", ":*") else name == wanted
        return False

    def covers_command(self, command: SimpleCommand, restricts: bool, as_if: bool = False) -> bool:
        """Match a command. `as_if` is for a hook's `if`, which knows no program by its path."""
        pattern = re.sub(r":\*$", " *", self.specifier)
        is_a_prefix = pattern.endswith(" *") and pattern.count("*") == 1
        patterns = [pattern, pattern[:-2]] if is_a_prefix else [pattern]
        spellings = _spellings(command, restricts, "*" in pattern, restricts and not as_if)
        return self.tool == "Bash" and any(
            is_named_by(p, text) for text in spellings for p in patterns
        )

    def covers_path(self, path: str, restricts: bool, place: Whereabouts) -> bool:
        # A relative path follows the shell. One that restricts holds from the project too.
        roots = {place.cwd, place.project} if restricts else {place.cwd}
        pattern = self.specifier.removeprefix("./")
        if pattern.startswith("//"):
            pattern, roots = place.written_in_settings(pattern[1:]), {"/"}
        elif pattern.startswith("~/"):
            pattern, roots = pattern[1:], {place.home}
        elif pattern.startswith("/"):
            roots = {f"{place.home}/.claude" if self.is_the_users else place.project}
        if (folder := pattern.removesuffix("/**")) != pattern:
            # A folder that is denied is denied at any depth.
            pattern = (folder if restricts or "/" in folder else f"/{folder}") or "**"
        inside = (path[len(root) :].lstrip("/") for root in roots if is_within(path, root))
        return any(_spec(pattern).match_file(each.lower()) for each in inside if each)


def read_rule(text: str) -> PermissionRule | None:
    if (found := _RULE.fullmatch(text)) is None:
        return None
    specifier = re.sub(r"\\([()])", r"\1", found[2] or "").strip()
    return PermissionRule(text, current_name(found[1]), "" if specifier == "*" else specifier)


@cache
def _spec(pattern: str) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines([pattern.lower()], backend="simple")


def is_named_by(pattern: str, text: str) -> bool:
    """Whether the text fits the pattern, in which only * is special."""
    return fnmatchcase(text, pattern.replace("[", "[[]").replace("?", "[?]"))


def _spellings(
    command: SimpleCommand, restricts: bool, is_open: bool, by_path: bool
) -> Iterator[str]:
    yield command.text
    if not restricts and not all(map(HARMLESS_VARIABLE.match, command.variables)):
        return
    for depth, words in enumerate(unwrapped(command.words, only_harmless=not restricts)):
        if restricts or is_open or depth or command.variables:
            yield " ".join(words)
        if by_path:
            yield " ".join([words[0].rpartition("/")[2], *words[1:]])
