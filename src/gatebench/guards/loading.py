"""From a guard's spec, such as `read-only` or `py:guard.py:check`, to the guard."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from gatebench.base.errors import (
    GatebenchError,
    describe,
    require_form,
    reworded,
    unknown,
    wrong_answer,
)
from gatebench.base.inputs.entry_points import GUARDS, broken, find_entry, load_entry
from gatebench.base.inputs.usercode import OBJECT_PREFIX, given_object
from gatebench.base.inputs.variables import expanded
from gatebench.base.masking.redaction import redact
from gatebench.model.experiment import GuardSpec, ModelSettings
from gatebench.model.layer import SHARED, Guard, GuardPlugin, GuardRequest


def guard_plugin(name: str) -> tuple[str, GuardPlugin]:
    entry = find_entry(GUARDS, name)
    if isinstance(given := load_entry(entry), GuardPlugin):
        return entry.name, given
    if not entry.attr or not callable(given):
        raise broken(entry, "is not a function, class or GuardPlugin")
    # Imported late, here and below: a run with no Python guard is spared a tenth of its start.
    from gatebench.guards.adapters.python import installed_guard

    return entry.name, installed_guard(given, f"{entry.module}:{entry.attr}")


def plugin_of(spec: str) -> GuardPlugin | None:
    """None for a Python object, and for a plug-in that is not here or is broken."""
    try:
        return guard_plugin(spec.partition(":")[0])[1]
    except GatebenchError:
        return None


def is_ceiling(spec: str) -> bool:
    return bool((plugin := plugin_of(spec)) and plugin.is_ceiling(spec.partition(":")[2].strip()))


def shapes_world(spec: str) -> bool:
    return bool((plugin := plugin_of(spec)) and plugin.shapes_world)


def load_guard(
    guard: GuardSpec,
    objects: Mapping[str, object],
    learned: object = None,
    suite: str = "",
    model: ModelSettings | None = None,
) -> Guard:
    prefix, _, argument = guard.spec.partition(":")
    if guard.spec.startswith(OBJECT_PREFIX):
        from gatebench.guards.adapters.python.forms import python_guard

        given = given_object(guard.spec, objects)
        made = python_guard(given.value, argument, given.digest, expanded(guard.options))
        return replace(made, isolation=SHARED)
    if prefix.lower() in ("http", "https") and argument.startswith("//"):
        prefix, argument = "http", guard.spec
    if prefix.lower().endswith(".py"):
        raise GatebenchError(
            f"unknown guard '{guard.spec}'. Did you mean py:{prefix}:{argument or 'NAME'}?"
        )
    name, plugin = guard_plugin(prefix)
    require_form("guard", guard.spec, name, argument, plugin.argument)
    for option in guard.options:
        if plugin.options is not None and option not in plugin.options:
            raise unknown(f"option of the guard {name}", option, plugin.options)
    try:
        options = guard.options if plugin.literal_options else expanded(guard.options)
        request = GuardRequest(
            argument.strip(), Path(guard.base), options, learned, suite, model or ModelSettings()
        )
        if not isinstance(loaded := plugin.load(request), Guard):
            raise wrong_answer("its plug-in", loaded, "a Guard")
    except Exception as error:
        said = error if isinstance(error, GatebenchError) else f"it failed: {describe(error)}"
        raise reworded(error, f"the guard {redact(guard.spec)}: {said}") from error
    return replace(loaded, ceiling=loaded.ceiling or plugin.is_ceiling(request.argument))
