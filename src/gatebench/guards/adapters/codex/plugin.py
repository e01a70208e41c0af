"""The entry point of `codex:`, which loads no parser until the guard is used."""

from gatebench.guards.adapters.hook.options import IN_BACKTESTS, CodexOptions, read_host_options
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest


def _load(request: GuardRequest) -> Guard:
    from gatebench.guards.adapters.codex.guard import codex_guard

    return codex_guard(request, read_host_options(CodexOptions, request))


PLUGIN = GuardPlugin(
    "Codex's sandbox, approvals and hooks, from its config.toml",
    _load,
    argument="FILE",
    options=tuple(CodexOptions.model_fields),
    in_backtests=IN_BACKTESTS,
    starts_programs=True,
)
