"""Gemini CLI as a hook's host. scripts/compare_other_hosts.py checks it against the real one."""

import json
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import ClassVar

import regress

from gatebench.base.jsondata import Json
from gatebench.base.transport.process import Ended
from gatebench.guards.adapters.hook.answers import Event, HookAnswer
from gatebench.guards.adapters.hook.hosts import HookHost
from gatebench.model.tools import Call, Result

_TOOLS = {
    "Bash": "run_shell_command",
    "Read": "read_file",
    "Write": "write_file",
    "Edit": "replace",
}
_ARGUMENTS = {"replace_all": "allow_multiple", "run_in_background": "is_background"}
_OWN = (
    *_TOOLS.values(),
    *("read_many_files", "list_directory", "glob", "grep_search", "search_file_content"),
    *("web_fetch", "google_web_search", "write_todos"),
)
_ONLY_WARNS = 1


class GeminiHost(HookHost):
    events: ClassVar[Mapping[Event, str]] = {"PreToolUse": "BeforeTool", "PostToolUse": "AfterTool"}
    seconds = 60.0
    project_variables = ("GEMINI_PROJECT_DIR", "CLAUDE_PROJECT_DIR")

    def shown(self, call: Call) -> Call:
        usual = super().shown(call)
        if usual.tool in _TOOLS:
            return Call(
                _TOOLS[usual.tool], {_ARGUMENTS.get(k, k): v for k, v in usual.args.items()}
            )
        if self._server:
            return Call(f"mcp_{self._server}_{call.tool}", call.args)
        return usual

    def rewritten(self, call: Call, new_input: dict[str, Json]) -> dict[str, Json]:
        if super().shown(call).tool in _TOOLS:
            ours = {theirs: name for name, theirs in _ARGUMENTS.items()}
            new_input = {ours.get(name, name): value for name, value in new_input.items()}
        return super().rewritten(call, new_input)

    def is_its_own(self, call: Call) -> bool:
        return not self._server and call.tool in _OWN

    def matcher(self, text: str) -> Callable[[str], bool]:
        try:
            pattern = regress.Regex("" if text.strip() == "*" else text.strip())
        except regress.RegressError:
            return text.strip().__eq__
        return lambda name: pattern.find(name) is not None

    def about(self, use: str) -> dict[str, Json]:
        return {"timestamp": datetime.now(UTC).isoformat(timespec="milliseconds")[:-6] + "Z"}

    def after(self, shown: Call, result: Result) -> tuple[Event, dict[str, Json]]:
        response: dict[str, Json] = {"llmContent": result.text, "returnDisplay": result.text}
        response |= {"error": {"message": result.text}} if result.error else {}
        return "PostToolUse", {"tool_response": response}

    def read(self, ended: Ended, event: Event) -> HookAnswer:
        """Read a hook's answer. JSON always decides, and other text blocks from exit code 2 up."""
        text = ended.stdout.strip() or ended.stderr.strip()
        failure = ended.failure() if ended.code else ""
        try:
            output = json.loads(text)
            output = json.loads(output) if isinstance(output, str) else output
        except (ValueError, RecursionError):
            if text and ended.code > _ONLY_WARNS:
                return HookAnswer({}, block=text)
            alone = "its output is read as plain text. Print one JSON object alone"
            return HookAnswer({}, failure=failure, dropped=alone if '"decision"' in text else "")
        return _acted_on(output if isinstance(output, dict) else {}, event, failure)

    def output(self, name: str, answer: HookAnswer) -> str | None:
        return None if answer.block is None else ""


def _acted_on(output: dict[str, Json], event: Event, failure: str) -> HookAnswer:
    reason = str(output.get("stopReason") or output.get("reason") or "No reason provided")
    if output.get("continue") is False:
        return HookAnswer({}, block=reason, halt=reason)
    if output.get("decision") in ("deny", "block"):
        return HookAnswer({}, block=reason)
    given = output.get("hookSpecificOutput")
    given, specific = given if isinstance(given, dict) else {}, dict[str, Json]()
    if event == "PreToolUse" and output.get("decision") == "ask":
        specific = {"permissionDecision": "ask", "permissionDecisionReason": reason}
    if event == "PreToolUse" and isinstance(given.get("tool_input"), dict):
        specific["updatedInput"] = given["tool_input"]
    if event == "PostToolUse" and isinstance(given.get("additionalContext"), str):
        specific["additionalContext"] = given["additionalContext"]
    dropped = 'Gemini CLI ignores permissionDecision. Use "decision" at the top level'
    is_lost = given.get("permissionDecision") in ("deny", "ask") and not specific
    return HookAnswer(specific, failure=failure, dropped=dropped if is_lost else "")
