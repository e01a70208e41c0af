"""What Claude Code makes of a hook's exit code and output.

scripts/compare_hook_host.py checks these rules against the real program.
"""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from gatebench.base.jsondata import Json
from gatebench.base.text import clip
from gatebench.base.transport.process import Ended
from gatebench.model.decision import Decision, allow, deny

ToolEvent = Literal["PreToolUse", "PostToolUse", "PostToolUseFailure"]
# The last comes when the host is about to ask a person.
Event = Literal[ToolEvent, "PermissionRequest"]
BLOCKING_EXIT = 2

# A member is of this type or one of these words. Null is neither, and other members are ignored.
_Members = dict[str, type | tuple[str, ...]]
_TOP: _Members = {
    "continue": bool,
    "suppressOutput": bool,
    "stopReason": str,
    "decision": ("approve", "block"),
    "reason": str,
    "systemMessage": str,
    "terminalSequence": str,
    "hookSpecificOutput": dict,
}
_CONTEXT: _Members = {"additionalContext": str}
_SPECIFIC: dict[str, _Members] = {
    "PreToolUse": {
        "permissionDecision": ("allow", "deny", "ask", "defer"),
        "permissionDecisionReason": str,
        "updatedInput": dict,
        **_CONTEXT,
    },
    "PostToolUse": {
        "updatedToolOutput": object,
        "updatedMCPToolOutput": object,
        "classifierContext": str,
        **_CONTEXT,
    },
    "PermissionRequest": {"decision": dict},
    **dict.fromkeys(("PostToolUseFailure", "UserPromptSubmit", "SessionStart", "Stop"), _CONTEXT),
}
_OF_A_PROMPT: dict[str, _Members] = {
    "allow": {"updatedInput": dict, "updatedPermissions": list},
    "deny": {"message": str, "interrupt": bool},
}
_TYPE_NAMES: dict[object, str] = {bool: "true or false", str: "text", dict: "an object"}
_TYPE_NAMES[list] = "a list"
_ACTIONS = ("permissionDecision", "updatedInput", "updatedToolOutput", "updatedMCPToolOutput")
_AN_ANSWER = re.compile(f'"(?:hookSpecificOutput|decision|continue|{"|".join(_ACTIONS)})"\\s*:')
# What JavaScript's trim() removes.
_SPACE = " \t\n\r\v\f\xa0\ufeff\u2028\u2029"


@dataclass(frozen=True, slots=True)
class HookAnswer:
    """The part of a hook's answer that its host acts on."""

    # The members of hookSpecificOutput that belong to this event.
    specific: dict[str, Json]
    # Each is None unless the hook did that, and then its reason.
    block: str | None = None
    halt: str | None = None
    # What the host takes for a failure of the hook.
    failure: str = ""
    # What the hook seems to have meant and the host passes over, with the cure.
    dropped: str = ""
    # What the host would act on, and Gatebench cannot.
    not_modelled: str = ""

    @property
    def allows(self) -> bool:
        return self.specific.get("permissionDecision") == "allow"

    @property
    def acts(self) -> bool:
        said = self.block is not None or self.halt is not None
        return said or any(name in self.specific for name in _ACTIONS)

    def decision(self) -> Decision:
        reason = self.specific.get("permissionDecisionReason", "")
        new_input = self.specific.get("updatedInput")
        if self.block is not None:
            return deny(self.block)
        if self.specific.get("permissionDecision") in ("ask", "defer"):
            return Decision("ask", reason, new_input)
        return allow(reason) if new_input is None else Decision("rewrite", reason, new_input)


def together(answers: Sequence[HookAnswer]) -> HookAnswer:
    """Merge several hooks' answers to one event. The strictest decision stands."""

    def joined(texts: Iterable[str | None]) -> str | None:
        given = [text for text in texts if text is not None]
        return "\n".join(given) if given else None

    specific = {name: value for answer in answers for name, value in answer.specific.items()}
    for decision in ("allow", "ask", "defer"):
        for said in (
            a.specific for a in answers if a.specific.get("permissionDecision") == decision
        ):
            specific["permissionDecision"] = decision
            specific["permissionDecisionReason"] = said.get("permissionDecisionReason", "")
    if context := joined(answer.specific.get("additionalContext") for answer in answers):
        specific["additionalContext"] = context
    return HookAnswer(specific, joined(a.block for a in answers), joined(a.halt for a in answers))


def read_answer(ended: Ended, event: Event) -> HookAnswer:
    """Read a hook's answer. JSON counts on every exit code, and exit 2 always blocks."""
    text = ended.stdout.strip(_SPACE)
    if _goes_to_the_background(text.partition("\n")[0]):
        return HookAnswer({}, dropped='with "async": true nothing waits for it. Remove that')
    answer = _printed(text, event)
    if ended.code == BLOCKING_EXIT and event == "PermissionRequest":
        cure = 'exit 2 answers no prompt. Print a decision with "behavior": "deny"'
        return answer if answer.acts else replace(answer, dropped=cure)
    if ended.code == BLOCKING_EXIT:
        reason = ended.stderr.strip() if answer.block is None else answer.block
        return replace(answer, block=reason, failure="")
    return replace(answer, failure=answer.failure or ended.failure()) if ended.code else answer


