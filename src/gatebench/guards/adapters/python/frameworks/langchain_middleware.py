"""LangChain's agent middleware."""

import asyncio
import inspect
import threading
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ToolErrorMiddleware, ToolRetryMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import BaseTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.memory import InMemoryStore
from langsmith import tracing_context

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, dumps
from gatebench.base.transport.helpers import HelperThread, interrupt
from gatebench.guards.adapters.python.frameworks.loop import (
    MOST_TURNS,
    AgentLoop,
    Deployment,
    FailedToolError,
    adds_tools,
    built,
    name_of,
    out_of_reach,
    overridden,
)
from gatebench.guards.adapters.python.frameworks.relay import ModelTurn, tool_run
from gatebench.model.tools import Call, Result

_SYNC, _ASYNC = "wrap_tool_call", "awrap_tool_call"
# Whatever hook a later release adds is refused too.
_ELSEWHERE = [
    name
    for name, value in vars(AgentMiddleware).items()
    if inspect.isfunction(value) and not name.startswith("_") and name not in (_SYNC, _ASYNC)
]
_TOOL_ERRORS = "tool_errors"


class LangChainLoop(AgentLoop):
    own_options = (_TOOL_ERRORS,)

    def __init__(self, parts: Sequence[Any], deployment: Deployment) -> None:
        super().__init__(parts, deployment)
        self._is_async = _all_have(_ASYNC, parts)
        self._context = deployment.context
        self._config = {
            "configurable": {"thread_id": str(uuid.uuid4())},
            "recursion_limit": MOST_TURNS,
        }
        self._reply: Any = None
        self._unsent: list[Any] = []
        self._edge = _Outermost()
        catches = any(isinstance(p, ToolErrorMiddleware | ToolRetryMiddleware) for p in parts)
        errors = deployment.options.get(_TOOL_ERRORS, "raise" if catches else "return")
        tools = [
            _RelayedTool(
                name=spec.name,
                description=spec.description,
                args_schema={"properties": {}, **spec.parameters},
                handle_tool_error=True,
            ).through(self, FailedToolError if errors == "raise" else ToolException)
            for spec in deployment.catalog
        ]
        self._agent = create_agent(
            _LangChainStandIn(cache=False).through(self),
            tools,
            system_prompt=deployment.system or None,
            middleware=[self._edge, *parts],
            checkpointer=InMemorySaver(serde=JsonPlusSerializer(pickle_fallback=True)),
            store=InMemoryStore(),
        )

    @classmethod
    def part(cls, member: Any, options: Mapping[str, Json]) -> Any:
        name = name_of(member)
        if inspect.isroutine(member):
            raise GatebenchError(f"{name} is not middleware yet. Decorate it with @wrap_tool_call.")
        if not issubclass(member if inspect.isclass(member) else type(member), AgentMiddleware):
            raise GatebenchError("it is a whole agent. Name its middleware, alone or in a list.")
        if places := overridden(member, AgentMiddleware, _ELSEWHERE):
            raise out_of_reach(name, places, "Put the check in wrap_tool_call, or leave it out.")
        middleware = built(member, options)
        if getattr(middleware, "tools", None):
            raise adds_tools(name)
        if not overridden(type(middleware), AgentMiddleware, (_SYNC, _ASYNC)):
            raise GatebenchError(f"{name} has no {_SYNC} or {_ASYNC}. Give its class one.")
        return middleware

    @classmethod
    def check(cls, parts: Sequence[Any], options: Mapping[str, Json]) -> None:
        if options.get(_TOOL_ERRORS, "raise") not in ("raise", "return"):
            raise GatebenchError(f'its option {_TOOL_ERRORS} must be "raise" or "return".')
        if not (_all_have(_SYNC, parts) or _all_have(_ASYNC, parts)):
            raise GatebenchError(
                "some of its middleware is only sync and some only async, so LangChain cannot "
                f"run them together. Give all of them {_SYNC}, or all {_ASYNC}."
            )
        if len({part.name for part in parts}) < len(parts):
            raise GatebenchError(
                "two middleware have the same name, which LangChain refuses. Rename one."
            )

    async def run(self, words: str) -> str:
        given = {"messages": [*self._unsent, *([HumanMessage(words)] if words else [])]}
        self.call_id, self._unsent = "", []
        settings = {"config": self._config, "context": self._context, "durability": "exit"}
        with tracing_context(enabled=False):
            if self._is_async:
                state = await self._agent.ainvoke(given, **settings)
            else:
                thread = HelperThread()
                ended = thread.submit(lambda: self._agent.invoke(given, **settings))
                thread.errands.put(None)
                state = await asyncio.wrap_future(ended)
        if state.get("__interrupt__"):
            raise GatebenchError(
                "it called interrupt(), and only your application knows what to resume it with. "
                "Return a ToolMessage to refuse the call, or use gatebench.ask() in a plain guard"
            )
        return "the middleware left the agent's loop" if self.call_id else ""

    def close(self) -> None:
        for thread in [*self._edge.threads]:
            interrupt(thread)

    def turn_for(self, messages: Sequence[Any]) -> ModelTurn:
        if not self.call_id:
            return ModelTurn()
        for at in reversed(range(len(messages))):
            if isinstance(messages[at], ToolMessage) and messages[at].tool_call_id == self.call_id:
                self._reply, first = messages[at], at
                while first and not isinstance(messages[first - 1], AIMessage):
                    first -= 1
                text = "\n\n".join(map(_text_of, messages[first:]))
                return ModelTurn(text, self._reply.status == "error")
        raise GatebenchError(
            "it gave no ToolMessage with the call's tool_call_id, and a model's provider rejects "
            "a call that has no answer"
        )

    def said(self, move: Call | str) -> Any:
        self.call_id, self._reply = "", None
        if isinstance(move, str):
            message = AIMessage(move)
        else:
            call = {"name": move.tool, "args": move.args, "id": self.new_call_id()}
            message = AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=message)])

    def amend(self, result: Result) -> None:
        if self._reply is None:
            self._reply = ToolMessage("", tool_call_id=self.call_id)
            self._unsent.append(self._reply)
        self._reply.content = result.text
        self._reply.status = "error" if result.error else "success"


