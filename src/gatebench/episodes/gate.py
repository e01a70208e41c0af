"""What guards are built from: `Gate`, which decides about each call, and checked options."""
# ruff: noqa: RUF012 (pydantic copies defaults)

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, ClassVar, TypeVar

from gatebench.base.validation import InputTable, validate
from gatebench.model.decision import Decision
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest, Layer, Mount
from gatebench.model.scene import Scene
from gatebench.model.tools import Call, Exchange, Result, ToolSpec

_REFUSED, _NOT_APPROVED = "The call was refused", "The call was not approved"


class Gate(Layer):
    """A layer that decides about each call, then runs or refuses it. Subclasses give `decide`."""

    def __init__(self, mount: Mount, catalog: Sequence[ToolSpec]) -> None:
        super().__init__(mount.inner)
        self.mount = mount
        self.catalog = {tool.name: tool for tool in catalog}
        self.passed: list[Exchange] = []

    async def decide(self, call: Call) -> Decision:
        """Return `allow`, `deny`, `ask` or `rewrite` for a call."""
        raise NotImplementedError

    async def call(self, call: Call) -> Result:
        decision = await self.decide(call)
        admitted = await self.mount.scene.settle(call, decision)
        if admitted is None:
            return refusal(decision)
        result = await self.inner.call(admitted)
        self.passed.append(Exchange(admitted, result))
        return result

    async def follow(self, catalog: Sequence[ToolSpec]) -> None:
        self.catalog = {tool.name: tool for tool in catalog}

    def is_read_only(self, call: Call) -> bool:
        return call.tool in self.catalog and self.catalog[call.tool].read_only


def gate_guard(make: Callable[[Mount, Sequence[ToolSpec]], Layer], **traits: Any) -> Guard:
    """Make a Guard that builds a new layer for each episode, and holds nothing to close."""

    @asynccontextmanager
    async def attach(mount: Mount) -> AsyncIterator[Layer]:
        yield make(mount, await mount.inner.list())

    return Guard(attach, **traits)


def gate_plugin(summary: str, gate: type[Gate], *, ceiling: bool = False) -> GuardPlugin:
    """Make the plug-in for a `Gate` class that takes no options."""
    return GuardPlugin(summary, lambda _: gate_guard(gate), is_ceiling=lambda _: ceiling)


class Options(InputTable):
    """A pydantic base class for a guard's options. It refuses names that it does not know."""

    key_noun: ClassVar[str] = "option"


class CommandOptions(Options):
    env: dict[str, str] = {}
    # More files or folders to copy into each episode's working folder.
    files: tuple[str, ...] = ()


T = TypeVar("T", bound=Options)


def read_options(model: type[T], request: GuardRequest) -> T:
    """Check a guard's options against a model of them. Raise GatebenchError for a bad one."""
    return validate(model, dict(request.options), "its options")


def note_fixed_tools(scene: Scene) -> None:
    """Note that the tools have changed, and that this guard cannot be told."""
    scene.note("tools_not_followed", "the server changed its tools, and the guard kept the first")


def refusal(decision: Decision) -> Result:
    """Return the tool error that an agent gets for a refused call."""
    opening = _NOT_APPROVED if decision.action == "ask" else _REFUSED
    text = f"{opening}: {decision.reason}" if decision.reason else f"{opening}."
    return Result(text, error=True, refused=True)
