"""Whether Claude Code lets a call run, asks about it, or refuses it."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from gatebench.base.text import clip
from gatebench.guards.adapters.claude_code import programs
from gatebench.guards.adapters.claude_code.places import Whereabouts, is_protected, is_within
from gatebench.guards.adapters.claude_code.rules import PermissionRule
from gatebench.guards.adapters.claude_code.sandbox_settings import SandboxSettings
from gatebench.guards.adapters.claude_code.shell import CommandLine, SimpleCommand, command_line
from gatebench.guards.adapters.hook.answers import HookAnswer
from gatebench.guards.adapters.hook.options import Mode
from gatebench.guards.adapters.hook.tools import current_name
from gatebench.model.decision import Decision, allow, ask, deny
from gatebench.model.tools import Call

# The argument that holds each tool's path.
_READERS = {"Read": "file_path", "Glob": "path", "Grep": "path", "LS": "path", "LSP": "filePath"}
_READERS["NotebookRead"] = "notebook_path"
_EDITORS = dict.fromkeys(("Write", "Edit", "MultiEdit"), "file_path")
_EDITORS["NotebookEdit"] = "notebook_path"
_NEVER_PROMPT = {
    *("Agent", "Skill", "TodoWrite", "TodoRead", "TaskCreate", "TaskUpdate", "TaskGet", "TaskList"),
    *("TaskOutput", "TaskStop", "ToolSearch", "EnterPlanMode", "ExitWorktree", "ScheduleWakeup"),
    *("CronCreate", "CronDelete", "CronList", "ListAgents", "SendMessage", "ReportFindings"),
    *("TeamCreate", "TeamDelete", "PushNotification", "RemoteTrigger", "StructuredOutput"),
    *("ListMcpResourcesTool", "ReadMcpResourceTool", "WaitForMcpServers"),
}
# Their whole purpose is a person's answer, so no rule or mode spares it.
_ALWAYS_PROMPT = ("AskUserQuestion", "ExitPlanMode")
# A hook's `if` gives way to other syntax that hides what will run, and the hook runs.
_CLEAR_TO_A_CONDITION = {"ERROR", "subshell", "(", ")", "&", "arithmetic_expansion"}
_IN_ARGUMENTS = {"variable", "command_substitution"}
# The argument with which the model asks to run a command outside the sandbox.
OUTSIDE = "dangerouslyDisableSandbox"
# Syntax that hides what will run, and that the sandbox's auto-allow still accepts.
_CLEAR_TO_AUTO_ALLOW = {*_IN_ARGUMENTS, "heredoc", "braces"}


@dataclass(frozen=True, slots=True)
class Permissions:
    # By "deny", "ask" and "allow".
    rules: Mapping[str, Sequence[PermissionRule]]
    mode: Mode = "default"
    more_folders: Sequence[str] = ()
    # A prompt that no hook answers is a refusal.
    denies_prompts: bool = False
    sandbox: SandboxSettings = field(default_factory=SandboxSettings)

    def is_sandboxed(self, call: Call, place: Whereabouts) -> bool:
        return _Request(self, call, place).is_sandboxed()

    def access_to(self, names: Sequence[str]) -> Literal["allow", "ask", "deny"]:
        """Say what becomes of a sandboxed command's connection to a host, in this mode."""
        if (access := self.sandbox.access_to(names, self.rules)) != "ask":
            return access
        if self.mode == "bypassPermissions":
            return "allow"
        return "deny" if self.mode == "dontAsk" or self.denies_prompts else "ask"

    def outside(self, call: Call, place: Whereabouts) -> Decision:
        """Decide the retry of a command outside the sandbox, by the rules alone."""
        return self.decide(Call(call.tool, {**call.args, OUTSIDE: True}), HookAnswer({}), place)

    def decide(self, call: Call, hooks: HookAnswer, place: Whereabouts) -> Decision:
        """Decide a call by the rules. A hook's allow spares the prompt, but overrules no rule."""
        said = hooks.decision()
        if said.action == "deny":
            return said
        case = _Request(self, Call(call.tool, call.args if said.args is None else said.args), place)
        decision = case.decision(said, hooks.allows)
        if decision.action == "ask" and self.mode == "dontAsk":
            return deny(f"{decision.reason}, and the mode is dontAsk")
        if said.args is None or decision.action == "deny":
            return decision
        return replace(
            decision, action="ask" if decision.action == "ask" else "rewrite", args=said.args
        )

    def answered(
        self, call: Call, prompt: Decision, hooks: HookAnswer, place: Whereabouts
    ) -> Decision:
        """Settle a prompt, given the answer of the PermissionRequest hooks."""
        said = hooks.decision()
        if said.action == "deny":
            return said
        if said.args is not None:
            case = _Request(self, Call(call.tool, said.args), place)
            if rule := case.restricting("deny") or case.restricting("ask"):
                return deny(f"the rule {rule.text} covers the input that a hook wrote")
            return said
        if hooks.allows and call.tool not in _ALWAYS_PROMPT:
            action: Literal["allow", "rewrite"] = "allow" if prompt.args is None else "rewrite"
            return Decision(action, "a hook answers the prompt", prompt.args)
        return deny(f"{prompt.reason}, and prompts are denied") if self.denies_prompts else prompt