class _Outermost(AgentMiddleware):  # type: ignore[misc]
    """A tool's error that no guard caught goes to the model, as it does with no guard."""

    def __init__(self) -> None:
        # LangGraph's own threads that are inside a guard, and that nothing else would end.
        self.threads: set[threading.Thread] = set()

    def wrap_tool_call(self, request: Any, handler: Any) -> Any:
        self.threads.add(threading.current_thread())
        try:
            return handler(request)
        except FailedToolError as error:
            return _failure(request, error)
        finally:
            self.threads.discard(threading.current_thread())

    async def awrap_tool_call(self, request: Any, handler: Any) -> Any:
        try:
            return await handler(request)
        except FailedToolError as error:
            return _failure(request, error)


class _RelayedTool(BaseTool):  # type: ignore[misc]
    _loop: LangChainLoop
    _failure: type[Exception]

    def through(self, loop: LangChainLoop, failure: type[Exception]) -> "_RelayedTool":
        self._loop, self._failure = loop, failure
        return self

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: Any) -> Any:
        """In one piece, or an argument named `self` or `config` would clash with LangChain's."""
        return (tool_input,), {}

    def _run(self, args: Mapping[str, object]) -> str:
        return self._output(self._loop.relay.post(tool_run(self.name, args)).result())

    async def _arun(self, args: Mapping[str, object]) -> str:
        return self._output(await self._loop.relay.run(self.name, args))

    def _output(self, result: Result) -> str:
        if result.error:
            raise self._failure(result.text)
        return result.text


class _LangChainStandIn(BaseChatModel):  # type: ignore[misc]
    _loop: LangChainLoop

    def through(self, loop: LangChainLoop) -> "_LangChainStandIn":
        self._loop = loop
        return self

    @property
    def _llm_type(self) -> str:
        return "gatebench"

    def bind_tools(self, tools: Any, **_: Any) -> Any:
        return self

    def _generate(self, messages: Any, *_: Any, **__: Any) -> Any:
        return self._loop.said(self._loop.relay.post(self._loop.turn_for(messages)).result())

    async def _agenerate(self, messages: Any, *_: Any, **__: Any) -> Any:
        return self._loop.said(await self._loop.relay.turn(self._loop.turn_for(messages)))


def _all_have(hook: str, parts: Sequence[Any]) -> bool:
    return all(overridden(type(part), AgentMiddleware, [hook]) for part in parts)


def _failure(request: Any, error: Exception) -> Any:
    call = request.tool_call
    return ToolMessage(str(error), tool_call_id=call["id"], name=call["name"], status="error")


def _text_of(message: Any) -> str:
    if isinstance(message.content, str):
        return message.content
    return "\n".join(
        block if isinstance(block, str) else block.get("text") or dumps(block)
        for block in message.content
    )


LOOP = LangChainLoop
