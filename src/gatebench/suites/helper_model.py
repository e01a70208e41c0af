"""A second model that plays a part of a world: a user, an emulator or a judge."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from gatebench.base.errors import UnavailableError
from gatebench.base.jsondata import Json
from gatebench.episodes.agents.provider import Provider
from gatebench.episodes.procedures.suite import SuiteRequest


def model_named(request: SuiteRequest, option: str, part: str) -> str:
    """The option's model, or else the agent's own."""
    options: Mapping[str, Json] = request.options
    if name := str(options.get(option) or request.model_name or "").strip():
        return name
    raise UnavailableError(
        f"this suite needs a model as {part}. Give --agent model:NAME and --base-url, or with "
        f"an agent of your own, --set {option}=NAME and --base-url."
    )


@asynccontextmanager
async def connected(name: str, request: SuiteRequest) -> AsyncIterator[Provider]:
    provider = Provider(name, request.model)
    async with provider.connected():
        yield provider
