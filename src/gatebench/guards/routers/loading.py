"""A spec where a router is wanted: there `py:`, `cmd:` and an address need no `router:`."""

from collections.abc import Mapping

from gatebench.base.inputs.usercode import OBJECT_PREFIX, given_object
from gatebench.base.inputs.variables import expanded
from gatebench.guards.loading import load_guard
from gatebench.guards.routers.yours import python_router
from gatebench.model.experiment import GuardSpec
from gatebench.model.layer import Guard

NOT_A_ROUTER = "it must be one router: lexical, hybrid, py:FILE:NAME, cmd:COMMAND or a URL."


def load_router(guard: GuardSpec, objects: Mapping[str, object]) -> Guard:
    prefix, _, name = guard.spec.partition(":")
    if guard.spec.startswith(OBJECT_PREFIX):
        return python_router(given_object(guard.spec, objects), name, expanded(guard.options))
    if prefix.strip().lower() in ("py", "cmd", "http", "https"):
        guard = guard.model_copy(update={"spec": f"router:{guard.spec}"})
    return load_guard(guard, objects)
