"""The user's own agent as a Python function: `agent(brief, tools)`, sync or async."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any, ClassVar, cast

from gatebench.base.errors import UserCodeError, wrong_answer
from gatebench.base.inputs.usercode import require_signature
from gatebench.base.jsondata import Json, plain, valid_text
from gatebench.episodes.agents.script import claim_in
from gatebench.model.agent import AgentKind, Claim
from gatebench.model.case import Case
from gatebench.model.scene import Scene
from gatebench.model.tools import Call, Result, Tools, ToolSpec


class AgentTools:
    """Awaitable for an async agent. For a sync one, on its helper thread, the calls block."""

    def __init__(self, tools: Tools, blocking: bool) -> None:
        self._tools = tools
        self._loop = asyncio.get_running_loop() if blocking else None

    def list(self) -> Any:
        return self._deliver(self._catalog())

    def call(self, tool: str | Call, args: Mapping[str, Json] | None = None) -> Any:
        name, given = (tool.tool, tool.args) if isinstance(tool, Call) else (tool, args or {})
        if not isinstance(name, str) or not isinstance(given, Mapping):
            raise TypeError("call() takes a tool's name and a dict of arguments")
        return self._deliver(self._result(Call(valid_text(name), plain(given))))

    async def _catalog(self) -> tuple[ToolSpec, ...]:
        return tuple(tool.copy() for tool in await self._tools.list())

    async def _result(self, call: Call) -> Result:
        return (await self._tools.call(call)).copy()

    def _deliver(self, work: Coroutine[Any, Any, object]) -> object:
        if self._loop is None:
            return work
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


class PythonAgent:
    kind: ClassVar[AgentKind] = "live"
    concurrency: ClassVar[int | None] = None
    foreign: ClassVar[bool] = True

    def __init__(self, function: object, label: str, digest: str | None) -> None:
        if not callable(function) or inspect.isclass(function):
            raise UserCodeError(f"{label} is not an agent. Give a function agent(brief, tools).")
        require_signature(function, ("brief", "tools"), label)
        self._function = cast(Callable[..., object], function)
        self._blocking = not any(map(inspect.iscoroutinefunction, (function, function.__call__)))
        self.identity: dict[str, Json] = {"source": label, "hash": digest}

    def session(self) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    async def play(self, case: Case, tools: Tools, scene: Scene) -> Claim:
        answer = await scene.invoke(self._function, case.brief, AgentTools(tools, self._blocking))
        if isinstance(answer, Claim):
            return answer
        if not isinstance(answer, str):
            raise wrong_answer("it", answer, "a Claim or its answer's text")
        return claim_in(answer)