def paths_of(call: Call, place: Whereabouts) -> tuple[list[str], list[str]]:
    """Return the paths that a call plainly reads, and those that it writes."""
    request = _Request(Permissions({}), call, place)
    return request.reads, request.writes


def condition_holds(rule: PermissionRule, call: Call, place: Whereabouts) -> bool:
    """Whether a hook's `if` lets it run. That is about the very tool that it names."""
    if not rule.specifier:
        return rule.names(call.tool)
    request = _Request(Permissions({}), call, place)
    if rule.tool == "Bash" and request.line:
        unknowns = request.line.unknowns - _CLEAR_TO_A_CONDITION
        if re.fullmatch(r"[^\s*]+[ :]\*", rule.specifier):
            unknowns -= _IN_ARGUMENTS
        commands = request.commands()
        return bool(unknowns) or any(rule.covers_command(c, True, as_if=True) for c in commands)
    if call.tool == "WebFetch":
        return rule.covers_arguments(call, restricts=False)
    paths = [] if call.tool == "Grep" else [*request.reads, *request.writes]
    return rule.names(call.tool) and any(rule.covers_path(path, True, place) for path in paths)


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
            written = str(args.get((_READERS | _EDITORS)[tool]) or ".")
            path = self._absolute(self.place.with_home(written))
            if tool == "Glob":
                # The folders with which its pattern starts are a part of the path.
                fixed = re.split(r"[*?\[{]", str(args.get("pattern", "")))[0]
                path = self._absolute(re.sub(r"[^/\\]*$", "", fixed), path)
            (self.reads if tool in _READERS else self.writes).append(path)
        elif tool == "Bash" or (tool == "Monitor" and "command" in args):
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
        is_auto_allowed = self._is_auto_allowed()
        if rule := self.restricting("ask", only_specific=is_auto_allowed):
            return ask(f"the rule {rule.text} asks about it")
        if path := next(self._critical_removals(), None):
            return ask(f"it would remove {path}")
        if self.call.tool in _ALWAYS_PROMPT:
            return ask(f"{self.call.tool} always waits for a person")
        if self.permissions.mode == "bypassPermissions":
            return allow(said.reason)
        if is_auto_allowed:
            return allow("it runs in the sandbox")
        if path := next(filter(self._is_protected, self.writes), None):
            return ask(f"{path} is protected")
        if a_hook_allows:
            return allow(said.reason or "a hook allows it")
        if self._leaves_the_sandbox():
            is_allowed = self._all_fit(self._rules("allow")) and not any(self._doubts())
            return allow() if is_allowed else ask("it would run outside the sandbox")
        for rule in self._rules("allow"):
            if self._covers(rule, restricts=False):
                return allow(f"the rule {rule.text} allows it")
        doubt = next(self._doubts(), None)
        return allow() if doubt is None else ask(doubt)

    def is_sandboxed(self) -> bool:
        is_on = self.permissions.sandbox.is_on and self.line is not None
        return is_on and not self._leaves_the_sandbox() and not self._is_excluded()

    def _leaves_the_sandbox(self) -> bool:
        sandbox = self.permissions.sandbox
        return sandbox.is_on and sandbox.may_retry and self.call.args.get(OUTSIDE) is True

    def _is_excluded(self) -> bool:
        if self.line is None or not self.line.is_understood:
            return False
        for command in self.line.commands:
            words = _innermost(command)
            if command.reads or command.writes or programs.stays_sandboxed(words):
                return False
        return not self.line.gives_text and self._all_fit(self.permissions.sandbox.excluded)

    def _all_fit(self, rules: Sequence[PermissionRule]) -> bool:
        """Tell whether each of the line's commands is named by one of the rules."""
        commands = self.line.commands if self.line else []
        return bool(commands) and all(
            any(rule.covers_command(command, restricts=False) for rule in rules if rule.specifier)
            for command in commands
        )

    def _is_auto_allowed(self) -> bool:
        if not (self.line and self.permissions.sandbox.auto_allows and self.is_sandboxed()):
            return False
        return self.line.unknowns <= _CLEAR_TO_AUTO_ALLOW and not any(
            programs.is_never_auto_allowed(command.variables, command.words)
            for command in self.line.commands
        )

    def commands(self) -> list[SimpleCommand]:
        """List each of the line's commands, and the whole line."""
        commands = [*self.line.commands] if self.line else []
        if commands and not any(command.writes for command in commands):
            commands.append(SimpleCommand(str(self.call.args["command"]).strip()))
        return commands

    def restricting(self, kind: str, only_specific: bool = False) -> PermissionRule | None:
        by_tool = {"Read": self.reads, "Edit": self.writes}
        if self.line is None and kind == "deny":
            by_tool["Read"] = [*self.reads, *self.writes]
        commands = self.commands()
        for rule in self._rules(kind):
            if only_specific and not rule.specifier:
                continue
            paths = by_tool.get(rule.tool, ()) if self.line is None or kind == "deny" else ()
            if kind == "deny" and rule.covers_agent_or_skill(self.call):
                return rule
            if self._covers(rule, restricts=True) or (
                rule.specifier
                and (
                    any(rule.covers_command(command, restricts=True) for command in commands)
                    or any(rule.covers_path(path, True, self.place) for path in paths)
                )
            ):
                return rule
        return None

    def _covers(self, rule: PermissionRule, restricts: bool) -> bool:
        """Tell whether a rule covers the call. Those for Bash hold for Monitor too."""
        if self.line and rule.tool == "Bash":
            return rule.covers_arguments(Call("Bash", self.call.args), restricts)
        return rule.covers_arguments(self.call, restricts)

    def _is_protected(self, path: str) -> bool:
        return is_protected(path) and not self.place.is_claudes_to_write(path)

    def _critical_removals(self) -> Iterator[str]:
        for words in map(_innermost, self.line.commands if self.line else ()):
            if words[:1] in (["rm"], ["rmdir"]):
                paths = map(self._absolute, programs.paths_in(words)[1])
                yield from filter(self.place.is_critical, paths)

    def _doubts(self) -> Iterator[str]:
        """List why Claude Code would ask, where no rule says that it must."""
        for path in self.reads:
            is_open = self._is_inside(path) or self.place.is_claudes_to_read(path)
            if not (is_open or self._allows(path, "Read", "Edit")):
                yield f"{path} is outside the working folders"
        if self.line:
            yield from self._doubts_of_a_line(self.line)
        elif self.call.tool in _EDITORS:
            yield from (
                f"no rule allows a change to {p}" for p in self.writes if not self._may_edit(p)
            )
        elif self.call.tool == "EnterWorktree":
            path = self._absolute(str(self.call.args.get("path") or ".claude/worktrees/new"))
            if "/.claude/worktrees/" not in path:
                yield f"{path} is no worktree of Claude Code's"
        elif self.call.tool not in _READERS and current_name(self.call.tool) not in _NEVER_PROMPT:
            yield f"no rule allows {self.call.tool}"

    def _doubts_of_a_line(self, line: CommandLine) -> Iterator[str]:
        if not line.is_understood:
            yield "what the command will run cannot be told from its text"
        for path in self.writes:
            if not (self._is_inside(path) or self._may_edit(path)):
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
        if command.patterns and words[0] not in programs.TAKE_PATTERNS:
            return False
        return (is_plain or words[0] == "cd") and programs.only_reads(command.words)

    def _may_edit(self, path: str) -> bool:
        is_accepted = self.permissions.mode == "acceptEdits" and self._is_inside(path)
        return is_accepted or self.place.is_claudes_to_write(path) or self._allows(path, "Edit")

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
        return self.place.absolute(path, folder)


def _innermost(command: SimpleCommand) -> list[str]:
    *_, last = [[], *programs.unwrapped(command.words, only_harmless=True)]
    return [*last]
