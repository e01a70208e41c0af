"""Tool callbacks and plug-ins of Google's Agent Development Kit."""

import inspect
import logging
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent, RunConfig
from google.adk.apps import App
from google.adk.events import Event
from google.adk.models import BaseLlm, LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from google.adk.tools import BaseTool
from google.genai import types
from pydantic_core import to_jsonable_python

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.user_options import option_values
from gatebench.base.jsondata import Json, dumps, plain, structure_of
from gatebench.guards.adapters.python.frameworks.loop import (
    AGENT_NAME,
    MOST_TURNS,
    AgentLoop,
    Deployment,
    FailedToolError,
    built,
    name_of,
    out_of_reach,
    overridden,
)
from gatebench.guards.adapters.python.frameworks.recognising import parameter_names, required_names
from gatebench.guards.adapters.python.frameworks.relay import ModelTurn
from gatebench.model.tools import Result, ToolSpec

_BEFORE, _AFTER, _ON_ERROR = "before_tool_callback", "after_tool_callback", "on_tool_error_callback"
# These are only told of something, and can change nothing.
_TOLD = ("after_run_callback", "on_agent_error_callback", "on_run_error_callback")
# Whatever hook a later release adds is refused too.
_ELSEWHERE = [
    name
    for name in vars(BasePlugin)
    if name.endswith("_callback") and name not in (_BEFORE, _AFTER, _ON_ERROR, *_TOLD)
]
_CURE = "Put the check in before_tool_callback, or leave it out."
_CONFIRMATION = "adk_request_confirmation"
_APP, _USER = "gatebench", "user"


class AdkLoop(AgentLoop):
    def __init__(self, parts: Sequence[Any], deployment: Deployment) -> None:
        super().__init__(parts, deployment)
        self._state = dict(deployment.context or {})
        self._session_id, self._has_session = str(uuid.uuid4()), False
        # The last call's response as the session holds it, and the result that its tool gave.
        self._response: Any = None
        self._result: Result | None = None
        self._unconfirmed: list[Any] = []
        callbacks: dict[str, list[Any]] = {_BEFORE: [], _AFTER: [], _ON_ERROR: []}
        for hook, callback in (part for part in parts if isinstance(part, tuple)):
            callbacks[hook].append(callback)
        callbacks[_ON_ERROR].append(_report_failure)
        agent = LlmAgent(
            name=AGENT_NAME,
            model=_AdkStandIn(model=_APP).through(self),
            # As a function, since ADK reads braces in a text as places for the session's state.
            instruction=lambda _: deployment.system,
            tools=[_AdkTool(spec, self) for spec in deployment.catalog],
            **callbacks,
        )
        plugins = [part for part in parts if isinstance(part, BasePlugin)]
        self._runner = InMemoryRunner(app=App(name=_APP, root_agent=agent, plugins=plugins))

    @classmethod
    def part(cls, member: Any, options: Mapping[str, Json]) -> Any:
        """A plug-in, or a callback with the name of its place on the agent."""
        name, kind = name_of(member), member if inspect.isclass(member) else type(member)
        if issubclass(kind, BaseAgent | App):
            raise GatebenchError(
                "it is a whole agent. Name its tool callbacks and plug-ins, alone or in a list."
            )
        if not issubclass(kind, BasePlugin):
            return _hook_of(member), _with_options(member, options)
        if places := overridden(member, BasePlugin, _ELSEWHERE):
            raise out_of_reach(name, places, _CURE)
        if not overridden(member, BasePlugin, (_BEFORE, _AFTER, _ON_ERROR)):
            raise GatebenchError(f"{name} has no tool callback. Give it {_BEFORE}.")
        needs_a_name = member is kind and "name" in required_names(member)
        return built(member, {"name": name, **options} if needs_a_name else options)

    @classmethod
    def check(cls, parts: Sequence[Any], options: Mapping[str, Json]) -> None:
        names = [part.name for part in parts if isinstance(part, BasePlugin)]
        if len({*names}) < len(names):
            raise GatebenchError("two plug-ins have the same name, which ADK refuses. Rename one.")

    async def run(self, words: str) -> str:
        if not self._has_session:
            self._has_session = True
            await self._runner.session_service.create_session(
                app_name=_APP, user_id=_USER, session_id=self._session_id, state=self._state
            )
        self.call_id, self._unconfirmed = "", []
        await self._send(types.Part(text=words or "Go on."))
        answered: set[tuple[str, str]] = set()
        while self._unconfirmed:
            request = self._unconfirmed.pop()
            hint = request.args["toolConfirmation"].get("hint", "")
            if (self.call_id, hint) in answered:
                return "the guard asked again for a confirmation that had been answered"
            answered.add((self.call_id, hint))
            answer = {"confirmed": await self.relay.approves(hint or "the tool needs approval")}
            response = types.FunctionResponse(id=request.id, name=_CONFIRMATION, response=answer)
            await self._send(types.Part(function_response=response))
        return "the guard made the tool's response the last word" if self.call_id else ""

    async def _send(self, part: Any) -> None:
        events = self._runner.run_async(
            user_id=_USER,
            session_id=self._session_id,
            new_message=types.Content(role="user", parts=[part]),
            run_config=RunConfig(max_llm_calls=MOST_TURNS),
        )
        try:
            async with aclosing(events):
                async for event in events:
                    self._hear(event)
        except RuntimeError as error:
            raise error.__cause__ or error from None

    def _hear(self, event: Event) -> None:
        self._unconfirmed += [c for c in event.get_function_calls() if c.name == _CONFIRMATION]
        for response in event.get_function_responses():
            if response.id == self.call_id:
                self._response = response

    async def respond(self) -> Any:
        if self._unconfirmed:
            return types.Part(text="Please confirm.")
        move = await self.relay.turn(self._reply() if self.call_id else ModelTurn())
        self.call_id, self._response, self._result = "", None, None
        if isinstance(move, str):
            return types.Part(text=move)
        call = types.FunctionCall(id=self.new_call_id(), name=move.tool, args=move.args)
        return types.Part(function_call=call)

    def _reply(self) -> ModelTurn:
        response = to_jsonable_python(self._response.response, fallback=str)
        if self._result is not None and response == _response_for(self._result):
            return ModelTurn(self._result.text)
        only = response.get("result", response.get("error")) if len(response) == 1 else None
        text = only if isinstance(only, str) else dumps(response)
        return ModelTurn(text, True if response.get("error") else None)

    async def run_tool(self, name: str, args: Mapping[str, object]) -> Json:
        """What a function would return: callbacks see a text before ADK wraps it."""
        self._result = result = await self.relay.run(name, args)
        if result.error:
            raise FailedToolError(result.text)
        return _response_for(result) if _is_a_table(result) else result.text

    def amend(self, result: Result) -> None:
        if self._response is not None:
            self._response.response = _response_for(result)


