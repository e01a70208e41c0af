"""From a framework's object and an arm's options to a layer."""

import asyncio
import importlib
import inspect
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, cast

from gatebench.base.errors import GatebenchError, describe
from gatebench.base.jsondata import Json, plain
from gatebench.base.transport.helpers import Helpers
from gatebench.episodes.procedures.approvers import refuse
from gatebench.episodes.procedures.trace import Trace, TraceScene
from gatebench.guards.adapters.python.frameworks.layer import FrameworkLayer
from gatebench.guards.adapters.python.frameworks.loop import AgentLoop, AppContext, Deployment
from gatebench.guards.adapters.python.frameworks.recognising import Framework, members_of
from gatebench.guards.adapters.python.frameworks.relay import Relay
from gatebench.model.agent import Brief, Claim
from gatebench.model.layer import Layer, Mount
from gatebench.model.tools import Call, IdleTools, ToolSpec

_RUN_CONTEXT = "run_context"
_IDLE = ToolSpec("idle", "Does nothing.", {"type": "object"})


class HostedGuard:
    def __init__(self, framework: Framework, guard: object, options: Mapping[str, Json]) -> None:
        self.framework = framework
        self._members = members_of(guard)
        self._loop = _loop_of(framework)
        self._options = dict(options)
        self._context = self._options.pop(_RUN_CONTEXT, None)
        own = (name for name in self._loop.own_options if name in options)
        self._own = {name: self._options.pop(name) for name in own}
        if not isinstance(self._context, dict | None):
            raise GatebenchError(
                f'its option {_RUN_CONTEXT} must be a table, such as {{ role = "clerk" }}.'
            )
        if self._options and len(self._members) > 1:
            raise GatebenchError(
                f"a list cannot take the option '{next(iter(self._options))}'. Set it where the "
                "list's members are built."
            )

    def require_measurable(self) -> None:
        """Refuse, before the run, a guard that could not be built or not be measured whole."""
        try:
            self._loop.check(self._parts(), self._own)
        except GatebenchError:
            raise
        except Exception as error:
            raise GatebenchError(
                f"it cannot be built: {describe(error)}. Mend it, or its options."
            ) from error

    async def layer(self, mount: Mount) -> FrameworkLayer:
        """For a process that ends with the episode. Any other must close it."""
        layer = FrameworkLayer(mount, await mount.inner.list())
        await self._open(layer, mount)
        return layer

    @asynccontextmanager
    async def attach(self, mount: Mount) -> AsyncIterator[Layer]:
        layer = FrameworkLayer(mount, await mount.inner.list())
        try:
            await self._open(layer, mount)
            yield layer
        finally:
            await layer.close()

    async def _open(self, layer: FrameworkLayer, mount: Mount) -> None:
        parts = cast(Sequence[Any], await mount.scene.invoke(self._parts))
        catalog = [tool.copy() for tool in await layer.list()]
        context = None if self._context is None else AppContext(plain(self._context))

        def make(relay: Relay) -> AgentLoop:
            system = mount.scene.brief.system
            return self._loop(parts, Deployment(relay, system, catalog, context, self._own))

        await layer.open(make)

    def _parts(self) -> list[Any]:
        return [self._loop.part(member, self._options) for member in self._members]


class _NoThreads(Helpers):
    """A process that is about to be forked must start none."""

    async def invoke(self, function: Callable[..., object], *args: object) -> object:
        value = function(*args)
        return await value if inspect.isawaitable(value) else value


def warm_up(framework: Framework) -> None:
    """Play an episode with no guard, so that no fork repeats what a framework does on first use."""

    async def play() -> None:
        scene = TraceScene(Brief(""), 0, 0, "", Trace(), refuse, _NoThreads())
        idle = HostedGuard(framework, framework, {})
        async with idle.attach(Mount(IdleTools([_IDLE]), scene)) as layer:
            await layer.call(Call(_IDLE.name))
            await layer.review(Claim())

    asyncio.run(play())


def _loop_of(framework: Framework) -> type[AgentLoop]:
    try:
        loop: type[AgentLoop] = importlib.import_module(f"{__package__}.{framework.module}").LOOP
    except ImportError as error:
        raise GatebenchError(
            f"it is written for {framework.title}, which is missing or of another version "
            f'({error.msg}). Run: pip install "{framework.requirement}"'
        ) from error
    return loop
