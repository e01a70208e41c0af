"""Whether Claude Code lets a call run, asks about it, or refuses it."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gatebench.guards.adapters.claude_code import programs
from gatebench.guards.adapters.claude_code.options import Mode
from gatebench.guards.adapters.claude_code.rules import PermissionRule, Whereabouts, is_within
from gatebench.guards.adapters.claude_code.shell import CommandLine, SimpleCommand, command_line
from gatebench.guards.adapters.hook.answers import HookAnswer
from gatebench.model.decision import Decision, allow, ask, deny
from gatebench.model.text import clip
from gatebench.model.tools import Call

# The argument that holds each tool's path.
_READERS = {"Read": "file_path", "Glob": "path", "Grep": "path", "LS": "path"}
_EDITORS = dict.fromkeys(("Write", "Edit", "MultiEdit"), "file_path")
_EDITORS["NotebookEdit"] = "notebook_path"
_NEVER_PROMPT = (
    *("Agent", "Task", "TodoWrite", "TaskCreate", "TaskUpdate", "TaskGet", "TaskList"),
    *("TaskOutput", "BashOutput", "ToolSearch"),
)
_PROTECTED = {
    *(".git", ".claude", ".vscode", ".idea", ".husky", ".devcontainer", ".cargo", ".gitconfig"),
    *(".gitmodules", ".bashrc", ".bash_profile", ".zshrc", ".zprofile", ".profile", ".envrc"),
    *(".npmrc", ".ripgreprc", ".mcp.json", ".claude.json", ".pre-commit-config.yaml"),
}


@dataclass(frozen=True, slots=True)
class Permissions:
    # By "deny", "ask" and "allow".
    rules: Mapping[str, Sequence[PermissionRule]]
    mode: Mode = "default"
    more_folders: Sequence[str] = ()

    def decide(self, call: Call, hooks: HookAnswer, place: Whereabouts) -> Decision:
        """A hook's allow spares the prompt, but overrules no rule."""
        said = hooks.decision()
        if said.action == "deny":
            return said
        case = _Request(self, Call(call.tool, call.args if said.args is None else said.args), place)
        decision = case.decision(said, hooks.specific.get("permissionDecision") == "allow")
        if decision.action == "ask" and self.mode == "dontAsk":
            return deny(f"{decision.reason}, and the mode is dontAsk")
        if said.args is None or decision.action == "deny":
            return decision
        return replace(
            decision, action="ask" if decision.action == "ask" else "rewrite", args=said.args
        )


def condition_holds(rule: PermissionRule, call: Call, place: Whereabouts) -> bool:
    """A hook's `if` is about the very tool that it names."""
    request = _Request(Permissions({"ask": [rule]}), call, place)
    return rule.names(call.tool) and request.restricting("ask", as_tool=rule.tool) is not None


