"""`hook:COMMAND`: one hook, with no permission rules around it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from gatebench.base.jsondata import digest
from gatebench.guards.adapters.hook.answers import ToolEvent
from gatebench.guards.adapters.hook.codex import CodexHost
from gatebench.guards.adapters.hook.gemini import GeminiHost
from gatebench.guards.adapters.hook.hosts import HookHost
from gatebench.guards.adapters.hook.layer import HookedHost
from gatebench.guards.adapters.hook.options import IN_BACKTESTS, HostOptions, read_host_options
from gatebench.guards.adapters.hook.programs import Hook, hook_command, require_found
from gatebench.model.doubts import GUARD_UNUSED, Doubt
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest
from gatebench.model.tools import Call, ToolSpec

_HOSTS = {"claude-code": HookHost, "codex": CodexHost, "gemini-cli": GeminiHost}


class HookOptions(HostOptions):
    host: Literal["claude-code", "codex", "gemini-cli"] = "claude-code"
    matcher: str = "*"
    events: tuple[ToolEvent, ...] = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
    # In seconds. By default, its host's.
    timeout: float | None = Field(default=None, gt=0)
    on_failure: Literal["continue", "block"] = "continue"


def _guard(text: str, base: Path, options: HookOptions) -> Guard:
    host = _HOSTS[options.host](options.server, options.shell_as_bash)
    matches = host.matcher(options.matcher)
    command = hook_command(text, base, host, options)
    hook = Hook(
        command,
        options.events,
        lambda shown, programs: matches(shown.tool),
        options.timeout or host.seconds,
        options.on_failure == "block",
    )
    hooked = HookedHost([hook], host, options, base)

    async def probe(catalog: Sequence[ToolSpec]) -> dict[str, Doubt]:
        await require_found(command)
        names = [host.shown(Call(tool.name, {})).tool for tool in catalog]
        if not names or any(map(matches, names)):
            return {}
        text = f"The matcher '{options.matcher}' matches no tool, so the hook never runs."
        cure = (
            f'Plain words must be a whole name, such as {names[0]}; server = "" gives tools their '
            "bare names."
        )
        return {"matcher": Doubt(GUARD_UNUSED, text, cure)}

    hashes = hooked.digests()
    return Guard(
        hooked.attach,
        digest("".join(hashes)) if len(hashes) > 1 else next(iter(hashes), None),
        foreign=True,
        opaque=True,
        probe=probe,
        noop_baseline=lambda: _guard("true", base, HookOptions(events=options.events)),
    )


def _load(request: GuardRequest) -> Guard:
    return _guard(request.argument, request.base, read_host_options(HookOptions, request))


PLUGIN = GuardPlugin(
    "A hook of Claude Code, Codex or Gemini CLI",
    _load,
    argument="COMMAND",
    options=tuple(HookOptions.model_fields),
    in_backtests=IN_BACKTESTS,
    starts_programs=True,
)
