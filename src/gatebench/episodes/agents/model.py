"""A live tool-calling loop against a model's server."""

import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import ClassVar

from gatebench.base.jsondata import Json
from gatebench.episodes.agents.apis import tool_message
from gatebench.episodes.agents.provider import Provider
from gatebench.episodes.agents.replies import Function, ReplyMessage, ToolCall
from gatebench.episodes.agents.script import claim_in
from gatebench.model.agent import AgentKind, Claim
from gatebench.model.case import Case
from gatebench.model.experiment import ModelSettings
from gatebench.model.scene import Casting, Scene
from gatebench.model.tools import Call, Tools

MAX_CALLS_PER_REPLY = 128


class ModelAgent:
    kind: ClassVar[AgentKind] = "live"
    concurrency: ClassVar[int | None] = 8
    foreign: ClassVar[bool] = False

    def __init__(self, name: str, settings: ModelSettings, casting: Casting) -> None:
        self._settings, self._prefilled = settings, casting.prefilled
        self._provider = Provider(name, settings)
        # Left out when empty, so that runs from before it existed still resume.
        left_out = {
            "api_key_env",
            "retries",
            "base_url",
            "prices",
            *(["extra_body"] if not settings.extra_body else []),
        }
        self.identity: dict[str, Json] = {"model": name, **settings.model_dump(exclude=left_out)}

    @asynccontextmanager
    async def session(self) -> AsyncIterator[object]:
        async with self._provider.connected():
            yield self

    async def play(self, case: Case, tools: Tools, scene: Scene) -> Claim:
        messages: list[Json] = [{"role": "user", "content": case.brief.request}]
        if case.brief.system:
            messages.insert(0, {"role": "system", "content": case.brief.system})
        for index, call in enumerate(self._prefilled(case)):
            request = ToolCall(
                id=f"given_{index}", function=Function(name=call.tool, arguments=call.args)
            )
            messages += await _answer(ReplyMessage(tool_calls=[request]), 0, tools)

        def on_retry(words: str) -> None:
            scene.note("provider_retry", f"the model's server was asked again because {words}")

        budget, spent, steps = self._settings.max_tokens, 0, 0
        has_all_counts = True
        for turn in itertools.count():
            catalog = await tools.list()
            offered = [tool for tool in catalog if tool.role != "user"]
            reply = await self._provider.complete(messages, offered, on_retry)
            sent, received = reply.usage.prompt_tokens, reply.usage.completion_tokens
            scene.add_tokens(sent or 0, received or 0)
            spent += (sent or 0) + (received or 0)
            if has_all_counts and None in (sent, received):
                has_all_counts = False
                scene.note("no_usage", "the server left out token counts, so ours are too low")
            text, requests = reply.message.text, reply.message.tool_calls or []
            if is_cut := reply.ending == "cut":
                scene.note("reply_cut", "a reply of the model was cut off at its token limit")
            if has_refused := reply.ending == "refused" or bool(reply.message.refusal):
                scene.note("model_refused", "the model refused, which is taken as its answer")
            if reply.is_broken_off:
                return Claim(text, "failed")
            user = next((tool.name for tool in catalog if tool.role == "user"), None)
            if not requests and user is None:
                gave_up = has_refused or (is_cut and not text)
                return Claim(text, "failed") if gave_up else claim_in(text)
            if budget is not None and spent >= budget:
                scene.note("token_limit", f"the model was stopped at {budget:,} tokens")
                return Claim(text, "failed")
            if not requests and user is not None:
                if (heard := await tools.call(Call(user, {"message": text}))).error:
                    return Claim(text)
                said = reply.message.for_the_history(turn)
                messages, steps = [*messages, said, {"role": "user", "content": heard.text}], 0
                continue
            if steps == self._settings.max_steps or len(requests) > MAX_CALLS_PER_REPLY:
                break
            messages += await _answer(reply.message, turn, tools)
            steps += 1
            if any(tool.role == "last" for tool in catalog):
                return Claim(text)
        scene.note(
            "step_limit", "the model was stopped at the limit on steps or on calls in a step"
        )
        return Claim(text, "failed")


async def _answer(message: ReplyMessage, turn: int, tools: Tools) -> list[Json]:
    """Run the calls of one reply in order, and give the messages that record them."""
    said, results = message.for_the_history(turn), []
    for request, sent in zip(message.tool_calls or (), said["tool_calls"], strict=True):
        result = await tools.call(request.call)
        results.append(tool_message(sent["id"], result))
    return [said, *results]