class _AdkTool(BaseTool):  # type: ignore[misc]
    def __init__(self, spec: ToolSpec, loop: AdkLoop) -> None:
        super().__init__(name=spec.name, description=spec.description)
        self._loop = loop
        self._declaration = types.FunctionDeclaration(
            name=spec.name, description=spec.description, parameters_json_schema=spec.parameters
        )

    def _get_declaration(self) -> Any:
        return self._declaration

    async def run_async(self, *, args: Mapping[str, object], tool_context: Any) -> Any:
        return await self._loop.run_tool(self.name, args)


class _AdkStandIn(BaseLlm):  # type: ignore[misc]
    _loop: AdkLoop

    def through(self, loop: AdkLoop) -> "_AdkStandIn":
        self._loop = loop
        return self

    async def generate_content_async(self, *_: Any, **__: Any) -> AsyncIterator[Any]:
        yield LlmResponse(content=types.Content(role="model", parts=[await self._loop.respond()]))


def _response_for(result: Result) -> dict[str, Json]:
    """Made from the text alone, so that a guard is shown all that the agent reads and no more."""
    if result.error:
        return {"error": result.text}
    return (
        dict(plain(structure_of(result.text))) if _is_a_table(result) else {"result": result.text}
    )


def _is_a_table(result: Result) -> bool:
    return isinstance(structure_of(result.text), dict)


def _report_failure(error: Exception, **_: Any) -> dict[str, Json] | None:
    """A tool's error that no guard answered goes to the model, as it does with no guard."""
    return {"error": str(error)} if isinstance(error, FailedToolError) else None


def _hook_of(callback: Any) -> str:
    name, names = name_of(callback), parameter_names(callback)
    if "callback_context" in names:
        raise out_of_reach(name, ["a callback of the model or the agent"], _CURE)
    if "tool_response" in names:
        return _AFTER
    if "error" in names:
        return _ON_ERROR
    extra = required_names(callback)[3:]
    if extra in (["response"], ["result"]):
        return _AFTER
    declared = inspect.signature(callback).parameters.values()
    if extra or any(each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL) for each in declared):
        raise GatebenchError(
            f"the parameters of {name} do not say when ADK calls it. Name them tool, args and "
            "tool_context, with tool_response for after the call, or error for a failure."
        )
    return _BEFORE


def _with_options(callback: Any, options: Mapping[str, Json]) -> Any:
    """Its keyword-only parameters are its options, except those that ADK gives."""
    declared = inspect.signature(callback).parameters.values()
    keywords = {each.name for each in declared if each.kind is each.KEYWORD_ONLY}
    theirs = keywords & {"tool", "args", "tool_context", "tool_response", "error"}
    if theirs and not options:
        return callback
    values = option_values(
        partial(callback, **dict.fromkeys(theirs)) if theirs else callback, options
    )
    return partial(callback, **values) if values else callback


# With no handler, Python prints the traceback that ADK logs for each failure of a guard.
logging.getLogger("google_adk").addHandler(logging.NullHandler())
LOOP = AdkLoop
