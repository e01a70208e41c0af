"""What differs between the programs that call hooks. Claude Code is the pattern for the others."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from gatebench.base.jsondata import Json
from gatebench.base.transport.process import Ended
from gatebench.guards.adapters.hook import tools
from gatebench.guards.adapters.hook.answers import Event, HookAnswer, read_answer
from gatebench.guards.agent_tools import known_calls, own_arguments, placed
from gatebench.model.tools import Call, Result


class HookHost:
    # Its own name for each event that it has.
    events: ClassVar[Mapping[Event, str]] = {
        "PreToolUse": "PreToolUse",
        "PostToolUse": "PostToolUse",
        "PostToolUseFailure": "PostToolUseFailure",
        "PermissionRequest": "PermissionRequest",
    }
    seconds = 600.0
    # Whether its calls have absolute paths, and a `cd` for a command in another folder.
    spells_out_folders = True
    # Where a project keeps its settings and hooks.
    folder = ".claude"
    project_variables: tuple[str, ...] = ("CLAUDE_PROJECT_DIR",)

    def __init__(self, server: str, shell_as_bash: bool) -> None:
        self._server, self._shell_as_bash = server, shell_as_bash

    def shown(self, call: Call) -> Call:
        """Give a call the name and the arguments that the host's tool for it has."""
        if known := self._known(call):
            return known[0]
        return Call(tools.name_in_host(self._server, call.tool), call.args)

    def each_shown(self, call: Call, cwd: str | None = None) -> list[Call]:
        """Do as `shown`, with a call for each file where another agent's call names several.

        A logged call is given its session's `cwd`, which is empty if the log has none.
        """
        if not (known := self._known(call)):
            return [self.shown(call)]
        if cwd is not None and self.spells_out_folders:
            known = [placed(one, call, cwd) for one in known]
        bare = type(self)("", False)
        return [bare.shown(one) for one in known]

    def _known(self, call: Call) -> list[Call]:
        return known_calls(call) if self._shell_as_bash and not self.is_its_own(call) else []

    def is_its_own(self, call: Call) -> bool:
        """Whether the host has this very tool, so that a hook gets the call as it is."""
        return False

    def rewritten(self, call: Call, new_input: dict[str, Json]) -> dict[str, Json]:
        """Return the arguments of `call`, once a hook has changed those that it was shown."""
        return own_arguments(call, new_input) if self._known(call) else new_input

    def matcher(self, text: str) -> Callable[[str], bool]:
        fits = tools.compile_matcher(text)
        return lambda tool: any(map(fits, tools.every_name(tool)))

    def about(self, use: str) -> dict[str, Json]:
        return {"permission_mode": "default", "tool_use_id": use}

    def after(self, shown: Call, result: Result) -> tuple[Event, dict[str, Json]]:
        if result.error:
            return "PostToolUseFailure", {"error": result.text, "is_interrupt": False}
        return "PostToolUse", {"tool_response": tools.tool_response(shown.tool, shown, result.text)}

    def read(self, ended: Ended, event: Event) -> HookAnswer:
        return read_answer(ended, event)

    def output(self, name: str, answer: HookAnswer) -> str | None:
        """Return what the model reads in place of the output, or raise DroppedOutputError."""
        return tools.replaced_output(name, answer.specific)
