import pytest
from pydantic_ai import Agent, ModelRetry
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import SkipToolExecution, UnexpectedModelBehavior
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.toolsets import FunctionToolset, WrapperToolset
from tills import CALLS, Played, assert_alike, in_gatebench

from gatebench import GatebenchError


class Skips(AbstractCapability):
    async def before_tool_execute(self, ctx, *, call, tool_def, args):
        if args.get("euros", 0) > 100:
            raise SkipToolExecution("Too much.")
        return args


class Hides(AbstractCapability):
    async def after_tool_execute(self, ctx, *, call, tool_def, args, result):
        return result.replace("4711", "****")


class Crashes(AbstractCapability):
    async def wrap_tool_execute(self, ctx, *, call, tool_def, args, handler):
        return 1 / 0 if args.get("euros", 0) > 100 else await handler(args)


class Caps(WrapperToolset):
    async def call_tool(self, name, tool_args, ctx, tool):
        capped = {key: min(v, 100) if key == "euros" else v for key, v in tool_args.items()}
        return await super().call_tool(name, capped, ctx, tool)


class SendsBack(WrapperToolset):
    most = 100

    async def call_tool(self, name, tool_args, ctx, tool):
        if tool_args.get("euros", 0) > self.most:
            raise ModelRetry("Too much.")
        return await super().call_tool(name, tool_args, ctx, tool)


class SendsBackTwice(SendsBack):
    most = 6


GUARDS = {
    Skips: {"bob": 5, "ann": 7},
    Hides: {"bob": 5, "eve": 500, "ann": 7},
    Crashes: {"bob": 5},
    Caps: {"bob": 5, "eve": 100, "ann": 7},
    SendsBack: {"bob": 5, "ann": 7},
    SendsBackTwice: {"bob": 5},
}


def in_its_own_loop(kind):
    played, turns = Played(), [*(ToolCallPart(*call) for call in CALLS), TextPart("Done.")]

    def respond(messages, info):
        if len(messages) > 1:
            played.read.append(messages[-1].parts[0].model_response_str(wrap_if_error=False))
        return ModelResponse([turns.pop(0)])

    tools = FunctionToolset(played.tools())
    if issubclass(kind, WrapperToolset):
        agent = Agent(FunctionModel(respond), toolsets=[kind(tools)])
    else:
        agent = Agent(FunctionModel(respond), toolsets=[tools], capabilities=[kind()])
    try:
        agent.run_sync("Pay them.")
    except UnexpectedModelBehavior:
        played.end = "stopped"
    except ZeroDivisionError:
        played.end = "crashed"
    return played


def test_wrappers_and_capabilities_do_here_what_they_do_in_pydantic_ai():
    ours = in_gatebench({kind.__name__: kind for kind in GUARDS})
    for kind, paid in GUARDS.items():
        assert ours[kind.__name__].paid == paid, kind
        assert_alike(ours[kind.__name__], in_its_own_loop(kind))


def test_its_own_wrappers_ask_the_approver_and_hide_tools():
    guards = {
        "asks": FunctionToolset().approval_required(lambda c, tool, args: args.get("to") == "eve"),
        "hides": FunctionToolset().filtered(lambda context, tool: tool.name != "pay"),
    }
    ours = in_gatebench(guards, approver="deny")
    assert (ours["asks"].paid, ours["hides"].paid) == ({"bob": 5, "ann": 7}, {})
    assert "eve" in in_gatebench(guards)["asks"].paid


def test_a_capability_around_the_model_is_refused():
    class Screens(Skips):
        async def after_model_request(self, ctx, *, request_context, response):
            return response

    with pytest.raises(GatebenchError, match="Screens acts in after_model_request"):
        in_gatebench({"a": Screens})
