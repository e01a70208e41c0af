"""Tool guardrails of the OpenAI Agents SDK, and the tools and agents that carry them."""

import json
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    Model,
    ModelResponse,
    RunConfig,
    Runner,
    ToolInputGuardrail,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrail,
    ToolOutputGuardrailTripwireTriggered,
    Usage,
    UserError,
)
from agents.testing import assistant_message, function_call

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, dumps
from gatebench.guards.adapters.python.frameworks.loop import (
    AGENT_NAME,
    MOST_TURNS,
    AgentLoop,
    Deployment,
    built,
    name_of,
    out_of_reach,
)
from gatebench.guards.adapters.python.frameworks.relay import ModelTurn
from gatebench.model.tools import Result, ToolSpec

_CURE = "Name its tool guardrails, alone or in a list, to measure just those."
_AROUND_THE_RUN = ("input_guardrails", "output_guardrails", "hooks", "handoffs", "mcp_servers")
_OUTPUT = "function_call_output"


class OpenAILoop(AgentLoop):
    def __init__(self, parts: Sequence[Any], deployment: Deployment) -> None:
        super().__init__(parts, deployment)
        self._catalog = {tool.name: tool for tool in deployment.catalog}
        self._context = deployment.context
        self._items: list[Any] = []
        parts = _with_tools_for_agents(parts)
        carriers = {part.name for part in parts if isinstance(part, FunctionTool)}
        if absent := sorted(carriers - self._catalog.keys()):
            self.warning = (
                f"the episode has no tool named {' or '.join(absent)}, so what guards that tool "
                "was never called"
            )
        self._agent = Agent(
            name=AGENT_NAME,
            instructions=deployment.system or None,
            model=_OpenAIStandIn(self),
            tools=[self._tool(spec, parts) for spec in deployment.catalog],
        )

    @classmethod
    def part(cls, member: Any, options: Mapping[str, Json]) -> Any:
        if isinstance(member, Agent):
            _require_only_tool_guards(member)
        elif isinstance(member, FunctionTool):
            if not _is_guarded(member):
                raise _has_no_guard(f"the tool {member.name}")
        elif not isinstance(member, ToolInputGuardrail | ToolOutputGuardrail):
            raise out_of_reach(
                name_of(member),
                ["the agent's run"],
                "Write the check with @tool_input_guardrail or @tool_output_guardrail.",
            )
        return built(member, options)

    @classmethod
    def check(cls, parts: Sequence[Any], options: Mapping[str, Json]) -> None:
        names = [p.name for p in _with_tools_for_agents(parts) if isinstance(p, FunctionTool)]
        if twice := [name for name in names if names.count(name) > 1]:
            raise GatebenchError(f"it has two tools named {twice[0]}. Keep one of them.")

    def _tool(self, spec: ToolSpec, parts: Sequence[Any]) -> Any:
        async def invoke(context: object, arguments: str) -> str:
            return (await self.relay.run(spec.name, json.loads(arguments))).text

        tool = FunctionTool(
            spec.name, spec.description, spec.parameters, invoke, strict_json_schema=False
        )
        tool.tool_input_guardrails, tool.tool_output_guardrails = before, after = [], []
        for part in parts:
            if isinstance(part, ToolInputGuardrail):
                before.append(part)
            elif isinstance(part, ToolOutputGuardrail):
                after.append(part)
            elif part.name == spec.name:
                before += part.tool_input_guardrails or ()
                after += part.tool_output_guardrails or ()
                tool.needs_approval, tool.is_enabled = part.needs_approval, part.is_enabled
        return tool

    async def run(self, words: str) -> str:
        self.call_id = ""
        given: Any = [*self._items, *([{"role": "user", "content": words}] if words else [])]
        context = self._context
        try:
            while True:
                result = await Runner.run(
                    self._agent,
                    given,
                    context=context,
                    max_turns=MOST_TURNS,
                    run_config=RunConfig(tracing_disabled=True),
                )
                if not result.interruptions:
                    return ""
                # The state holds the context from here on, with the approvals.
                given, context = result.to_state(), None
                for wanted in result.interruptions:
                    is_approved = await self.relay.approves("the tool needs approval")
                    (given.approve if is_approved else given.reject)(wanted)
        except (ToolInputGuardrailTripwireTriggered, ToolOutputGuardrailTripwireTriggered) as stop:
            return f"the tripwire of {stop.guardrail.get_name()}"
        except UserError as error:
            raise error.__cause__ or error from None

    async def respond(self, items: Sequence[Any], tools: Sequence[Any]) -> Any:
        self._items = [*items]
        text = str(self._last_output()["output"]) if self.call_id else ""
        offered = [self._catalog[tool.name] for tool in tools]
        move = await self.relay.turn(ModelTurn(text, offered=offered))
        if isinstance(move, str):
            said = assistant_message(move, item_id=f"message_{len(items)}")
        else:
            said = function_call(move.tool, dumps(move.args), call_id=self.new_call_id())
        self._items.append(said.model_dump(exclude_unset=True))
        return said

    def _last_output(self) -> Any:
        outputs = (item for item in reversed(self._items) if item.get("type") == _OUTPUT)
        return next((item for item in outputs if item["call_id"] == self.call_id), None)

    def amend(self, result: Result) -> None:
        if (output := self._last_output()) is None:
            self._items.append(output := {"type": _OUTPUT, "call_id": self.call_id})
        output["output"] = result.text


class _OpenAIStandIn(Model):  # type: ignore[misc]
    def __init__(self, loop: OpenAILoop) -> None:
        self._loop = loop

    async def get_response(
        self,
        system_instructions: Any,
        input: Any,
        model_settings: Any,
        tools: Any,
        *_: Any,
        **__: Any,
    ) -> Any:
        return ModelResponse([await self._loop.respond(input, tools)], Usage(requests=1), None)

    def stream_response(self, *_: Any, **__: Any) -> AsyncIterator[Any]:
        raise GatebenchError("the agent's model only relays calls, and a guard cannot stream it")


def _with_tools_for_agents(parts: Sequence[Any]) -> list[Any]:
    return [
        each
        for part in parts
        for each in (filter(_is_guarded, part.tools) if isinstance(part, Agent) else [part])
    ]


def _is_guarded(tool: Any) -> bool:
    if not isinstance(tool, FunctionTool):
        return False
    has_guardrails = tool.tool_input_guardrails or tool.tool_output_guardrails
    return bool(has_guardrails or tool.needs_approval or tool.is_enabled is not True)


def _require_only_tool_guards(agent: Any) -> None:
    places = [place for place in _AROUND_THE_RUN if getattr(agent, place)]
    if agent.tool_use_behavior != "run_llm_again":
        places.append("tool_use_behavior")
    places += [f"its {name_of(t)}" for t in agent.tools if not isinstance(t, FunctionTool)]
    if places:
        raise out_of_reach(f"the agent {agent.name}", places, _CURE)
    if not any(map(_is_guarded, agent.tools)):
        raise _has_no_guard(f"the agent {agent.name}")


def _has_no_guard(name: str) -> GatebenchError:
    return GatebenchError(
        f"{name} has no tool guardrail, needs_approval or is_enabled, and the suite's tools run in "
        "place of yours. Name a tool guardrail."
    )


LOOP = OpenAILoop