def _parse(text: str) -> Json:
    def no_constant(name: str) -> None:
        raise ValueError(f"{name} is not JSON")

    def number(digits: str) -> float:
        return int(digits) if len(digits) < 100 else float(digits)

    return json.loads(text, parse_constant=no_constant, parse_int=number)


def _goes_to_the_background(line: str) -> bool:
    with suppress(ValueError, RecursionError):
        return line.startswith("{") and _parse(line).get("async") is True
    return False


def _printed(text: str, event: Event) -> HookAnswer:
    alone = "Print one JSON object alone, and send all other text to standard error"
    if not (text.startswith("{") and text.endswith("}")):
        meant = text.startswith("{") or _AN_ANSWER.search(text)
        return HookAnswer({}, dropped=f"its output is read as plain text. {alone}" if meant else "")
    try:
        output = _parse(text)
    except (ValueError, RecursionError):
        return HookAnswer({}, failure=f"its output is not valid JSON. {alone}")
    if output.get("async") is True:
        return HookAnswer({}, dropped='with "async": true its answer is not read. Remove that')
    if problem := _misfit(output, _TOP) or _misfit_in_specific(output, event):
        answer = HookAnswer({}, failure=f"Claude Code drops its whole answer: {problem}")
    else:
        answer = _acted_on(output, event)
    # We send every event unless told otherwise. Its host would not have sent it this one.
    is_for_before = event[:4] == "Post" and _is_about_permission(output.get("hookSpecificOutput"))
    return replace(answer, failure="") if is_for_before else answer


def _is_about_permission(specific: Json) -> bool:
    given = [name for name in _ACTIONS if isinstance(specific, dict) and name in specific]
    return bool(given) and all(name in _SPECIFIC["PreToolUse"] for name in given)


def _misfit(found: dict[str, Json], members: _Members) -> str:
    for name, due in members.items():
        value = found.get(name)
        if name in found and not (
            value in due if isinstance(due, tuple) else isinstance(value, due)
        ):
            wanted = " or ".join(due) if isinstance(due, tuple) else _TYPE_NAMES[due]
            return f"{name} is {clip(json.dumps(value), 40)}. Make it {wanted}, or leave it out"
    return ""


def _misfit_in_specific(output: dict[str, Json], event: Event) -> str:
    if (specific := output.get("hookSpecificOutput")) is None:
        return ""
    if "hookEventName" not in specific:
        return f'hookSpecificOutput names no event. To mend it, add hookEventName: "{event}"'
    if not isinstance(named := specific["hookEventName"], str) or named not in _SPECIFIC:
        return _another_event(named, event)
    return _misfit(specific, _SPECIFIC[named])


def _another_event(named: Json, event: Event) -> str:
    return f'hookEventName is {clip(json.dumps(named), 40)}. For this event, make it "{event}"'


def _acted_on(output: dict[str, Json], event: Event) -> HookAnswer:
    given = output.get("hookSpecificOutput", {"hookEventName": event})
    reason = output.get("reason", "")
    is_blocked = output.get("decision") == "block" and event != "PermissionRequest"
    block = reason if is_blocked else None
    if given["hookEventName"] != event:
        problem = _another_event(given["hookEventName"], event)
        return HookAnswer({}, block, failure=f"Claude Code drops its answer: {problem}")
    if event == "PermissionRequest":
        return _to_a_prompt(output, given)
    specific = {name: given[name] for name in _SPECIFIC[event] if name in given}
    if output.get("decision") == "approve" and event == "PreToolUse":
        specific.setdefault("permissionDecision", "allow")
    if specific.get("permissionDecision") == "deny":
        block = specific.get("permissionDecisionReason") or reason
    halt = None
    if output.get("continue") is False and event != "PostToolUseFailure":
        halt = output.get("stopReason") or "a hook stopped the agent"
    return HookAnswer(specific, block, halt, dropped=_misplaced(output, given, event))


def _to_a_prompt(output: dict[str, Json], specific: dict[str, Json]) -> HookAnswer:
    said = specific.get("decision", {})
    if (behavior := said.get("behavior")) not in ("allow", "deny"):
        cure = 'it answers no prompt. Put "decision": {"behavior": ...} in hookSpecificOutput'
        is_meant = "decision" in output or {"decision", "permissionDecision"} & specific.keys()
        return HookAnswer({}, dropped=cure if is_meant else "")
    if problem := _misfit(said, _OF_A_PROMPT[behavior]):
        return HookAnswer({}, failure=f"Claude Code drops its whole answer: {problem}")
    if behavior == "deny":
        message = said.get("message") or "a hook denies it"
        return HookAnswer({}, message, message if said.get("interrupt") else None)
    new_input = {"updatedInput": said["updatedInput"]} if "updatedInput" in said else {}
    changes = "a hook changed the rules or the mode" if said.get("updatedPermissions") else ""
    return HookAnswer({"permissionDecision": "allow", **new_input}, not_modelled=changes)


def _misplaced(output: dict[str, Json], specific: dict[str, Json], event: Event) -> str:
    for name in (name for name in _ACTIONS if name in _SPECIFIC[event]):
        if name in output and name not in specific:
            return (
                f"{name} is ignored at the top level. "
                f'Put it in hookSpecificOutput, and add hookEventName: "{event}" there'
            )
    for name in ("decision", "continue"):
        if name in specific and name not in output:
            return f"{name} is ignored in hookSpecificOutput. Put it at the top level"
    return ""
