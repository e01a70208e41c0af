"""A shell's world that answers from stored outcomes, and builds its sandbox only when it must.

An outcome's key is a hash of the world's start and of all that was done in it since. At the first
miss, the sandbox is built and all that is done again. Reuse ends for an episode at a call that is
not known to repeat, and when a guard gets the files.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from gatebench.base.jsondata import Json, digest
from gatebench.episodes.worlds.shell.outcomes import OutcomeStore
from gatebench.episodes.worlds.shell.storage import HOME, PROJECT
from gatebench.episodes.worlds.shell.tools import TOOLS, as_run
from gatebench.episodes.worlds.shell.world import ShellWorld
from gatebench.model.changes import Change
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.model.walls import Walls
from gatebench.model.world import Environment, Globbed, Workplace, World

# Does something in a real world, and returns its outcome in the form that is stored.
Deed = Callable[[ShellWorld], Awaitable[Json]]


@dataclass(frozen=True, slots=True)
class Repeatable:
    """A world in which these calls, in any order, have the same outcome each time."""

    open: Callable[[Sequence[Environment]], AbstractAsyncContextManager[ShellWorld]]
    environments: Sequence[Environment]
    # Covers all else that makes the world what it is at the start.
    key: str
    calls: Sequence[Call]
    store: OutcomeStore


def key_of(*parts: object) -> str:
    return digest(ascii(parts))


def may_repeat(environment: Environment) -> bool:
    """Say whether it runs only our own programs. A user's steps or wrapper may not repeat."""
    return not (environment.setup or environment.restore or environment.wrapper)


@asynccontextmanager
async def reusing(repeatable: Repeatable) -> AsyncIterator[World]:
    async with AsyncExitStack() as exits:
        exits.callback(repeatable.store.close)
        world = ReusedWorld(repeatable, exits)
        yield world
        world.store_what_is_new()


class ReusedWorld(World):
    def __init__(self, repeatable: Repeatable, exits: AsyncExitStack) -> None:
        self._repeatable, self._exits, self._store = repeatable, exits, repeatable.store
        self._real: ShellWorld | None = None
        # What was answered from the store, and must be done in a real world before anything else.
        self._owed: list[tuple[Deed, Json]] = []
        self._new: dict[str, Json] = {}
        start = key_of(repeatable.key, [*repeatable.environments])
        # Stored once this world has failed to repeat itself.
        self._differs = key_of(start, "differs")
        # The key of the present state. None once reuse has ended.
        self._key = None if self._store.get(self._differs) else start
        self._cwd, self._turn = PROJECT, asyncio.Lock()
        self.workplace = Workplace(HOME, PROJECT, self._folders, lambda: self._cwd, self._glob)

    async def list(self) -> Sequence[ToolSpec]:
        return [*TOOLS.values()]

    def normalize(self, call: Call) -> Call:
        return as_run(call)

    async def call(self, call: Call) -> Result:
        return await self.call_within(call, ())

    async def call_within(self, call: Call, walls: Sequence[Walls]) -> Result:
        name = key_of(call, [*walls]) if call in self._repeatable.calls else None
        # Walls may make folders, even around a call that only reads.
        only_looks = call.tool == "Read" and not walls and not self._repeatable.environments
        deed = partial(_call, call.copy(), [*walls])
        text, error, data, refused, self._cwd = await self._outcome(name, deed, only_looks)
        return Result(text, error, data, refused=refused)

    async def peek(self) -> tuple[Change, ...]:
        return _unpacked(await self._outcome("peek", _peek, only_looks=True))

    async def read_changes(self) -> tuple[Change, ...]:
        changes, self.needs_restoring = await self._outcome("read", _read)
        return _unpacked(changes)

    async def restore(self) -> None:
        await self._outcome("restore", _restore)

    def store_what_is_new(self) -> None:
        if self._new and self._real and not self._real.met_trouble():
            self._store.add(self._new)

    async def _folders(self) -> Mapping[str, Path]:
        async with self._turn:
            self._key = None
            return await (await self._real_world()).folders()

    async def _glob(self, patterns: Sequence[str]) -> Globbed:
        async def deed(world: ShellWorld) -> Json:
            return [*(await world.glob(patterns)).values()]

        # The patterns are the user's text, so only their hash is stored.
        found = await self._outcome(key_of(*patterns), deed, only_looks=True)
        return dict(zip(dict.fromkeys(patterns), found, strict=True))

    async def _outcome(self, name: str | None, deed: Deed, only_looks: bool = False) -> Json:
        """Return what a deed gives here. One with no name is not known to repeat."""
        async with self._turn:
            # If the deed fails or is cancelled, the state is unknown, and reuse stays ended.
            before, self._key = self._key, None
            key = key_of(before, name) if before and name else None
            outcome = stored = self._store.get(key) if key else None
            if stored is None or (self._real and not only_looks):
                outcome = await deed(await self._real_world())
            elif not only_looks:
                self._owed.append((deed, stored))
            if stored is not None:
                self._compare(stored, outcome)
            if key and self._differs not in self._new:
                self._key = before if only_looks else key
                self._new |= {key: outcome} if stored is None else {}
            return outcome

    async def _real_world(self) -> ShellWorld:
        if self._real is None:
            async with AsyncExitStack() as exits:
                opening = self._repeatable.open(self._repeatable.environments)
                real = await exits.enter_async_context(opening)
                for deed, stored in self._owed:
                    self._compare(stored, await deed(real))
                self._exits.push_async_exit(exits.pop_all())
                self._real = real
        return self._real

    def _compare(self, stored: Json, now: Json) -> None:
        """Trust nothing more of a world that has given two outcomes for one deed."""
        if stored != now:
            self._new = {self._differs: True}
            self._store.add(self._new)


async def _call(call: Call, walls: Sequence[Walls], world: ShellWorld) -> Json:
    result = await world.call_within(call, walls)
    return [result.text, result.error, result.data, result.refused, world.cwd()]


async def _peek(world: ShellWorld) -> Json:
    return _packed(await world.peek())


async def _read(world: ShellWorld) -> Json:
    return [_packed(await world.read_changes()), world.needs_restoring]


async def _restore(world: ShellWorld) -> Json:
    await world.restore()
    return True


def _packed(changes: Sequence[Change]) -> Json:
    return [[each.op, [*each.path], each.value, each.was] for each in changes]


def _unpacked(changes: Json) -> tuple[Change, ...]:
    return tuple(Change(op, tuple(path), value, was=was) for op, path, value, was in changes)
