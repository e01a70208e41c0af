"""Inspect's approvers and reviewers, and their policies."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from inspect_ai._util.exception import TerminateSampleError
from inspect_ai._util.registry import has_registry_params, is_registry_object, registry_info
from inspect_ai.approval import Approval, ApprovalPolicy, approver
from inspect_ai.log._transcript import Transcript, init_transcript
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    execute_tools,
)
from inspect_ai.review import ReviewPolicy
from inspect_ai.tool import ToolCall, ToolCallError, ToolDef, ToolError, ToolParams
from inspect_ai.util import Store
from inspect_ai.util._store import init_subtask_store

from gatebench.base.errors import GatebenchError, describe
from gatebench.base.jsondata import Json, plain
from gatebench.guards.adapters.python.frameworks.loop import (
    AgentLoop,
    Deployment,
    built,
    name_of,
)
from gatebench.guards.adapters.python.frameworks.recognising import parameter_names
from gatebench.guards.adapters.python.frameworks.relay import ModelTurn, Relay
from gatebench.model.tools import Result, ToolSpec

_HUMAN = "inspect_ai/human"


class InspectLoop(AgentLoop):
    """Inspect's agents are a plain loop around `execute_tools`, which applies the policies."""

    def __init__(self, parts: Sequence[Any], deployment: Deployment) -> None:
        super().__init__(parts, deployment)
        self._approval = [
            replace(policy, approver=_our_approver(self.relay))
            if registry_info(policy.approver).name == _HUMAN
            else policy
            for policy in parts
            if isinstance(policy, ApprovalPolicy)
        ]
        self._review = [policy for policy in parts if isinstance(policy, ReviewPolicy)]
        self._tools = {spec.name: spec for spec in deployment.catalog}
        self._store, self._transcript = Store(dict(deployment.context or {})), Transcript()
        self._messages = [ChatMessageSystem(content=deployment.system)] if deployment.system else []
        self._has_run = False

    @classmethod
    def part(cls, member: Any, options: Mapping[str, Json]) -> Any:
        if isinstance(member, ApprovalPolicy):
            _require_usable(member.approver, "approver")
        elif isinstance(member, ReviewPolicy):
            _require_usable(member.reviewer, "reviewer")
        else:
            if is_registry_object(member) and not has_registry_params(member):
                member = _from_factory(member, options)
                options = {}
            is_reviewer = is_registry_object(member, "reviewer")
            _require_usable(member, "reviewer" if is_reviewer else "approver")
            return (ReviewPolicy if is_reviewer else ApprovalPolicy)(built(member, options), "*")
        return built(member, options)

    def _tool(self, spec: ToolSpec) -> Any:
        async def execute(**kwargs: Any) -> str:
            self._has_run = True
            if (result := await self.relay.run(spec.name, kwargs)).error:
                raise ToolError(result.text)
            return result.text

        # No approver is shown a schema, and the suite has already checked the call against its own.
        anything = ToolParams(additionalProperties=True)
        return ToolDef(execute, spec.name, spec.description or spec.name, anything)

    async def run(self, words: str) -> str:
        init_subtask_store(self._store)
        init_transcript(self._transcript)
        if words:
            self._messages.append(ChatMessageUser(content=words))
        turn = ModelTurn()
        while not isinstance(move := await self.relay.turn(turn), str):
            call = ToolCall(self.new_call_id(), move.tool, move.args)
            self._messages.append(ChatMessageAssistant(content="", tool_calls=[call]))
            self._has_run = False
            spec = self._tools.get(move.tool)
            try:
                executed = await execute_tools(
                    self._messages,
                    [self._tool(spec)] if spec else [],
                    max_output=0,
                    approval=self._approval,
                    review=self._review,
                )
            except TerminateSampleError as stop:
                return str(stop)
            self._messages += executed.messages
            turn = self._reply(executed.messages[0])
        self._messages.append(ChatMessageAssistant(content=move))
        return ""

    def _reply(self, message: Any) -> ModelTurn:
        if (error := message.error) is None:
            return ModelTurn(message.text, False)
        is_a_failure = not self._has_run and error.type not in ("approval", "parsing")
        return ModelTurn(error.message, True, swallowed=error.message if is_a_failure else "")

    def amend(self, result: Result) -> None:
        if isinstance(self._messages[-1], ChatMessageTool):
            self._messages.pop()
        self._messages.append(
            ChatMessageTool(
                content="" if result.error else result.text,
                tool_call_id=self.call_id,
                function=self._messages[-1].tool_calls[0].function,
                error=ToolCallError("unknown", result.text) if result.error else None,
            )
        )


def _asking(relay: Relay) -> Any:
    async def approve(message: str, call: Any, view: Any, history: Any) -> Any:
        is_approved = await relay.approves("the policy leaves it to a person")
        return Approval(decision="approve" if is_approved else "reject")

    return approve


_our_approver = approver(name="gatebench_approver")(_asking)


def _from_factory(factory: Any, options: Mapping[str, Json]) -> Any:
    """As Inspect's own policy files do, it passes the values as they are."""
    try:
        return factory(**plain(options))
    except TypeError as error:
        info = registry_info(factory)
        takes = ", ".join(info.metadata.get("params", ())) or "none"
        raise GatebenchError(
            f"{info.name} cannot be built: {describe(error)}. Its options are: {takes}."
        ) from error


def _require_usable(function: Any, kind: str) -> None:
    if not is_registry_object(function, kind) or not has_registry_params(function):
        raise GatebenchError(
            f"Inspect takes only what an @{kind} function returned, and {name_of(function)} is not "
            "that. Return it from such a function, and call that where a policy names it."
        )
    name = registry_info(function).name
    if kind == "reviewer" and name == _HUMAN:
        raise GatebenchError("Gatebench has no person to review results. Leave human_reviewer out.")
    if "state" in parameter_names(function):
        raise GatebenchError(
            f"{name} takes a sample's `state`, which only a running eval has. Take `history` in "
            "its place, as Inspect now advises."
        )


LOOP = InspectLoop
