"""The entry point of `claude-code:`, which loads no parser until the guard is used."""

from pathlib import Path

from gatebench.guards.adapters.hook.options import IN_BACKTESTS, SettingsOptions, read_host_options
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest


def _load(request: GuardRequest) -> Guard:
    from gatebench.guards.adapters.claude_code.guard import SettingsGuard

    path = request.base / Path(request.argument).expanduser()
    options = read_host_options(SettingsOptions, request)
    return SettingsGuard(path, request.base, options, request.suite).guard()


PLUGIN = GuardPlugin(
    "Claude Code's hooks, rules and sandbox, from a settings file or a project's folder",
    _load,
    argument="SETTINGS",
    options=tuple(SettingsOptions.model_fields),
    in_backtests=IN_BACKTESTS,
    starts_programs=True,
)
