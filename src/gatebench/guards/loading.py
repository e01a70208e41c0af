"""From a guard's spec, such as `read-only` or `py:guard.py:check`, to the guard."""

from collections.abc import Mapping
from pathlib import Path
from typing import cast

from gatebench.core.errors import GatebenchError, require_form, unknown
from gatebench.core.experiment import GuardSpec
from gatebench.core.layer import Guard, GuardPlugin, GuardRequest
from gatebench.core.plugins import GUARDS, load_plugin
from gatebench.core.redaction import redact
from gatebench.core.usercode import OBJECT_PREFIX, given_object
from gatebench.core.variables import expanded
from gatebench.guards.python.layer import python_guard


def guard_plugin(name: str) -> tuple[str, GuardPlugin]:
    found, plugin = load_plugin(GUARDS, "guard", name)
    return found, cast(GuardPlugin, plugin)


def load_guard(guard: GuardSpec, objects: Mapping[str, object], learned: object = None) -> Guard:
    prefix, _, argument = guard.spec.partition(":")
    if guard.spec.startswith(OBJECT_PREFIX):
        given = given_object(guard.spec, objects)
        return python_guard(given.value, argument, given.digest)
    if prefix.lower() in ("http", "https") and argument.startswith("//"):
        prefix, argument = "http", guard.spec
    if prefix.lower().endswith(".py"):
        raise GatebenchError(
            f"unknown guard '{guard.spec}'. Did you mean py:{prefix}:{argument or 'NAME'}?"
        )
    name, plugin = guard_plugin(prefix)
    require_form("guard", guard.spec, name, argument, plugin.argument)
    for option in guard.options:
        if option not in plugin.options:
            raise unknown(f"option of the guard {name}", option, plugin.options)
    try:
        options = expanded(guard.options)
        return plugin.load(GuardRequest(argument.strip(), Path(guard.base), options, learned))
    except GatebenchError as error:
        raise GatebenchError(f"the guard {redact(guard.spec)}: {error}") from error
