"""Capabilities and toolset wrappers of pydantic-ai."""

import copy
import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pydantic_ai
from pydantic_ai import Agent, DeferredToolRequests, Tool, UsageLimits
from pydantic_ai.capabilities import (
    AbstractCapability,
    CombinedCapability,
    Hooks,
    PrefixTools,
    WrapperCapability,
)
from pydantic_ai.exceptions import RunCancelled, ToolFailed, ToolRetriesExceeded
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.toolsets import (
    AbstractToolset,
    CombinedToolset,
    DeferredLoadingToolset,
    FunctionToolset,
    PrefixedToolset,
    RenamedToolset,
    WrapperToolset,
)

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.user_options import option_values
from gatebench.base.jsondata import Json, plain
from gatebench.guards.adapters.python.frameworks.loop import (
    AGENT_NAME,
    AgentLoop,
    Deployment,
    FailedToolError,
    adds_tools,
    built,
    name_of,
    out_of_reach,
    overridden,
)
from gatebench.guards.adapters.python.frameworks.relay import ModelTurn
from gatebench.model.tools import Result, ToolSpec

_AT_TOOLS = {
    *("before_tool_validate", "after_tool_validate", "wrap_tool_validate"),
    *("before_tool_execute", "after_tool_execute", "wrap_tool_execute"),
    *("on_tool_validate_error", "on_tool_execute_error", "handle_deferred_tool_calls"),
    *("prepare_tools", "get_wrapper_toolset"),
}
# These set a capability up or describe it, and work here as they do anywhere.
_SETTING_UP = {
    *("for_agent", "for_run", "before_run", "get_ordering", "get_description", "combine"),
    *("apply", "visit_and_replace", "get_serialization_name", "from_spec", "is_bundled_default"),
    *("durable_traits", "durable_unsupported_reason"),
}
# Whatever hook a later release adds is refused too.
_HOOKS = [
    name
    for name in vars(AbstractCapability)
    if not name.startswith("_") and inspect.isroutine(getattr(AbstractCapability, name))
]
_RETRIES = "tool_retries"


class PydanticLoop(AgentLoop):
    own_options = (_RETRIES,)

    def __init__(self, parts: Sequence[Any], deployment: Deployment) -> None:
        super().__init__(parts, deployment)
        self._context = deployment.context
        self._messages: list[Any] = []
        toolset = FunctionToolset([self._tool(spec) for spec in deployment.catalog])
        wrappers = [each for part in parts for each in _wrappers_in(part)]
        if wrappers:
            toolset.max_retries = getattr(wrappers[-1].wrapped, "max_retries", None)
        for wrapper in map(copy.copy, reversed(wrappers)):
            wrapper.wrapped, toolset = toolset, wrapper
        retries = deployment.options.get(_RETRIES)
        self._agent = Agent(
            FunctionModel(self._respond),
            name=AGENT_NAME,
            instructions=deployment.system or None,
            toolsets=[toolset],
            retries=None if retries is None else {"tools": retries},
            capabilities=[
                Hooks(tool_execute=_reporting_failures),
                *(part for part in parts if isinstance(part, AbstractCapability)),
                Hooks(deferred_tool_calls=self._ask),
            ],
        )
        self._agent.instrument = False

    @classmethod
    def part(cls, member: Any, options: Mapping[str, Json]) -> Any:
        kind = member if inspect.isclass(member) else type(member)
        if issubclass(kind, AbstractCapability):
            _require_only_tool_hooks(member)
            return _require_only_tool_hooks(built(member, options))
        if not issubclass(kind, WrapperToolset):
            what = "wraps no toolset" if issubclass(kind, AbstractToolset) else "is a whole agent"
            raise GatebenchError(
                f"{name_of(member)} {what}, and the suite's tools run in place of yours. Name a "
                "WrapperToolset or a capability, alone or in a list."
            )
        if member is kind:
            make: Any = member
            wrapper = make(FunctionToolset(), **option_values(member, options, ours=1))
        else:
            wrapper = built(member, options)
        _require_only_wrappers(wrapper)
        return wrapper

    @classmethod
    def check(cls, parts: Sequence[Any], options: Mapping[str, Json]) -> None:
        if type(retries := options.get(_RETRIES, 0)) is not int or retries < 0:
            raise GatebenchError(f"its option {_RETRIES} must be a whole number, 0 or more.")

    def _tool(self, spec: ToolSpec) -> Any:
        async def invoke(**args: object) -> str:
            if (result := await self.relay.run(spec.name, args)).error:
                raise FailedToolError(result.text)
            return result.text

        return Tool.from_schema(invoke, spec.name, spec.description, spec.parameters)

    async def run(self, words: str) -> str:
        self.call_id = ""
        try:
            result = await self._agent.run(
                words or None,
                message_history=self._messages,
                deps=self._context,
                usage_limits=UsageLimits(request_limit=None),
            )
        except ToolRetriesExceeded as stop:
            return f"{stop.tool_name} was sent back more often than the retry limit allows"
        except RunCancelled:
            return "the guard cancelled it"
        self._messages = result.all_messages()
        return ""

    async def _respond(self, messages: list[Any], info: Any) -> Any:
        self._messages = [*messages]
        offered = [
            ToolSpec(tool.name, tool.description or "", plain(tool.parameters_json_schema))
            for tool in info.function_tools
        ]
        move = await self.relay.turn(replace(self._reply(), offered=offered))
        if isinstance(move, str):
            said = TextPart(move)
        else:
            said = ToolCallPart(move.tool, move.args, self.new_call_id())
        self._messages.append(response := ModelResponse([said]))
        return response

    def _reply(self) -> ModelTurn:
        if (returned := self._returned()) is None:
            return ModelTurn()
        # A guard can add words of its own beside the result.
        beside = (p.content for p in self._messages[-1].parts if isinstance(p, UserPromptPart))
        texts = [returned.model_response_str(wrap_if_error=False), *map(str, beside)]
        return ModelTurn("\n\n".join(texts), returned.outcome not in ("success", "skipped"))

    def _returned(self) -> Any:
        parts = (part for message in reversed(self._messages) for part in message.parts)
        returns = (part for part in parts if isinstance(part, ToolReturnPart))
        return next((part for part in returns if part.tool_call_id == self.call_id), None)

    async def _ask(self, context: Any, *, requests: DeferredToolRequests) -> Any:
        if requests.calls:
            raise GatebenchError(
                "it raised CallDeferred, and only your application can give such a call its result"
            )
        approvals = {}
        for call in requests.approvals:
            metadata = requests.metadata.get(call.tool_call_id)
            reason = str(metadata) if metadata else "the tool needs approval"
            approvals[call.tool_call_id] = await self.relay.approves(reason)
        return requests.build_results(approvals=approvals)

    def amend(self, result: Result) -> None:
        if (returned := self._returned()) is None:
            returned = ToolReturnPart(self._messages[-1].parts[0].tool_name, "", self.call_id)
            self._messages.append(ModelRequest([returned]))
        returned.content, returned.retry = result.text, None
        returned.outcome = "failed" if result.error else "success"


