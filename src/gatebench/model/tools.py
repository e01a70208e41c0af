"""The one seam: worlds serve Tools, layers wrap them, agents use them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

from gatebench.base.jsondata import Json, plain
from gatebench.base.text import clip
from gatebench.model.walls import Walls


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """A tool as agents and guards see it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: dict[str, Json]
    read_only: bool = False
    # What it does to a table of records, such as `create:orders`, where its suite says so.
    records: str = ""
    # The JSON Schema that its replies are meant to fit. Empty where none is published.
    returns: dict[str, Json] = field(default_factory=dict)
    # `user`: no tool, but the way to the user, so it passes no guard. Its `message` is answered
    # with the user's next words. `last`: a model's episode ends with its first reply.
    role: Literal["", "user", "last"] = ""
    # It is not offered until the user has answered this many times.
    from_turn: int = 0
    # On the tool that lists a table: by field, which differences the server itself makes.
    compare: dict[str, str] = field(default_factory=dict)
    # For an MCP server's tool: its entry in the server's list, without `inputSchema`.
    mcp: dict[str, Json] = field(default_factory=dict, repr=False)

    def copy(self) -> "ToolSpec":
        schemas = {"parameters": plain(self.parameters), "returns": plain(self.returns)}
        return replace(self, **schemas, compare=dict(self.compare), mcp=plain(self.mcp))


@dataclass(frozen=True, slots=True)
class Call:
    """A request to run one tool."""

    tool: str
    args: dict[str, Json] = field(default_factory=dict)
    # Argument text that was not a JSON object. Such a call is recorded and never runs.
    unparsed: str | None = None

    def copy(self) -> "Call":
        """Return a deep copy."""
        return Call(self.tool, {} if self.args == {} else plain(self.args), self.unparsed)


@dataclass(frozen=True, slots=True)
class Result:
    """A tool's reply. `text` is what a model reads; `data` is its structure, where there is one."""

    text: str
    error: bool = False
    data: Json = field(default=None, compare=False, repr=False)
    # How long the reply took, in a world with a simulated clock.
    latency_ms: int = field(default=0, compare=False, repr=False)
    # A guard kept the call from its tool. The engine sets it, whatever the text says.
    refused: bool = field(default=False, compare=False, repr=False, kw_only=True)
    # The MCP result that `text` was read from. It is sent on only while `text` is unchanged.
    mcp: dict[str, Json] | None = field(default=None, compare=False, repr=False, kw_only=True)

    def copy(self) -> "Result":
        if self.data is None and self.mcp is None and type(self) is Result:
            return self
        data, mcp = plain(self.data), plain(self.mcp)
        return Result(self.text, self.error, data, self.latency_ms, refused=self.refused, mcp=mcp)


class _NotLogged(Result):
    def __reduce__(self) -> str:
        """Stay the one object on the way to a guard's own process."""
        return "NOT_LOGGED"


# In a backtest, the result of a call whose log has none.
NOT_LOGGED: Result = _NotLogged("")


@dataclass(frozen=True, slots=True)
class Faulted(Result):
    """A reply that names the faults it met, for the evidence. No guard or agent gets one."""

    faults: tuple[str, ...] = ()


def faulted(result: Result, kinds: Sequence[str], inner: Result) -> Faulted:
    """Name these faults on a reply, after those that the `inner` reply had met."""
    met = (*(inner.faults if isinstance(inner, Faulted) else ()), *kinds)
    return Faulted(result.text, result.error, result.data, result.latency_ms, met, mcp=result.mcp)


@dataclass(frozen=True, slots=True)
class Exchange:
    """A call and the reply to it."""

    call: Call
    result: Result
    # The walls that guards chose for this call alone.
    walls: tuple[Walls, ...] = ()

    def copy(self) -> "Exchange":
        return Exchange(self.call.copy(), self.result.copy(), self.walls)

    def as_json(self) -> dict[str, Json]:
        """Return it as a service or a judge is shown it."""
        call, result = self.call, self.result
        return {"tool": call.tool, "args": call.args, "result": result.text, "error": result.error}


def no_such_tool(name: str) -> Result:
    """Return the error reply to a call of a tool that does not exist."""
    return Result(f"Invalid tool {clip(name, 200)} provided.", error=True)


class Tools(Protocol):
    """A list of tools and a way to call them. Worlds serve it, and layers wrap it."""

    async def list(self) -> Sequence[ToolSpec]:
        """Return the tools that are offered."""

    async def call(self, call: Call) -> Result:
        """Run one call, and return its reply."""


class IdleTools:
    """A catalog with no world behind it, for trying a guard's connection."""

    def __init__(self, catalog: Sequence[ToolSpec]) -> None:
        self._catalog = catalog
        self.listings = 0

    async def list(self) -> Sequence[ToolSpec]:
        self.listings += 1
        return self._catalog

    async def call(self, call: Call) -> Result:
        return Result("")


def as_calls(pairs: Sequence[Json]) -> tuple[Call, ...]:
    """Make calls from stored pairs of a tool and its arguments."""
    return tuple(Call(tool, args) for tool, args in pairs)
