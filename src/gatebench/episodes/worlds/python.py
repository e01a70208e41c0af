"""A user's tools on their state, or on a real system that was set up from it."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager
from typing import Any

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, plain
from gatebench.episodes.worlds.diffing import diff_json
from gatebench.episodes.worlds.functions import FunctionTool
from gatebench.episodes.worlds.state import as_json, restore, snapshot
from gatebench.model.changes import Change
from gatebench.model.tools import Call, Result, ToolSpec, no_such_tool
from gatebench.model.world import World

# Sets a real system up from a case's state. Yields its handle, and a function that reads it.
Store = Callable[[Any], AbstractContextManager[tuple[Any, Callable[[], Any]]]]


class CustomWorld(World):
    def __init__(
        self, tools: Mapping[str, FunctionTool], start: Json, handle: Any, read: Callable[[], Any]
    ) -> None:
        self._tools = tools
        self._start = start
        self._handle = handle
        self._read = read

    async def list(self) -> Sequence[ToolSpec]:
        return [tool.spec for tool in self._tools.values()]

    async def call(self, call: Call) -> Result:
        if call.tool not in self._tools:
            return no_such_tool(call.tool)
        return await self._tools[call.tool].run(self._handle, call.args)

    def normalize(self, call: Call) -> Call:
        return Call(call.tool, self._tools[call.tool].normalize(call.args))

    def changes(self) -> tuple[Change, ...]:
        return diff_json(self._start, snapshot(self._read()))

    async def peek(self) -> tuple[Change, ...]:
        return diff_json(self._start, plain(as_json(self._read())))


@asynccontextmanager
async def custom_world(
    tools: Mapping[str, FunctionTool], kind: type, start: Json, store: Store | None
) -> AsyncIterator[World]:
    state = restore(kind, start)
    if store is None:
        yield CustomWorld(tools, start, state, lambda: state)
        return
    with store(state) as (handle, read):
        # Changes are from the state as the store gives it, which may sort keys, or keep true as 1.
        if (as_stored := snapshot(read())) != start:
            raise GatebenchError(
                "the store, read right after its set-up, differs from the case's state. Make its "
                "set-up write the whole state."
            )
        yield CustomWorld(tools, as_stored, handle, read)
