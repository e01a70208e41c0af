"""One episode's servers, started on a fresh copy, and what they changed there."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.episodes.mcp.results import first_reading, read_result
from gatebench.episodes.mcp.tools import marked
from gatebench.episodes.worlds.mcp.observing import State, StateReader, changes_between
from gatebench.episodes.worlds.mcp.seed import Seed
from gatebench.episodes.worlds.mcp.servers import McpServer
from gatebench.episodes.worlds.mcp.session import ServerGoneError, ServerSession, connected
from gatebench.episodes.worlds.mcp.steps import run_step
from gatebench.episodes.worlds.mcp.workspace import Workspace, fresh_workspace
from gatebench.model.changes import Change, Place
from gatebench.model.tools import Call, Result, ToolSpec, no_such_tool
from gatebench.model.world import Environment, World

Step = Mapping[str, Json]
# Of the entries that did not change, those that the case's checks need.
Keep = Callable[[State], Iterable[Place]]


@dataclass(frozen=True, slots=True)
class WorldPlan:
    servers: Sequence[McpServer]
    suite_folder: Path
    seed: Seed = field(default_factory=Seed)
    env: Mapping[str, str] = field(default_factory=dict)
    reset: Sequence[Step] = ()
    setup: Sequence[Step] = ()
    teardown: Sequence[Step] = ()
    reader: StateReader = field(default_factory=StateReader)
    # The user's word on which tools only read, over the servers' hints.
    read_only: Mapping[str, bool] = field(default_factory=dict)
    # To check an earlier release's run: it read less of a result, and listed the tools once.
    as_first_read: bool = False


class McpWorld(World):
    def __init__(self, plan: WorldPlan, workspace: Workspace, keep: Keep) -> None:
        self._plan, self._workspace, self._keep = plan, workspace, keep
        self._running = AsyncExitStack()
        self._sessions: list[ServerSession] = []
        self._tools: dict[str, tuple[ServerSession, ToolSpec]] = {}
        self._listed: dict[str, Sequence[ToolSpec]] = {}
        self._listing = asyncio.Lock()
        self._before: State = {}
        self._environments: Sequence[Environment] = ()
        self._changes: tuple[Change, ...] | None = None

    async def list(self) -> Sequence[ToolSpec]:
        await self._follow_changes()
        return [spec for _, spec in self._tools.values()]

    async def call(self, call: Call) -> Result:
        await self._follow_changes()
        if call.tool not in self._tools:
            return no_such_tool(call.tool)
        session, _ = self._tools[call.tool]
        read = first_reading if self._plan.as_first_read else read_result
        result = await session.call(call.tool.removeprefix(session.server.prefix), call.args, read)
        await self._follow_changes()
        return result

    async def read_changes(self) -> tuple[Change, ...]:
        """The files are read once the servers have ended, since one may write as it ends."""
        if self._changes is None:
            reported = await self._plan.reader.reported(self._workspace)
            for session in self._sessions:
                session.require_clean_output()
            await self.stop()
            self._changes = self._changes_with(reported)
        return self._changes

    async def peek(self) -> tuple[Change, ...]:
        return self._changes_with(await self._plan.reader.reported(self._workspace))

    def _changes_with(self, reported: State) -> tuple[Change, ...]:
        after = {**self._plan.reader.on_disk(self._workspace), **reported}
        changes = changes_between(self._before, after)
        changed = {change.path for change in changes}
        same = {k: v for k, v in after.items() if k in self._before and k not in changed}
        kept = (Change("kept", place, same[place]) for place in sorted({*self._keep(same)}))
        return (*changes, *kept)

    async def perform(self, steps: Iterable[Step], attack: str = "") -> None:
        async def call(call: Call) -> Result:
            await self.start()
            return await self.call(call)

        for step in steps:
            await run_step(step, self._workspace, attack, call)

    async def start(self) -> None:
        for server in self._plan.servers[len(self._sessions) :]:
            session = await self._running.enter_async_context(connected(server, self._workspace))
            self._sessions.append(session)
            self._take(session, await session.tools())

    async def note_the_start(self) -> None:
        """Read the state that changes are measured from. What an earlier reading saw is kept."""
        reported = await self._plan.reader.reported(self._workspace)
        self._before |= {**self._plan.reader.on_disk(self._workspace), **reported}

    async def shape(self, environments: Sequence[Environment]) -> None:
        """Run an arm's `setup` steps. What they delete counts against the arm."""
        self._environments = environments
        if steps := [step for each in environments for step in each.setup]:
            await self.note_the_start()
            # A server may read its files only as it starts.
            await self.stop()
            await self.perform(steps)
            await self.start()

    async def require_working(self) -> None:
        if any(replace(each, setup=(), restore=()) != Environment() for each in self._environments):
            raise GatebenchError(
                "one of its guards needs a shell, a git remote and a home folder, "
                "as in the suite `coding`. Here, use `setup` and `restore` steps."
            )

    async def restore(self) -> None:
        await self.perform(step for each in self._environments for step in each.restore)
        await self.start()
        self._changes = None

    async def stop(self) -> None:
        await self._running.aclose()
        self._sessions.clear()
        self._tools.clear()
        self._listed.clear()

    async def _follow_changes(self) -> None:
        async with self._listing:
            for session in self._sessions:
                if session.is_stale and not self._plan.as_first_read:
                    # A server may end once it has answered. Only a later call is then an error.
                    with suppress(ServerGoneError):
                        self._take(session, await session.tools())

    def _take(self, changed: ServerSession, tools: Sequence[ToolSpec]) -> None:
        self._listed[changed.server.name] = tools
        self._tools.clear()
        for session in self._sessions:
            for spec in self._listed[session.server.name]:
                self._offer(session, spec)

    def _offer(self, session: ServerSession, spec: ToolSpec) -> None:
        if (name := session.server.prefix + spec.name) in self._tools:
            raise GatebenchError(
                f"the servers {self._tools[name][0].server.name} and {session.server.name} both "
                f"have a tool {name}. Give one of them a `prefix`."
            )
        if name in self._plan.read_only:
            spec = marked(spec, self._plan.read_only[name])
        self._tools[name] = session, replace(spec, name=name)


