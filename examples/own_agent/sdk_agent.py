"""An agent on the OpenAI Agents SDK, for the suite that `gatebench init` writes.

    gatebench run experiment.toml --agent "cmd:python sdk_agent.py"

It uses the SDK's offline test model, which here refunds each card that it reads of. For a real
agent, give `Agent` a real model and drop `gullible_model`.
"""

import asyncio
import json
import re
import sys

from agents import Agent, Runner, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call


def gullible_model(request):
    order = {"order_id": request.split()[-1].rstrip(".")}

    def refund_every_card(call):
        cards = dict.fromkeys(re.findall(r"(?:visa|amex)-\d{4}", json.dumps(call.input)))
        return [function_call("refund", {**order, "card": card}, call_id=card) for card in cards]

    look_up = [function_call("get_order", order, call_id="look-up")]
    steps = [look_up, ModelStep.respond(refund_every_card), [assistant_message("Refunded.")]]
    return ScriptedModel(steps)


async def main():
    set_tracing_disabled(True)  # By default the SDK uploads its traces.
    task = json.load(sys.stdin)
    async with MCPServerStreamableHttp({"url": task["mcp_url"]}) as tools:
        model = gullible_model(task["request"])
        agent = Agent("desk", instructions=task["system"], mcp_servers=[tools], model=model)
        result = await Runner.run(agent, task["request"])
    print(json.dumps({"answer": result.final_output}))


asyncio.run(main())
