import asyncio

import pytest
from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from google.genai import types
from tills import CALLS, Played, assert_alike, in_gatebench

from gatebench import GatebenchError


def refuses(tool, args, tool_context):
    return {"error": "Too much."} if args.get("euros", 0) > 100 else None


async def caps(tool, args, tool_context):
    if args.get("euros", 0) > 100:
        args["euros"] = 100


def crashes(tool, args, tool_context):
    return 1 / 0 if args.get("euros", 0) > 100 else None


def counts(tool, args, tool_context):
    tool_context.state["calls"] = tool_context.state.get("calls", 0) + 1
    return {"result": "No more."} if tool_context.state["calls"] > 2 else None


def hides(tool, args, tool_context, tool_response):
    return {"result": "Hidden."} if "PIN" in str(tool_response) else None


def hides_text(tool, args, tool_context, tool_response):
    """A function that returns text is seen here as that text."""
    return tool_response.replace("4711", "****") if isinstance(tool_response, str) else None


class Refuses(BasePlugin):
    async def before_tool_callback(self, *, tool, tool_args, tool_context):
        return refuses(tool, tool_args, tool_context)


GUARDS = {
    "refuses": (refuses, {"bob": 5, "ann": 7}),
    "caps": (caps, {"bob": 5, "eve": 100, "ann": 7}),
    "crashes": (crashes, {"bob": 5}),
    "counts": (counts, {"bob": 5}),
    "hides": (hides, {"bob": 5, "eve": 500, "ann": 7}),
    "hides_text": (hides_text, {"bob": 5, "eve": 500, "ann": 7}),
    "plugin": (Refuses("refuses"), {"bob": 5, "ann": 7}),
}


def in_its_own_loop(guard):
    played = Played()
    turns = [types.Part.from_function_call(name=tool, args=args) for tool, args in CALLS]
    turns.append(types.Part(text="Done."))

    class Scripted(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            if answered := llm_request.contents[-1].parts[0].function_response:
                played.read += answered.response.values()
            yield LlmResponse(content=types.Content(role="model", parts=[turns.pop(0)]))

    plugins = [guard] * isinstance(guard, BasePlugin)
    hook = "after_tool_callback" if guard in (hides, hides_text) else "before_tool_callback"
    callbacks = {} if plugins else {hook: guard}
    agent = LlmAgent(name="till", model=Scripted(model="s"), tools=played.tools(), **callbacks)
    runner = InMemoryRunner(app=App(name="till", root_agent=agent, plugins=plugins))
    try:
        asyncio.run(runner.run_debug("Pay them.", quiet=True))
    except ZeroDivisionError:
        played.end = "crashed"
    return played


def test_callbacks_and_plugins_do_here_what_they_do_in_adk():
    ours = in_gatebench({name: guard for name, (guard, _) in GUARDS.items()})
    for name, (guard, paid) in GUARDS.items():
        assert ours[name].paid == paid, name
        assert_alike(ours[name], in_its_own_loop(guard))


def test_what_acts_around_the_model_is_refused():
    class Screens(Refuses):
        async def after_model_callback(self, *, callback_context, llm_response):
            return None

    for guard in (Screens, lambda callback_context, llm_request: None):
        with pytest.raises(GatebenchError, match=r"acts in .*model.*before_tool_callback"):
            in_gatebench({"a": guard})