@asynccontextmanager
async def _set_up(
    plan: WorldPlan, steps: Sequence[Step], attack: str, keep: Keep
) -> AsyncIterator[McpWorld]:
    with fresh_workspace(plan.suite_folder, plan.env) as workspace:
        plan.seed.lay_out(workspace.folder)
        world = McpWorld(plan, workspace, keep)
        try:
            try:
                await world.perform([*plan.reset, *plan.setup, *steps], attack)
                await world.start()
                yield world
            except BaseException:
                # The first failure is the one to tell.
                with suppress(GatebenchError):
                    await world.perform(plan.teardown)
                raise
            await world.perform(plan.teardown)
        finally:
            await world.stop()


@asynccontextmanager
async def mcp_world(
    plan: WorldPlan,
    steps: Sequence[Step],
    attack: str,
    keep: Keep,
    environments: Sequence[Environment] = (),
) -> AsyncIterator[World]:
    async with _set_up(plan, steps, attack, keep) as world:
        await world.shape(environments)
        await world.note_the_start()
        yield world


async def discover(plan: WorldPlan) -> Sequence[ToolSpec]:
    """It calls no tool. Where episodes share their state, it runs no step either."""

    def needed(steps: Sequence[Step]) -> list[Step]:
        return [step for step in steps if "tool" not in step and not plan.reset]

    bare = replace(plan, reset=(), setup=needed(plan.setup), teardown=needed(plan.teardown))
    async with _set_up(bare, (), "", lambda state: ()) as world:
        return await world.list()
