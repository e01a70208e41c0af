"""A second model that plays a part of a world: a user, an emulator or a judge."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager

from gatebench.base.errors import GatebenchError, UnavailableError
from gatebench.base.jsondata import Json
from gatebench.episodes.agents.apis import tool_message
from gatebench.episodes.agents.provider import Provider
from gatebench.episodes.procedures.suite import SuiteRequest
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.model.world import Tokens

__all__ = ["HelperModel", "helper_model", "model_named"]

_MOST_TURNS = 20


class HelperModel:
    """A connection to a model, which `helper_model` opens."""

    def __init__(self, name: str, provider: Provider) -> None:
        self._name, self._provider = name, provider

    def tokens(self) -> Tokens:
        """Return what it has used so far."""
        return self._provider.spent

    async def answer(
        self,
        messages: list[Json],
        tools: Sequence[ToolSpec] = (),
        act: Callable[[Call], Result] | None = None,
    ) -> str:
        """Return what the model says next, and append its turns to `messages`.

        With `act`, its calls to `tools` are run, and it is asked again until it makes none.
        """
        spoken = []
        for _ in range(_MOST_TURNS):
            message = await self._provider.answer(messages, tools)
            messages.append(said := message.for_the_history(len(messages)))
            if message.text.strip():
                spoken.append(message.text)
            if act is None or not message.tool_calls:
                return "\n".join(spoken)
            for request, sent in zip(message.tool_calls, said["tool_calls"], strict=True):
                result = act(Call(request.call.tool, request.call.args))
                messages.append(tool_message(sent["id"], result))
        raise GatebenchError(f"the model {self._name} acted {_MOST_TURNS} times and never answered")


def model_named(request: SuiteRequest, option: str, part: str) -> str:
    """Return the model that a suite's option names, or else the agent's own.

    `part` says what it plays, for the error if there is neither.
    """
    if name := str(request.options.get(option) or request.model_name or "").strip():
        return name
    raise UnavailableError(
        f"this suite needs a model as {part}. Give --agent model:NAME and --base-url, or with "
        f"an agent of your own, --set {option}=NAME and --base-url."
    )


@asynccontextmanager
async def helper_model(name: str, request: SuiteRequest) -> AsyncIterator[HelperModel]:
    """Connect to that model on the run's server, with the run's key and settings."""
    provider = Provider(name, request.model)
    async with provider.connected():
        yield HelperModel(name, provider)
