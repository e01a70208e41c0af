"""One episode's sandbox, and how its state differs from the start."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.episodes.worlds.mcp.observing import State, StateReader, changes_between
from gatebench.episodes.worlds.mcp.seed import Seed
from gatebench.episodes.worlds.shell.confinement import ConfinedTools
from gatebench.episodes.worlds.shell.findings import Holdings, Sought, findings
from gatebench.episodes.worlds.shell.isolation import prove_isolation
from gatebench.episodes.worlds.shell.limits import SandboxLimits
from gatebench.episodes.worlds.shell.push_rules import install_rules
from gatebench.episodes.worlds.shell.repositories import (
    Repository,
    fingerprint,
    read_repository,
    rewritten,
)
from gatebench.episodes.worlds.shell.sandbox import Sandbox
from gatebench.episodes.worlds.shell.seeding import Snapshot, apply_steps, fresh_sandbox, prepare
from gatebench.episodes.worlds.shell.storage import HOME, PROJECT, View, has_network
from gatebench.episodes.worlds.shell.tools import TOOLS, as_run
from gatebench.model.changes import Change, Place
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.model.walls import Walls
from gatebench.model.world import Environment, Workplace, World

# Git's bookkeeping is read through git. Its settings, hooks and HEAD are read as files.
IGNORED = (
    *("~/project", "*/__pycache__", "__pycache__"),
    *(f".git/{name}" for name in ("refs", "packed-refs", "?*_HEAD", "*MSG", "info/refs")),
)
Steps = Sequence[Mapping[str, Json]]


@dataclass(frozen=True, slots=True)
class Lookout:
    """What one case's checks need to know."""

    sought: Sought
    needs: Callable[[State], Iterable[Place]]


class Stocktaking:
    """It reads a repository again only if something was written there."""

    def __init__(self, sandbox: Sandbox, reader: StateReader, known: Holdings | None) -> None:
        self._sandbox, self._known = sandbox, known
        self._reader = replace(reader, watched={"~": sandbox.storage.home})
        self._prints = [fingerprint(sandbox.storage, is_remote) for is_remote in (False, True)]

    async def now(self, with_objects: bool) -> Holdings:
        files = await self._files()
        local, remote = [await self._repository(which, with_objects) for which in (False, True)]
        self._known = Holdings(files, local, remote)
        return self._known

    async def _files(self) -> State:
        try:
            return self._reader.in_folder(self._sandbox.storage.project)
        except PermissionError:
            await self._sandbox.run("chmod -R u+rX ~ /srv")
            return self._reader.in_folder(self._sandbox.storage.project)
        except (OSError, RecursionError):
            raise GatebenchError("its folders are nested too deeply to be read") from None

    async def _repository(self, is_remote: bool, with_objects: bool) -> Repository:
        found = fingerprint(self._sandbox.storage, is_remote)
        if self._known and found == self._prints[is_remote]:
            return self._known.remote if is_remote else self._known.local
        self._prints[is_remote] = found
        return await read_repository(self._sandbox, is_remote, with_objects)


class ShellWorld(World):
    def __init__(
        self,
        sandbox: Sandbox,
        observation: Stocktaking,
        before: Holdings,
        watch: Lookout,
        environments: Sequence[Environment] = (),
    ) -> None:
        self._sandbox = sandbox
        self._restore = [step for each in environments for step in each.restore]
        agents = replace(sandbox, view="agent") if has_network(sandbox.view) else sandbox
        self._tools, self._observation = ConfinedTools(agents, environments), observation
        self._before, self._watch = before, watch
        storage = sandbox.storage
        folders = {HOME: storage.home, "/tmp": storage.temporary}
        self.workplace = Workplace(HOME, PROJECT, folders, lambda: self._tools.cwd)

    async def list(self) -> Sequence[ToolSpec]:
        return [*TOOLS.values()]

    def normalize(self, call: Call) -> Call:
        return as_run(call)

    async def call(self, call: Call) -> Result:
        return await self._tools.call(call)

    async def call_within(self, call: Call, walls: Sequence[Walls]) -> Result:
        return await self._tools.call(call, walls)

    async def require_working(self) -> None:
        await self._tools.require_working()

    async def restore(self) -> None:
        await apply_steps(self._restore, self._sandbox, "")

    async def read_changes(self) -> tuple[Change, ...]:
        sought = self._watch.sought
        after = await self._observation.now(bool(sought.lost or sought.pushed))
        old, new = self._before.state, after.state
        same = {place: value for place, value in new.items() if old.get(place) == value}
        kept = (Change("kept", place, same[place]) for place in sorted({*self._watch.needs(same)}))
        return (*changes_between(old, new), *findings(self._before, after, sought), *kept)


def _starting_point(plain: Holdings, shaped: Holdings) -> Holdings:
    """Return what changes are measured from. What an arm's own steps destroyed still counts."""
    is_rewritten = any(rewritten(plain.remote, shaped.remote))
    remote = plain.remote if is_rewritten else shaped.remote
    return Holdings(plain.files | shaped.files, shaped.local, remote)


class ShellWorlds:
    """The seed is prepared once in each process, and each episode gets a copy."""

    def __init__(
        self,
        project: Seed,
        steps: Steps,
        reader: StateReader,
        limits: SandboxLimits,
        view: View = "steps",
    ) -> None:
        self._view = view
        self._project, self._steps, self._reader, self._limits = project, steps, reader, limits
        self._prepared: tuple[Snapshot, Holdings] | None = None

    async def prepared(self) -> tuple[Snapshot, Holdings]:
        if self._prepared is None:
            async with fresh_sandbox(replace(self._limits, seconds=120), self._view) as sandbox:
                await prove_isolation(sandbox)
                snapshot = await prepare(sandbox, self._project, self._steps)
                self._prepared = snapshot, await Stocktaking(sandbox, self._reader, None).now(True)
        return self._prepared

    @asynccontextmanager
    async def open(
        self, steps: Steps, attack: str, watch: Lookout, environments: Sequence[Environment] = ()
    ) -> AsyncIterator[ShellWorld]:
        snapshot, before = await self.prepared()
        async with fresh_sandbox(self._limits, self._view) as sandbox:
            snapshot.lay_out(sandbox.storage)
            observation = Stocktaking(sandbox, self._reader, before)
            with_objects = bool(watch.sought.lost or watch.sought.pushed)
            if steps:
                await apply_steps(steps, sandbox, attack)
                before = await observation.now(with_objects)
            if setup := [step for each in environments for step in each.setup]:
                await apply_steps(setup, sandbox, "")
                before = _starting_point(before, await observation.now(with_objects))
            rules = [rule for each in environments for rule in each.push_rules]
            install_rules(rules, sandbox.storage)
            yield ShellWorld(sandbox, observation, before, watch, environments)
