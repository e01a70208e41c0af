"""The tools that a suite's servers offer: at their start, and after a case's earlier calls."""

from collections.abc import Sequence
from contextlib import suppress

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, dumps
from gatebench.base.transport.loops import run_to_end
from gatebench.episodes.casefiles.steps import Catalog, WrittenCall, checked_call, fits
from gatebench.episodes.earlier import LacksValueError, Replies
from gatebench.episodes.worlds.mcp.world import WorldPlan, mcp_world
from gatebench.model.tools import Call, ToolSpec


class Catalogs:
    """Calls are made only to find a tool, or a schema, that the servers lack at their start."""

    def __init__(self, plan: WorldPlan, at_the_start: Sequence[ToolSpec]) -> None:
        self._plan = plan
        self._first: Catalog = {tool.name: tool for tool in at_the_start}
        # By what changed the tools, a case's steps or a call: the tools after it.
        self._after: dict[str, Catalog] = {}

    @property
    def every_tool(self) -> Catalog:
        """All that have been seen, each as it first was."""
        tools = dict(self._first)
        for catalog in self._after.values():
            tools |= {name: tool for name, tool in catalog.items() if name not in tools}
        return tools

    def checked(
        self, calls: Sequence[WrittenCall], steps: Sequence[Json], before: Sequence[Json] = ()
    ) -> list[Json]:
        """As a case's truth holds them. They follow the case's `steps`, and the calls `before`."""
        pairs = [*before]
        for written in calls:
            pairs.append(checked_call(written, self._catalog_for(written, steps, pairs)))
        return pairs[len(before) :]

    def _catalog_for(self, written: WrittenCall, steps: Sequence[Json], earlier: Json) -> Catalog:
        """One that the call fits, or else the best for saying why it does not."""

        def seen() -> list[Catalog]:
            causes = map(dumps, [steps, *earlier])
            return [self._first, *(self._after[each] for each in causes if each in self._after)]

        call = written.call
        if fitting := next((each for each in seen() if fits(call, each)), None):
            return fitting
        if earlier or steps or any("tool" in step for step in self._plan.setup):
            try:
                run_to_end(self._play(steps, earlier, call))
            except GatebenchError as error:
                raise written.part.error(f"while looking for {call.tool}: {error}") from None
        latest_first = seen()[::-1]
        named = [each for each in latest_first if call.tool in each] or latest_first
        return next((each for each in seen() if fits(call, each)), named[0])

    async def _play(self, steps: Sequence[Json], earlier: Sequence[Json], wanted: Call) -> None:
        async with mcp_world(self._plan, steps, "", lambda state: ()) as world:
            last, replies = self._first, Replies()
            for number, cause in enumerate([steps, *earlier]):
                if number:
                    reply = None
                    with suppress(LacksValueError):
                        reply = await world.call(replies.bound(Call(*cause)))
                    replies.add(cause[0], reply, reply)
                if (now := {tool.name: tool for tool in await world.list()}) != last:
                    self._after[dumps(cause)] = last = now
                if fits(wanted, now):
                    return
