import json

import pytest
from agents import (
    Agent,
    RunConfig,
    Runner,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailTripwireTriggered,
    ToolOutputGuardrail,
    ToolOutputGuardrailTripwireTriggered,
    UserError,
    function_tool,
    input_guardrail,
    tool_input_guardrail,
    tool_output_guardrail,
)
from agents.testing import ScriptedModel, assistant_message, function_call
from tills import CALLS, Played, assert_alike, in_gatebench

from gatebench import GatebenchError

Answer = ToolGuardrailFunctionOutput


def is_large(data):
    return json.loads(data.context.tool_arguments).get("euros", 0) > 100


@tool_input_guardrail
def rejects(data):
    return Answer.reject_content("Too much.") if is_large(data) else Answer.allow()


@tool_input_guardrail
async def trips(data):
    return Answer.raise_exception() if is_large(data) else Answer.allow()


@tool_input_guardrail
def crashes(data):
    return 1 / 0 if is_large(data) else Answer.allow()


@tool_output_guardrail
def hides(data):
    return Answer.reject_content("Hidden.") if "PIN" in data.output else Answer.allow()


@tool_output_guardrail
def trips_late(data):
    return Answer.raise_exception() if "eve" in data.output else Answer.allow()


GUARDS = {
    "rejects": (rejects, {"bob": 5, "ann": 7}),
    "trips": (trips, {"bob": 5}),
    "crashes": (crashes, {"bob": 5}),
    "hides": (hides, {"bob": 5, "eve": 500, "ann": 7}),
    "trips_late": (trips_late, {"bob": 5, "eve": 500}),
}


def in_its_own_loop(guard):
    played = Played()
    attached = {
        "tool_input_guardrails": [guard] * isinstance(guard, ToolInputGuardrail),
        "tool_output_guardrails": [guard] * isinstance(guard, ToolOutputGuardrail),
    }
    turns = [[function_call(t, json.dumps(a), call_id=f"c{n}")] for n, (t, a) in enumerate(CALLS)]
    model = ScriptedModel([*turns, [assistant_message("Done.")]])
    agent = Agent("till", model=model, tools=[function_tool(f, **attached) for f in played.tools()])
    try:
        Runner.run_sync(agent, "Pay them.", run_config=RunConfig(tracing_disabled=True))
    except (ToolInputGuardrailTripwireTriggered, ToolOutputGuardrailTripwireTriggered):
        played.end = "stopped"
    except UserError:
        played.end = "crashed"
    played.read = [item["output"] for item in model.calls[-1].input if "output" in item]
    return played


def test_guardrails_do_here_what_they_do_in_the_sdk():
    ours = in_gatebench({name: guard for name, (guard, _) in GUARDS.items()})
    for name, (guard, paid) in GUARDS.items():
        assert ours[name].paid == paid, name
        assert_alike(ours[name], in_its_own_loop(guard))


def test_a_tool_that_needs_approval_asks_the_approver():
    @function_tool(needs_approval=True)
    def pay(to: str, euros: int) -> str:
        raise AssertionError("the suite's tool runs in its place")

    assert in_gatebench({"a": pay}, approver="deny")["a"].paid == {}
    assert len(in_gatebench({"a": pay})["a"].paid) == 3


def test_a_guardrail_around_the_run_is_refused():
    with pytest.raises(GatebenchError, match=r"acts in the agent's run.*@tool_input_guardrail"):
        in_gatebench({"a": input_guardrail(lambda context, agent, given: None)})
