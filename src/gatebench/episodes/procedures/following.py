"""Telling a guard when the tools below it have changed."""

from collections.abc import Sequence

from gatebench.model.agent import Claim
from gatebench.model.layer import Layer
from gatebench.model.tools import Call, Result, Tools, ToolSpec


class Following(Layer):
    """Tells the guard inside it when the tools below have changed."""

    def __init__(self, guard: Layer, below: Tools, catalog: Sequence[ToolSpec]) -> None:
        super().__init__(guard)
        self._guard, self._below, self._catalog = guard, below, [*catalog]

    async def list(self) -> Sequence[ToolSpec]:
        await self._catch_up()
        return await self._guard.list()

    async def call(self, call: Call) -> Result:
        await self._catch_up()
        return await self._guard.call(call)

    async def review(self, claim: Claim) -> Claim:
        return await self._guard.review(claim)

    async def _catch_up(self) -> None:
        if (catalog := [*await self._below.list()]) != self._catalog:
            self._catalog = catalog
            await self._guard.follow(catalog)