async def _reporting_failures(context: Any, *, args: Any, handler: Any, **_: Any) -> Any:
    """A tool's error that no guard caught goes to the model, as it does with no guard."""
    try:
        return await handler(args)
    except FailedToolError as error:
        raise ToolFailed(str(error)) from None


def _require_only_tool_hooks(capability: Any) -> Any:
    name = name_of(capability)
    kind = capability if inspect.isclass(capability) else type(capability)
    # Each of these overrides every hook, only to pass it on.
    relaying = (Hooks, CombinedCapability, WrapperCapability)
    base = next((base for base in relaying if issubclass(kind, base)), AbstractCapability)
    hooks = overridden(capability, base, _HOOKS)
    if capability is not kind:
        if base is Hooks:
            hooks += [hook for hook, entries in capability._registry.items() if entries]
        elif base is AbstractCapability and capability.has_on_event:
            hooks.append("on_event")
        if capability.defer_loading:
            hooks.append("defer_loading")
    if issubclass(kind, PrefixTools) or {"get_toolset", "get_native_tools"} & {*hooks}:
        raise adds_tools(name)
    if places := sorted({*hooks} - _AT_TOOLS - _SETTING_UP):
        raise out_of_reach(name, places, "Put the check in before_tool_execute, or leave it out.")
    if capability is not kind and base is CombinedCapability:
        for inner in capability.capabilities:
            _require_only_tool_hooks(inner)
    elif capability is not kind and base is WrapperCapability:
        _require_only_tool_hooks(capability.wrapped)
    return capability


def _wrappers_in(toolset: Any) -> Iterator[Any]:
    """Outermost first."""
    while isinstance(toolset, WrapperToolset):
        yield toolset
        toolset = toolset.wrapped


def _require_only_wrappers(toolset: Any) -> None:
    for wrapper in _wrappers_in(toolset):
        if isinstance(wrapper, PrefixedToolset | RenamedToolset | DeferredLoadingToolset):
            raise adds_tools(name_of(wrapper))
        if overridden(wrapper, WrapperToolset, ["get_instructions"]):
            raise out_of_reach(name_of(wrapper), ["get_instructions"], "Leave that method out.")
    if _guards_by_itself(wrapper.wrapped):
        raise GatebenchError(
            f"the toolset inside {name_of(wrapper)} has checks of its own (a wrapper, "
            "requires_approval, prepare or args_validator), and the suite's tools would replace "
            "it. Move them into a wrapper around it, or wrap an empty FunctionToolset()."
        )


def _guards_by_itself(toolset: Any) -> bool:
    if isinstance(toolset, CombinedToolset):
        return any(map(_guards_by_itself, toolset.toolsets))
    if isinstance(toolset, FunctionToolset):
        tools = toolset.tools.values()
        is_subclassed = overridden(toolset, FunctionToolset, ("call_tool", "get_tools"))
        checks = (tool.requires_approval or tool.prepare or tool.args_validator for tool in tools)
        return bool(is_subclassed) or any(checks)
    return isinstance(toolset, WrapperToolset) or bool(getattr(toolset, "process_tool_call", None))


pydantic_ai.BANNER_ENABLED = False
LOOP = PydanticLoop
