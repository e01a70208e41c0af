"""Reading a settings file. All that is in it is either modelled or named."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast, get_args

from gatebench.guards.adapters.claude_code.options import Mode
from gatebench.guards.adapters.claude_code.permissions import Permissions
from gatebench.guards.adapters.claude_code.rules import PermissionRule, read_rule
from gatebench.guards.adapters.hook.answers import Event
from gatebench.inputs.documents import Part, read_json_document
from gatebench.model.jsondata import Json

_LISTS = ("deny", "ask", "allow")
_OF_A_HOOK = ("type", "command", "timeout", "if", "onFailure", "statusMessage", "async")
# Claude Code reads paths only in rules for Read and Edit.
_NEVER_CONSULTED = ("Write", "MultiEdit", "NotebookEdit", "Glob")
_MODES_NOT_MODELLED = ("plan", "auto")
# Of the keys that are not modelled, those that can refuse a call, spare a prompt or add a hook.
_DECIDING = {
    *("sandbox", "enabledPlugins", "agent", "policyHelper", "allowManagedHooksOnly"),
    *("allowManagedPermissionRulesOnly", "allowManagedMcpServersOnly", "allowedMcpServers"),
    *("deniedMcpServers", "disabledMcpjsonServers", "hooks.PermissionRequest"),
    *("hooks.PermissionDenied", "hooks.PostToolBatch", "permissions.disableBypassPermissionsMode"),
}


@dataclass(frozen=True, slots=True)
class WrittenHook:
    event: Event
    matcher: Part | None
    command: Part
    seconds: float | None
    condition: PermissionRule | None
    blocks_on_failure: bool


@dataclass(slots=True)
class HostSettings:
    permissions: Permissions = field(default_factory=lambda: Permissions({}))
    hooks: list[WrittenHook] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    # What is not modelled: that which could decide a call, and the rest, such as a theme.
    could_decide: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    mode_not_modelled: str = ""
    # The rules that Claude Code itself passes over.
    without_effect: list[str] = field(default_factory=list)


def read_settings(path: Path) -> HostSettings:
    root = read_json_document(path, "Claude Code would ignore the whole file. Make it plain JSON.")
    settings = HostSettings()
    known = ("$schema", "permissions", "hooks", "env", "disableAllHooks")
    keys = _known(root, "", known, settings)
    if "permissions" in keys:
        settings.permissions = _permissions(keys["permissions"], settings)
    if "hooks" in keys and not ("disableAllHooks" in keys and keys["disableAllHooks"].flag()):
        settings.hooks = [*_hooks(keys["hooks"], settings)]
    if "env" in keys:
        settings.env = {name: str(part.json()) for name, part in keys["env"].entries().items()}
    return settings


def _known(
    part: Part, place: str, names: tuple[str, ...], settings: HostSettings
) -> Mapping[str, Part]:
    """Names are exact, as they are for Claude Code."""
    entries = part.entries()
    for name, each in entries.items():
        if name not in names:
            decides = _could_decide(place, name, each.json())
            (settings.could_decide if decides else settings.passed_over).append(place + name)
    return {name: each for name, each in entries.items() if name in names}


def _could_decide(place: str, name: str, value: Json) -> bool:
    if name == "sandbox" and isinstance(value, dict):
        return bool(value.get("enabled"))
    if name == "enabledPlugins" and isinstance(value, dict):
        return any(value.values())
    # Any key of a hook that runs at a call may change whether it blocks.
    is_of_a_hook = place.endswith(": ") and name not in ("description", "once")
    return bool(value) and (is_of_a_hook or place + name in _DECIDING)


def _list(part: Part | None) -> list[Part]:
    if part and not isinstance(part.value, list):
        raise part.wanted("a list, in square brackets")
    return part.items() if part else []


def _permissions(part: Part, settings: HostSettings) -> Permissions:
    keys = _known(part, "permissions.", (*_LISTS, "defaultMode", "additionalDirectories"), settings)
    rules: dict[str, list[PermissionRule]] = {kind: [] for kind in _LISTS}
    for kind, each in ((name, part) for name in _LISTS for part in _list(keys.get(name))):
        rule = read_rule(each.text())
        if rule is None or rule.tool[0].islower() != rule.tool.startswith("mcp__"):
            settings.without_effect.append(repr(each.text()))
        elif rule.specifier and rule.tool in _NEVER_CONSULTED:
            settings.without_effect.append(f"{rule.text} (paths count only in Read and Edit)")
        else:
            rules[kind].append(rule)
    mode = "default"
    if written := keys.get("defaultMode"):
        mode = "default" if written.text() == "manual" else written.text()
        if mode not in (modes := (*get_args(Mode), *_MODES_NOT_MODELLED)):
            raise written.wanted(f"exactly one of {', '.join(modes)}")
    if mode in _MODES_NOT_MODELLED:
        settings.mode_not_modelled, mode = mode, "default"
    folders = [each.name() for each in _list(keys.get("additionalDirectories"))]
    return Permissions(rules, cast(Mode, mode), folders)


def _hooks(part: Part, settings: HostSettings) -> Iterator[WrittenHook]:
    for event, groups in _known(part, "hooks.", get_args(Event), settings).items():
        place = f"hooks.{event}"
        for group in _list(groups):
            keys = _known(group, f"{place}: ", ("matcher", "hooks"), settings)
            if "hooks" not in keys:
                raise group.error('it has no "hooks". Put its commands in a list of that name.')
            for each in _list(keys["hooks"]):
                if hook := _hook(each, cast(Event, event), keys.get("matcher"), settings):
                    yield hook


def _hook(
    part: Part, event: Event, matcher: Part | None, settings: HostSettings
) -> WrittenHook | None:
    entries = part.entries()
    if "type" not in entries or (entries["type"].text() == "command" and "command" not in entries):
        raise part.error('a hook needs "type": "command" and its "command". Add them.')
    if (kind := entries["type"].text()) != "command" or "args" in entries:
        how = 'with "args"' if kind == "command" else f"of the type {kind}"
        settings.could_decide.append(f"hooks.{event}: a hook {how}")
        return None
    keys = _known(part, f"hooks.{event}: ", _OF_A_HOOK, settings)
    if "async" in keys and keys["async"].flag():
        settings.without_effect.append(f"an async hook of {event}, for which nothing waits")
        return None
    condition = read_rule(keys["if"].text()) if "if" in keys else None
    if "if" in keys and condition is None:
        raise keys["if"].wanted("a rule, such as Bash(git *)")
    return WrittenHook(
        event=event,
        matcher=matcher,
        command=keys["command"],
        seconds=keys["timeout"].number(0.001, 86_400) if "timeout" in keys else None,
        condition=condition,
        blocks_on_failure="onFailure" in keys and keys["onFailure"].text() == "block",
    )
