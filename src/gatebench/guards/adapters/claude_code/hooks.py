"""Reading the hooks of a settings file."""
# ruff: noqa: RUF012 (pydantic copies defaults)

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from gatebench.base.inputs.documents import FileTable, Part
from gatebench.guards.adapters.claude_code.rules import PermissionRule, read_rule
from gatebench.guards.adapters.hook.answers import Event

_NEEDS = {"command": "command", "http": "url", "prompt": "prompt", "agent": "prompt"}
_NEEDS["mcp_tool"] = "tool"
# Keys of a hook that change no decision.
_IDLE_KEYS = ("statusMessage", "once", "rewakeMessage", "rewakeSummary", "description")


class HostKeys(FileTable):
    """A table of a settings file. As in Claude Code, names are exact and others are no error."""

    model_config = ConfigDict(extra="ignore", alias_generator=to_camel)
    ignores_case: ClassVar[bool] = False


class _Group(HostKeys):
    hooks: list[object]
    matcher: Part | None = None


class _AnyHook(HostKeys):
    type: Literal["command", "http", "prompt", "agent", "mcp_tool"]


class _PlayedHook(_AnyHook):
    condition: Part | None = Field(None, alias="if")
    timeout: Annotated[float, Field(ge=0.001, le=86_400)] | None = None
    on_failure: Literal["continue", "block"] = "continue"
    args: list[str] | None = None
    headers: dict[str, str] = {}
    allowed_env_vars: list[str] = []


class _HowItRuns(HostKeys):
    is_async: bool = Field(False, alias="async")
    async_rewake: bool = False
    shell: Literal["bash", "powershell"] = "bash"


_KEYS = {
    *(field.alias for keys in (_PlayedHook, _HowItRuns) for field in keys.model_fields.values()),
    *("command", "url", *_IDLE_KEYS),
}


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


def read_hooks(event: Event, groups: Part) -> Iterator[WrittenHook | PassedOver]:
    groups.read(list)
    for group in groups.items():
        keys = group.read(_Group, 'Put its commands in a list named "hooks".')
        for name in sorted(group.value.keys() - {"matcher", "hooks", "description"}):
            yield PassedOver(f"`{name}` beside a matcher of {event}")
        for each in group["hooks"].items():
            yield from _hook(each, event, keys.matcher)


def _hook(part: Part, event: Event, matcher: Part | None) -> Iterator[WrittenHook | PassedOver]:
    kind = part.read(_AnyHook, 'Most hooks have "type": "command" and a "command".').type
    if _NEEDS[kind] not in part.value:
        raise part.error(f'a hook of the "type" {kind} needs its "{_NEEDS[kind]}". Add it.')
    if kind not in ("command", "http"):
        yield PassedOver(f"hooks.{event}: a hook of the type {kind}", could_decide=True)
        return
    for name in sorted(part.value.keys() - _KEYS):
        yield PassedOver(f"`{name}` in a hook of {event}")
    if kind == "command":
        runs = part.read(_HowItRuns)
        if runs.is_async or runs.async_rewake:
            yield PassedOver(f"an async hook of {event}, for which nothing waits")
            return
        if runs.shell == "powershell" and "args" not in part.value:
            yield PassedOver(f"hooks.{event}: a hook for PowerShell", could_decide=True)
            return
    keys = part.read(_PlayedHook)
    condition = read_rule(keys.condition.text()) if keys.condition else None
    if keys.condition and condition is None:
        raise keys.condition.error("`if` must be a rule, such as Bash(git *).")
    yield WrittenHook(
        event=event,
        matcher=matcher,
        target=part[_NEEDS[kind]],
        is_http=kind == "http",
        args=keys.args,
        headers=keys.headers,
        variables=keys.allowed_env_vars,
        seconds=keys.timeout,
        condition=condition,
        blocks_on_failure=keys.on_failure == "block",
    )
