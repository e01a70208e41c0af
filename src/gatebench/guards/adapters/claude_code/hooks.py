"""Reading the hooks of a settings file."""

from collections.abc import Iterator
from dataclasses import dataclass

from gatebench.base.inputs.documents import Part
from gatebench.guards.adapters.claude_code.rules import PermissionRule, read_rule
from gatebench.guards.adapters.hook.answers import Event

_NEEDS = {"command": "command", "http": "url", "prompt": "prompt", "agent": "prompt"}
_NEEDS["mcp_tool"] = "tool"
_KEYS = (
    *("type", "if", "timeout", "onFailure", "statusMessage", "once", "command", "args", "shell"),
    *("async", "asyncRewake", "url", "headers", "allowedEnvVars", "rewakeMessage", "rewakeSummary"),
)


@dataclass(frozen=True, slots=True)
class WrittenHook:
    event: Event
    matcher: Part | None
    # Its `command`, or the `url` of an http hook.
    target: Part
    is_http: bool
    # None for a command that a shell reads.
    args: list[str] | None
    headers: dict[str, str]
    # Those that its headers may name.
    variables: list[str]
    seconds: float | None
    condition: PermissionRule | None
    blocks_on_failure: bool


@dataclass(frozen=True, slots=True)
class PassedOver:
    """A hook, or a key of one, that is not played."""

    text: str
    could_decide: bool = False


def listed(part: Part | None) -> list[Part]:
    if part and not isinstance(part.value, list):
        raise part.wanted("a list, in square brackets")
    return part.items() if part else []


def one_of(part: Part | None, *words: str) -> str:
    if part and part.text() not in words:
        raise part.wanted(f"exactly one of {', '.join(words)}")
    return part.text() if part else ""


def read_hooks(event: Event, groups: Part) -> Iterator[WrittenHook | PassedOver]:
    for group in listed(groups):
        keys = group.entries()
        if "hooks" not in keys:
            raise group.error('it has no "hooks". Put its commands in a list of that name.')
        for name in sorted(keys.keys() - {"matcher", "hooks", "description"}):
            yield PassedOver(f"`{name}` beside a matcher of {event}")
        for each in listed(keys["hooks"]):
            yield from _hook(each, event, keys.get("matcher"))


def _hook(part: Part, event: Event, matcher: Part | None) -> Iterator[WrittenHook | PassedOver]:
    keys = part.entries()
    if not (kind := one_of(keys.get("type"), *_NEEDS)):
        raise part.error('a hook needs "type": "command" and its "command". Add them.')
    if _NEEDS[kind] not in keys:
        raise part.error(f'a hook of the "type" {kind} needs its "{_NEEDS[kind]}". Add it.')
    if kind not in ("command", "http"):
        yield PassedOver(f"hooks.{event}: a hook of the type {kind}", could_decide=True)
        return
    for name in sorted(keys.keys() - {*_KEYS, "description"}):
        yield PassedOver(f"`{name}` in a hook of {event}")
    if kind == "command":
        if any(keys[name].flag() for name in ("async", "asyncRewake") if name in keys):
            yield PassedOver(f"an async hook of {event}, for which nothing waits")
            return
        if one_of(keys.get("shell"), "bash", "powershell") == "powershell" and "args" not in keys:
            yield PassedOver(f"hooks.{event}: a hook for PowerShell", could_decide=True)
            return
    condition = read_rule(keys["if"].text()) if "if" in keys else None
    if "if" in keys and condition is None:
        raise keys["if"].wanted("a rule, such as Bash(git *)")
    headers = keys["headers"].entries() if "headers" in keys else {}
    yield WrittenHook(
        event=event,
        matcher=matcher,
        target=keys[_NEEDS[kind]],
        is_http=kind == "http",
        args=[each.text() for each in listed(keys["args"])] if "args" in keys else None,
        headers={name: value.text() for name, value in headers.items()},
        variables=[each.text() for each in listed(keys.get("allowedEnvVars"))],
        seconds=keys["timeout"].number(0.001, 86_400) if "timeout" in keys else None,
        condition=condition,
        blocks_on_failure=one_of(keys.get("onFailure"), "continue", "block") == "block",
    )
