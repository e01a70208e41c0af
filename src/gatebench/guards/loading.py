"""From a guard's spec, such as `read-only` or `py:guard.py:check`, to the guard."""

from pathlib import Path
from typing import cast

from gatebench.core.errors import GatebenchError, unknown
from gatebench.core.experiment import GuardSpec
from gatebench.core.layer import Guard, GuardPlugin, GuardRequest
from gatebench.core.plugins import GUARDS, load_plugin


def guard_plugin(name: str) -> tuple[str, GuardPlugin]:
    found, plugin = load_plugin(GUARDS, "guard", name)
    return found, cast(GuardPlugin, plugin)


def load_guard(guard: GuardSpec) -> Guard:
    prefix, _, argument = guard.spec.partition(":")
    if prefix.lower().endswith(".py"):
        raise GatebenchError(
            f"unknown guard '{guard.spec}'. Did you mean py:{prefix}:{argument or 'NAME'}?"
        )
    name, plugin = guard_plugin(prefix)
    if bool(argument.strip()) != bool(plugin.argument):
        form = f"{name}:{plugin.argument}" if plugin.argument else name
        raise GatebenchError(
            f"the guard '{guard.spec}' is not complete or has extra text. Write {form}."
        )
    for option in guard.options:
        if option not in plugin.options:
            raise unknown(f"option of the guard {name}", option, plugin.options)
    return plugin.load(GuardRequest(argument.strip(), Path(guard.base), guard.options))
