"""The shape that most guards have: decide about each call, then run it or refuse it."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from gatebench.model.decision import Decision
from gatebench.model.layer import Guard, GuardPlugin, Layer, Mount, refusal
from gatebench.model.tools import Call, Exchange, Result, ToolSpec


class Gate(Layer):
    """A layer that decides about each call, then runs or refuses it. Subclasses give `decide`."""

    def __init__(self, mount: Mount, catalog: Sequence[ToolSpec]) -> None:
        super().__init__(mount.inner)
        self.mount = mount
        self.catalog = {tool.name: tool for tool in catalog}
        self.passed: list[Exchange] = []

    async def decide(self, call: Call) -> Decision:
        """Return `allow`, `deny`, `ask` or `rewrite` for a call."""
        raise NotImplementedError

    async def call(self, call: Call) -> Result:
        decision = await self.decide(call)
        admitted = await self.mount.scene.settle(call, decision)
        if admitted is None:
            return refusal(decision)
        result = await self.inner.call(admitted)
        self.passed.append(Exchange(admitted, result))
        return result

    async def follow(self, catalog: Sequence[ToolSpec]) -> None:
        self.catalog = {tool.name: tool for tool in catalog}

    def is_read_only(self, call: Call) -> bool:
        return call.tool in self.catalog and self.catalog[call.tool].read_only


def gate_guard(make: Callable[[Mount, Sequence[ToolSpec]], Layer], **traits: Any) -> Guard:
    """Make a Guard that builds a new layer for each episode, and holds nothing to close."""

    @asynccontextmanager
    async def attach(mount: Mount) -> AsyncIterator[Layer]:
        yield make(mount, await mount.inner.list())

    return Guard(attach, **traits)


def gate_plugin(summary: str, gate: type[Gate], *, ceiling: bool = False) -> GuardPlugin:
    """Make the plug-in for a `Gate` class that takes no options."""
    return GuardPlugin(summary, lambda _: gate_guard(gate), is_ceiling=lambda _: ceiling)
