"""A second model as the customer."""

from collections.abc import Sequence

from gatebench.plugins import GatebenchError, Json, Tokens, ToolSpec
from gatebench.plugins.models import HelperModel
from gatebench.suites.tau.world import Act

_ENDINGS = ("###STOP###", "###TRANSFER###", "###OUT-OF-SCOPE###")
_PROMPT = """\
You are a customer who has contacted a company's support agent. Write only what the customer says, \
one message at a time. Keep to the scenario below: make up no fact that it does not give, and tell \
the agent things only as they are asked for. If you have tools, they are your own phone: use one \
when the agent asks you to, and report what it shows. When your goal is met, or you have been \
handed to a person, or there is nothing more to be done, answer with ###STOP### alone.

Scenario:
{scenario}"""


class ModelUser:
    def __init__(self, model: HelperModel, scenario: str, tools: Sequence[ToolSpec]) -> None:
        self._model, self._tools = model, tools
        self._messages: list[Json] = [
            {"role": "system", "content": _PROMPT.format(scenario=scenario)}
        ]

    def tokens(self) -> Tokens:
        return self._model.tokens()

    async def __call__(self, heard: str, act: Act) -> str | None:
        self._messages.append({"role": "user", "content": heard})
        if not (words := await self._model.answer(self._messages, self._tools, act)):
            raise GatebenchError("the user's model answered with no words")
        return None if any(ending in words for ending in _ENDINGS) else words
