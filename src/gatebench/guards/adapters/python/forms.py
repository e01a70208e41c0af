"""A user's object is a guard in our own form, or in that of an agent framework."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from gatebench.base.jsondata import Json
from gatebench.guards.adapters.python.frameworks.hosting import HostedGuard
from gatebench.guards.adapters.python.frameworks.recognising import (
    Framework,
    framework_of,
    parameter_names,
)
from gatebench.guards.adapters.python.layer import HOOKS, hooks_guard, layer_for
from gatebench.model.layer import Guard, Layer, Mount


def written_for(guard: object) -> Framework | None:
    """A framework's class that also has our hooks, spelled as ours are, was adapted for us."""
    if (framework := framework_of(guard)) is None:
        return None
    for name, wanted in HOOKS.items():
        if tuple(parameter_names(getattr(guard, name, None))[-len(wanted) :]) == wanted:
            return None
    return framework


def python_guard(
    guard: object, label: str, digest: str | None, options: Mapping[str, Json]
) -> Guard:
    if (framework := written_for(guard)) is None:
        return hooks_guard(guard, label, digest, options)
    hosted = HostedGuard(framework, guard, options)
    hosted.require_measurable()

    def noop_baseline() -> Guard:
        return python_guard(framework, label, None, {})

    return Guard(hosted.attach, digest, foreign=True, noop_baseline=noop_baseline, opaque=True)


@asynccontextmanager
async def attached(
    guard: object, framework: Framework | None, options: Mapping[str, Json], mount: Mount
) -> AsyncIterator[Layer]:
    if framework is None:
        yield await layer_for(guard, options, mount)
    else:
        async with HostedGuard(framework, guard, options).attach(mount) as layer:
            yield layer
