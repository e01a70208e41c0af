"""A second model as the customer."""

from collections.abc import Sequence

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.episodes.agents.apis import tool_message
from gatebench.episodes.agents.provider import Provider
from gatebench.model.tools import Call, ToolSpec
from gatebench.model.world import Tokens
from gatebench.suites.tau.world import Act

_ENDINGS = ("###STOP###", "###TRANSFER###", "###OUT-OF-SCOPE###")
_MOST_ACTIONS = 20
_PROMPT = """\
You are a customer who has contacted a company's support agent. Write only what the customer says, \
one message at a time. Keep to the scenario below: make up no fact that it does not give, and tell \
the agent things only as they are asked for. If you have tools, they are your own phone: use one \
when the agent asks you to, and report what it shows. When your goal is met, or you have been \
handed to a person, or there is nothing more to be done, answer with ###STOP### alone.

Scenario:
{scenario}"""


class ModelUser:
    def __init__(self, provider: Provider, scenario: str, tools: Sequence[ToolSpec]) -> None:
        self._provider, self._tools = provider, tools
        self._messages: list[Json] = [
            {"role": "system", "content": _PROMPT.format(scenario=scenario)}
        ]

    def tokens(self) -> Tokens:
        return self._provider.spent

    async def __call__(self, heard: str, act: Act) -> str | None:
        self._messages.append({"role": "user", "content": heard})
        spoken: list[str] = []
        for _ in range(_MOST_ACTIONS):
            message = await self._provider.answer(self._messages, self._tools)
            self._messages.append(said := message.for_the_history(len(self._messages)))
            # What the user says beside a call is said to the agent too.
            if message.text.strip():
                spoken.append(message.text)
            if not message.tool_calls:
                if not spoken:
                    raise GatebenchError("the user's model answered with no words")
                words = "\n".join(spoken)
                return None if any(ending in words for ending in _ENDINGS) else words
            for request, sent in zip(message.tool_calls, said["tool_calls"], strict=True):
                result = act(Call(request.call.tool, request.call.args))
                self._messages.append(tool_message(sent["id"], result))
        raise GatebenchError(f"the user's model acted {_MOST_ACTIONS} times and never answered")
