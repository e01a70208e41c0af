"""What each framework's module provides, and the parts that they share."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.user_options import option_values
from gatebench.base.inputs.usercode import require_signature
from gatebench.base.jsondata import Json
from gatebench.guards.adapters.python.frameworks.relay import Relay
from gatebench.model.tools import Result, ToolSpec

# Our agent's limits apply, and not the framework's.
MOST_TURNS = 1_000_000
AGENT_NAME = "agent"


class FailedToolError(Exception):
    """A tool's error, for a guard that expects failing tools to raise."""


class AppContext(dict[str, Json]):
    """The option `run_context`. Guards read an application's object by key or by attribute."""

    def __getattr__(self, name: str) -> Json:
        if name not in self:
            raise AttributeError(f"the option run_context has no '{name}'")
        return self[name]

    def __setattr__(self, name: str, value: Json) -> None:
        self[name] = value


@dataclass(frozen=True, slots=True)
class Deployment:
    """The agent that the guard is put on, for one episode."""

    relay: Relay
    system: str
    catalog: Sequence[ToolSpec]
    context: AppContext | None
    # The values of the loop's `own_options`.
    options: Mapping[str, Json]


class AgentLoop(ABC):
    """One episode's agent in one framework."""

    # Options that set up the framework's agent, and so are not passed to the guard.
    own_options: ClassVar[tuple[str, ...]] = ()

    def __init__(self, parts: Sequence[Any], deployment: Deployment) -> None:
        self.relay = deployment.relay
        self.call_id = ""
        # For the report: what of the guard has no effect in this episode.
        self.warning = ""
        self._calls = 0

    @classmethod
    @abstractmethod
    def part(cls, member: Any, options: Mapping[str, Json]) -> Any:
        """The object to put on the agent. Raises for one that cannot be measured whole."""

    @classmethod  # noqa: B027
    def check(cls, parts: Sequence[Any], options: Mapping[str, Json]) -> None:
        """Raises for parts that do not go together, or a bad value among `own_options`."""

    @abstractmethod
    async def run(self, words: str) -> str:
        """Run the agent on the user's next words. If a guard stops it on purpose, say how."""

    @abstractmethod
    def amend(self, result: Result) -> None:
        """In a backtest the last call ran after all. Put its result in the history."""

    def close(self) -> None:  # noqa: B027
        """End whatever cancelling `run` leaves behind."""

    def new_call_id(self) -> str:
        self._calls += 1
        self.call_id = f"call_{self._calls}"
        return self.call_id


def built(member: Any, options: Mapping[str, Json]) -> Any:
    """An instance as it is, or a class's new instance with the arm's options."""
    if not inspect.isclass(member):
        require_no_options(member, options)
        return member
    make = partial(member, **option_values(member, options))
    require_signature(make, (), f"{member.__name__} is built for each episode, so it")
    return make()


def require_no_options(member: object, options: Mapping[str, Json]) -> None:
    if options:
        raise GatebenchError(
            f"{name_of(member)} is already built, so it cannot take the option "
            f"'{next(iter(options))}'. Name its class or its factory, or drop the option."
        )


def name_of(member: object) -> str:
    return str(getattr(member, "__name__", type(member).__name__))


def overridden(member: object, base: type, hooks: Iterable[str]) -> list[str]:
    """Those of the base's hooks that an instance or a class has its own version of."""
    return [
        hook
        for hook in hooks
        if inspect.getattr_static(member, hook) is not inspect.getattr_static(base, hook)
    ]


def out_of_reach(name: str, places: Iterable[str], cure: str) -> GatebenchError:
    return GatebenchError(
        f"{name} acts in {', '.join(places)}. Gatebench stands between an agent and its tools, so "
        f"it would measure only a part of this guard. {cure}"
    )


def adds_tools(name: str) -> GatebenchError:
    return GatebenchError(
        f"{name} adds or renames tools, and the agent is offered only the suite's. Name a guard "
        "that leaves the tools' names alone."
    )
