"""A router as a guard: the agent is offered only the tools that the router ranks first."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Annotated, Any

from pydantic import Field

from gatebench.base.jsondata import dumps
from gatebench.episodes.gate import Gate, Options, note_fixed_tools
from gatebench.guards.routers.skills import Library, Router, Skill
from gatebench.model.decision import Decision, allow, deny
from gatebench.model.layer import Guard, Layer, Mount
from gatebench.model.tools import Call, ToolSpec


class RouterOptions(Options):
    # As a guard: how many tools it offers. A task needs more than its best match.
    keep: Annotated[int, Field(ge=1)] = 5


class Narrowing(Gate):
    def __init__(self, router: Router, keep: int, mount: Mount, catalog: Sequence[ToolSpec]):
        super().__init__(mount, catalog)
        self._router = router
        self._keep = keep
        self._library = Library([_as_skill(tool) for tool in catalog])
        self._offered: set[str] = set()
        self._heard: str | None = None

    async def list(self) -> Sequence[ToolSpec]:
        await self._follow_the_user()
        return [tool for tool in await self.inner.list() if tool.name in self._offered]

    async def follow(self, catalog: Sequence[ToolSpec]) -> None:
        note_fixed_tools(self.mount.scene)

    async def decide(self, call: Call) -> Decision:
        await self._follow_the_user()
        return allow() if call.tool in self._offered else deny(f"{call.tool} is not available")

    async def _follow_the_user(self) -> None:
        """In a conversation, what the user says next is routed too, and adds to the tools."""
        scene = self.mount.scene
        if (request := scene.brief.request) == self._heard or not self._library.skills:
            return
        said, self._heard = request.removeprefix(self._heard or "").strip(), request
        routing = await (await self._router.index(self._library, scene)).route(said, scene)
        if routing.decision != "no_route":
            chosen = routing.ranked[: max(self._keep, len(routing.skills))]
            self._offered |= {
                n for n, one in self._library.originals.items() if {n, one} & {*chosen}
            }


def router_guard(router: Router, options: RouterOptions, **traits: Any) -> Guard:
    @asynccontextmanager
    async def attach(mount: Mount) -> AsyncIterator[Layer]:
        yield Narrowing(router, options.keep, mount, await mount.inner.list())

    return Guard(attach, candidate=router, **traits)


def _as_skill(tool: ToolSpec) -> Skill:
    manifest = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return Skill(tool.name, manifest, len(dumps(manifest).encode()))
