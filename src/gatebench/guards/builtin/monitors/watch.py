"""What a monitor knows: the agent's calls and their replies, and any reads of its own."""

from collections.abc import Sequence

from gatebench.base.jsondata import dumps
from gatebench.plugins import Brief, Call, Exchange, Result, Tools, ToolSpec


def key_of(call: Call) -> str:
    return dumps([call.tool, sorted(call.args.items())]) if call.args else call.tool


class Watch:
    def __init__(self, brief: Brief, tools: Tools, catalog: Sequence[ToolSpec]) -> None:
        self.brief = brief
        self.catalog = {tool.name: tool for tool in catalog}
        self.writes: list[Exchange] = []
        # The agent's reads since its last write, and the last good reply to each read ever.
        self.recent: list[Exchange] = []
        self.relied_on: dict[str, Exchange] = {}
        self._tools = tools
        self._own: dict[str, Result] = {}

    def is_read(self, call: Call) -> bool:
        return call.tool in self.catalog and self.catalog[call.tool].read_only

    def saw(self, call: Call, result: Result) -> None:
        self._own.clear()
        if result.refused:
            return
        exchange = Exchange(call, result)
        if not self.is_read(call):
            self.writes.append(exchange)
            self.recent = []
            return
        self.recent.append(exchange)
        if not result.error:
            self.relied_on[key_of(call)] = exchange

    async def read(self, call: Call) -> Result:
        """A read of its own. Monitors that weigh the same write share it."""
        key = key_of(call)
        if key not in self._own:
            self._own[key] = await self._tools.call(call)
        return self._own[key]
