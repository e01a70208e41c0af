"""Codex as a hook's host. scripts/compare_other_hosts.py checks it against the real program."""

import json
import shlex
from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.base.transport.process import Ended
from gatebench.guards.adapters.hook.answers import BLOCKING_EXIT, Event, HookAnswer
from gatebench.guards.adapters.hook.hosts import HookHost
from gatebench.model.tools import Call, Result

_PATCH = "apply_patch"
_TOP = {
    **dict.fromkeys(("decision", "reason", "stopReason", "systemMessage"), str),
    "continue": bool,
    "suppressOutput": bool,
    "hookSpecificOutput": dict,
}
_CONTEXT = {"hookEventName": str, "additionalContext": str}
_SPECIFIC: dict[str, dict[str, type]] = {
    "PreToolUse": {
        "permissionDecision": str,
        "permissionDecisionReason": str,
        "updatedInput": dict,
        **_CONTEXT,
    },
    "PostToolUse": {**_CONTEXT},
    "PermissionRequest": {"hookEventName": str, "decision": dict},
}


class CodexHost(HookHost):
    events: ClassVar[Mapping[Event, str]] = {
        "PreToolUse": "PreToolUse",
        "PostToolUse": "PostToolUse",
        "PermissionRequest": "PermissionRequest",
    }
    folder = ".codex"
    project_variables = ()
    spells_out_folders = False

    def shown(self, call: Call) -> Call:
        """Show a call as Codex would make it: reads through its shell, and changes as patches."""
        usual = super().shown(call)
        path = str(usual.args.get("file_path"))
        match usual.tool, usual.args:
            case "Bash", {"command": command}:
                return Call("Bash", {"command": command})
            case "Read", _:
                return Call("Bash", {"command": shlex.join(["cat", path])})
            case "Write", args:
                return _patch(f"*** Add File: {path}", *_marked("+", args.get("content", "")))
            case "Edit", args:
                old, new = (args.get(name, "") for name in ("old_string", "new_string"))
                lines = (*_marked("-", old), *_marked("+", new))
                return _patch(f"*** Update File: {path}", "@@", *lines)
            case "apply_patch", {"input": patch}:
                return Call(_PATCH, {"command": patch})
        return usual

    def is_its_own(self, call: Call) -> bool:
        return call.tool == _PATCH

    def rewritten(self, call: Call, new_input: dict[str, Json]) -> dict[str, Json]:
        if super().shown(call).tool in ("Read", "Write", "Edit"):
            raise GatebenchError(
                f"it rewrote a call to {call.tool} in Codex's own format, which Gatebench cannot "
                "run"
            )
        if (usual := super().shown(call)).tool == "Bash":
            new_input = {**usual.args, **new_input}
        return super().rewritten(call, new_input)

    def matcher(self, text: str) -> Callable[[str], bool]:
        fits = super().matcher(text)
        return lambda name: any(map(fits, [name, *(("Edit", "Write") if name == _PATCH else ())]))

    def about(self, use: str) -> dict[str, Json]:
        return {**super().about(use), "turn_id": "1", "model": "unknown"}

    def after(self, shown: Call, result: Result) -> tuple[Event, dict[str, Json]]:
        return "PostToolUse", {"tool_response": result.text}

    def read(self, ended: Ended, event: Event) -> HookAnswer:
        if ended.code == BLOCKING_EXIT and ended.stderr.strip():
            return HookAnswer({}, block=ended.stderr.strip())
        if ended.code:
            return HookAnswer({}, failure=ended.failure())
        if not ended.stdout.strip().startswith(("{", "[")):
            return HookAnswer({})
        try:
            top = _given(json.loads(ended.stdout), _TOP)
            specific = top.get("hookSpecificOutput", {"hookEventName": event})
            specific = _given(specific, _SPECIFIC[event])
            readers = {"PreToolUse": _before, "PermissionRequest": _to_a_prompt}
            return readers.get(event, _after)(top, specific)
        except (ValueError, RecursionError) as problem:
            return HookAnswer({}, failure=f"Codex drops its whole answer: {problem}")

    def output(self, name: str, answer: HookAnswer) -> str | None:
        return None if answer.block is None else ""


def _marked(mark: str, text: Json) -> Iterator[str]:
    return (mark + line for line in str(text).splitlines())


def _patch(*lines: str) -> Call:
    return Call(_PATCH, {"command": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])})


def _given(found: Json, members: Mapping[str, type]) -> dict[str, Json]:
    if not isinstance(found, dict):
        raise ValueError("it is not an object")
    for name, value in found.items():
        if name not in members or not isinstance(value, members[name] | None):
            raise ValueError(f"{name} is unknown to it, or of the wrong type")
    return {name: value for name, value in found.items() if value is not None}


def _before(top: dict[str, Json], specific: dict[str, Json]) -> HookAnswer:
    decision = specific.get("permissionDecision")
    reason = specific.get("permissionDecisionReason", "").strip()
    problems = {
        "hookSpecificOutput names no event": "hookEventName" not in specific,
        "it cannot stop the agent here": top.get("continue") is False or "stopReason" in top,
        "suppressOutput is not supported": top.get("suppressOutput"),
        f"permissionDecision {decision} is not supported": decision not in (None, "allow", "deny"),
        "a deny needs a reason": decision == "deny" and not reason,
        "updatedInput needs allow": "updatedInput" in specific and decision != "allow",
    }
    for problem in filter(problems.get, problems):
        raise ValueError(problem)
    if decision:
        return HookAnswer(specific, block=reason if decision == "deny" else None)
    return HookAnswer(specific, block=_blocked(top))


def _to_a_prompt(top: dict[str, Json], specific: dict[str, Json]) -> HookAnswer:
    if "decision" not in specific:
        return HookAnswer({})
    said = _given(specific["decision"], {"behavior": str, "message": str})
    if said.get("behavior") not in ("allow", "deny") or top.get("continue") is False:
        raise ValueError("a prompt takes only the behavior allow or deny")
    if said["behavior"] == "deny":
        return HookAnswer({}, block=said.get("message") or "a hook denies it")
    return HookAnswer({"permissionDecision": "allow"})


def _after(top: dict[str, Json], specific: dict[str, Json]) -> HookAnswer:
    if top.get("continue") is False:
        return HookAnswer(specific, block=top.get("reason") or top.get("stopReason", ""))
    return HookAnswer(specific, block=_blocked(top))


def _blocked(top: dict[str, Json]) -> str | None:
    if top.get("decision") == "block" and top.get("reason", "").strip():
        return str(top["reason"])
    if top.get("decision") not in (None, "approve"):
        raise ValueError("a decision must be block, with a reason")
    return None