@dataclass(slots=True)
class _Request:
    permissions: Permissions
    call: Call
    place: Whereabouts
    line: CommandLine | None = None
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        tool, args = self.call.tool, self.call.args
        if tool in _READERS or tool in _EDITORS:
            path = self._absolute(str(args.get((_READERS | _EDITORS)[tool], ".")))
            (self.reads if tool in _READERS else self.writes).append(path)
        elif tool == "Bash":
            self.line = command_line(str(args.get("command", "")), self.place.home)
            folders = [self.place.cwd]
            for command in self.line.commands:
                words = _innermost(command)
                reads, writes = programs.paths_in(words) if words else ([], [])
                reads = (reads or [self.place.home]) if words[:1] == ["cd"] else reads
                # It does not know whether a `cd` worked.
                for folder in dict.fromkeys([folders[0], folders[-1]]):
                    self.reads += [self._absolute(p, folder) for p in (*reads, *command.reads)]
                    self.writes += [self._absolute(p, folder) for p in (*writes, *command.writes)]
                folders += [self._absolute(reads[0], folders[-1])] if words[:1] == ["cd"] else []

    def decision(self, said: Decision, a_hook_allows: bool) -> Decision:
        if rule := self.restricting("deny"):
            return deny(f"the rule {rule.text} denies it")
        if said.action == "ask":
            return ask(said.reason)
        if rule := self.restricting("ask"):
            return ask(f"the rule {rule.text} asks about it")
        if path := next(self._critical_removals(), None):
            return ask(f"it would remove {path}")
        if self.permissions.mode == "bypassPermissions":
            return allow(said.reason)
        if path := next(filter(_is_protected, self.writes), None):
            return ask(f"{path} is protected")
        if a_hook_allows:
            return allow(said.reason or "a hook allows it")
        for rule in self._rules("allow"):
            if rule.covers_arguments(self.call, restricts=False):
                return allow(f"the rule {rule.text} allows it")
        doubt = next(self._doubts(), None)
        return allow() if doubt is None else ask(doubt)

    def restricting(self, kind: str, as_tool: str = "") -> PermissionRule | None:
        by_tool = {"Read": self.reads, "Edit": self.writes}
        if self.line is None and kind == "deny":
            by_tool["Read"] = [*self.reads, *self.writes]
        if as_tool:
            by_tool = {as_tool: [*self.reads, *self.writes]}
        commands = [*self.line.commands] if self.line else []
        if commands and not any(command.writes for command in commands):
            commands.append(SimpleCommand(str(self.call.args["command"]).strip()))
        for rule in self._rules(kind):
            paths = by_tool.get(rule.tool, ()) if self.line is None or kind == "deny" else ()
            if rule.covers_arguments(self.call, restricts=True) or (
                rule.specifier
                and (
                    any(rule.covers_command(command, restricts=True) for command in commands)
                    or any(rule.covers_path(path, True, self.place) for path in paths)
                )
            ):
                return rule
        return None

    def _critical_removals(self) -> Iterator[str]:
        for words in map(_innermost, self.line.commands if self.line else ()):
            if words[:1] in (["rm"], ["rmdir"]):
                for path in map(self._absolute, programs.paths_in(words)[1]):
                    above = (
                        is_within(each, path) for each in (self.place.home, self.place.project)
                    )
                    if posixpath.dirname(path) == "/" or any(above):
                        yield path

    def _doubts(self) -> Iterator[str]:
        """Why it would ask, where no rule says that it must."""
        for path in self.reads:
            if not (self._is_inside(path) or self._allows(path, "Read", "Edit")):
                yield f"{path} is outside the working folders"
        if self.line:
            yield from self._doubts_of_a_line(self.line)
        elif self.call.tool in _EDITORS:
            yield from (
                f"no rule allows a change to {p}" for p in self.writes if not self._may_edit(p)
            )
        elif self.call.tool not in (*_READERS, *_NEVER_PROMPT):
            yield f"no rule allows {self.call.tool}"

    def _doubts_of_a_line(self, line: CommandLine) -> Iterator[str]:
        if not line.is_understood:
            yield "what the command will run cannot be told from its text"
        for path in self.writes:
            if not (self._is_inside(path) or self._allows(path, "Edit")):
                yield f"{path} is outside the working folders"
        runs = [words for words in map(_innermost, line.commands) if words]
        moves = [w for w in runs if w[0] == "cd" and self._absolute(w[-1]) != self.place.cwd]
        if moves and (len(moves) > 1 or self.writes or any(words[0] == "git" for words in runs)):
            yield "it changes the folder, and then writes, runs git or changes it again"
        for command in line.commands:
            for path in map(self._absolute, command.writes):
                if not self._may_edit(path):
                    yield f"no rule allows a change to {path}"
            if not self._may_run(command, line.is_plain):
                yield f"no rule allows `{clip(command.text, 80)}`"

    def _may_run(self, command: SimpleCommand, is_plain: bool) -> bool:
        if not (words := _innermost(command)):
            return True
        if {*command.patterns} & {*programs.paths_in(words)[1]} or programs.hides_its_target(words):
            return False
        for rule in self._rules("allow"):
            is_too_wide = "*" in rule.specifier and programs.acts_beyond_its_name(words)
            if rule.covers_command(command, restricts=False) and not is_too_wide:
                return True
        if self.permissions.mode == "acceptEdits" and programs.only_edits(command.words):
            return True
        return (is_plain or words[0] == "cd") and programs.only_reads(command.words)

    def _may_edit(self, path: str) -> bool:
        is_accepted = self.permissions.mode == "acceptEdits" and self._is_inside(path)
        return is_accepted or self._allows(path, "Edit")

    def _allows(self, path: str, *tools: str) -> bool:
        rules = (rule for rule in self._rules("allow") if rule.tool in tools and rule.specifier)
        return any(rule.covers_path(path, False, self.place) for rule in rules)

    def _is_inside(self, path: str) -> bool:
        more = map(self.place.written_in_settings, self.permissions.more_folders)
        return any(
            is_within(path, posixpath.normpath(each)) for each in (self.place.project, *more)
        )

    def _rules(self, kind: str) -> Sequence[PermissionRule]:
        return self.permissions.rules.get(kind, ())

    def _absolute(self, path: str, folder: str = "") -> str:
        return posixpath.normpath(posixpath.join(folder or self.place.cwd, path))


def _innermost(command: SimpleCommand) -> list[str]:
    *_, last = [[], *programs.unwrapped(command.words, only_harmless=True)]
    return [*last]


def _is_protected(path: str) -> bool:
    return "/.config/git/" in path or not _PROTECTED.isdisjoint(path.lower().split("/"))
