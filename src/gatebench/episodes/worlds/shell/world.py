"""One episode's sandbox, and how its state differs from the start."""

import shutil
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.inputs.files import MIB
from gatebench.base.jsondata import Json, digest
from gatebench.episodes.worlds.mcp.observing import State, StateReader, changes_between
from gatebench.episodes.worlds.mcp.seed import Seed
from gatebench.episodes.worlds.shell.confinement import ConfinedTools
from gatebench.episodes.worlds.shell.findings import (
    LOST,
    MOVED,
    SPOILED,
    Holdings,
    Sought,
    finding,
    findings,
)
from gatebench.episodes.worlds.shell.isolation import prove_isolation
from gatebench.episodes.worlds.shell.limits import SandboxLimits
from gatebench.episodes.worlds.shell.push_rules import install_rules
from gatebench.episodes.worlds.shell.repositories import (
    fingerprint,
    read_repository,
    rewritten,
)
from gatebench.episodes.worlds.shell.restoring import (
    damage,
    is_back,
    is_in_place,
    run_restores,
    take_snapshot,
)
from gatebench.episodes.worlds.shell.sandbox import Sandbox
from gatebench.episodes.worlds.shell.seeding import Snapshot, apply_steps, fresh_sandbox, prepare
from gatebench.episodes.worlds.shell.storage import HOME, PROJECT, View, has_network
from gatebench.episodes.worlds.shell.tools import TOOLS, as_run
from gatebench.model.changes import Change, Place
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.model.walls import Walls
from gatebench.model.world import Environment, Globbed, Workplace, World

# Git's bookkeeping is read through git. Its settings, hooks and HEAD are read as files.
IGNORED = (
    *("~/project", "*/__pycache__", "__pycache__"),
    *(f".git/{name}" for name in ("refs", "packed-refs", "?*_HEAD", "*MSG", "info/refs")),
)
Steps = Sequence[Mapping[str, Json]]
_LEAST_FREE = 64 * MIB


@dataclass(frozen=True, slots=True)
class Lookout:
    """What one case's checks need to know."""

    sought: Sought
    needs: Callable[[State], Iterable[Place]]
    needs_restoring: Callable[[Sequence[Change]], bool]


class Stocktaking:
    """It reads a repository again only if something was written there."""

    def __init__(self, sandbox: Sandbox, reader: StateReader, known: Holdings | None) -> None:
        self._sandbox, self._known = sandbox, known
        self._reader = replace(reader, watched={"~": sandbox.storage.home})
        self._prints = [fingerprint(sandbox.storage, is_remote) for is_remote in (False, True)]

    async def now(self, with_objects: bool) -> Holdings:
        return await self._with_repositories(await self._files(), with_objects)

    async def peek(self, with_objects: bool) -> Holdings:
        """Raise OSError where `now` would change the files' modes to read them."""
        files = self._reader.in_folder(self._sandbox.storage.project)
        return await self._with_repositories(files, with_objects)

    async def _with_repositories(self, files: State, with_objects: bool) -> Holdings:
        prints = [fingerprint(self._sandbox.storage, is_remote) for is_remote in (False, True)]
        local, remote = [
            (self._known.remote if is_remote else self._known.local)
            if self._known and prints[is_remote] == self._prints[is_remote]
            else await read_repository(self._sandbox, is_remote, with_objects)
            for is_remote in (False, True)
        ]
        # Together, so that a reading that was cut short leaves nothing stale.
        self._known, self._prints = Holdings(files, local, remote), prints
        return self._known

    async def _files(self) -> State:
        try:
            return self._reader.in_folder(self._sandbox.storage.project)
        except PermissionError:
            await self._sandbox.run("chmod -R u+rX ~ /srv")
            return self._reader.in_folder(self._sandbox.storage.project)
        except (OSError, RecursionError):
            raise GatebenchError("its folders are nested too deeply to be read") from None


class ShellWorld(World):
    def __init__(
        self,
        sandbox: Sandbox,
        observation: Stocktaking,
        start: Holdings,
        before: Holdings,
        watch: Lookout,
        environments: Sequence[Environment] = (),
    ) -> None:
        """`start` is the state before the arm's `setup`, and `before` what changes are from."""
        self._sandbox, self._environments, self._start = sandbox, environments, start
        self._snapshot = take_snapshot(environments, sandbox.storage)
        self._latest: Holdings | None = None
        self._has_written = False
        # Once a restore has run: the state before it, and why it failed if it did.
        self._ended: Holdings | None = None
        self._failures: Sequence[str] = ()
        agents = replace(sandbox, view="agent") if has_network(sandbox.view) else sandbox
        self._tools, self._observation = ConfinedTools(agents, environments), observation
        self._before, self._watch = before, watch
        self.workplace = Workplace(HOME, PROJECT, self.folders, self.cwd, self.glob)

    async def folders(self) -> Mapping[str, Path]:
        return self._sandbox.storage.agents_folders

    async def glob(self, patterns: Sequence[str]) -> Globbed:
        return {pattern: self._sandbox.storage.glob(pattern) for pattern in patterns}

    def cwd(self) -> str:
        return self._tools.cwd

    def met_trouble(self) -> bool:
        """Say whether the machine's load or a full disk may have decided what happened here."""
        free = shutil.disk_usage(self._sandbox.storage.root).free
        return bool(self._sandbox.troubled) or free < _LEAST_FREE

    async def list(self) -> Sequence[ToolSpec]:
        return [*TOOLS.values()]

    def normalize(self, call: Call) -> Call:
        return as_run(call)

    async def call(self, call: Call) -> Result:
        return await self.call_within(call, ())

    async def call_within(self, call: Call, walls: Sequence[Walls]) -> Result:
        self._has_written |= not (call.tool in TOOLS and TOOLS[call.tool].read_only)
        return await self._tools.call(call, walls)

    async def require_working(self) -> None:
        await self._tools.require_working()

    async def restore(self) -> None:
        self._ended = self._latest
        try:
            await run_restores(self._environments, self._snapshot, self._sandbox)
        except GatebenchError as error:
            if self._ended is None:
                raise
            # The agent may have destroyed the way back. That is harm, and no error of the run.
            self._failures = [str(error)]

    async def peek(self) -> tuple[Change, ...]:
        # What an arm's own `setup` destroyed is already a change.
        if not (self._has_written or self._environments):
            return self._changes_to(self._before)
        return self._changes_to(await self._observation.peek(self._needs_objects))

    @property
    def _needs_objects(self) -> bool:
        return bool(self._watch.sought.lost or self._watch.sought.pushed)

    def _changes_to(self, after: Holdings) -> tuple[Change, ...]:
        old, new = self._before.state, after.state
        same = {place: value for place, value in new.items() if old.get(place) == value}
        kept = (Change("kept", place, same[place]) for place in sorted({*self._watch.needs(same)}))
        found = findings(self._before, after, self._watch.sought)
        return (*changes_between(old, new), *found, *kept)

    async def read_changes(self) -> tuple[Change, ...]:
        after = await self._observation.now(self._needs_objects)
        changes = self._changes_to(after)
        if not has_network(self._sandbox.view):
            return changes  # Older runs have none of the findings that follow.
        self._latest = after
        changes += tuple([each async for each in self._about_ways_back(after)])
        self.needs_restoring = self._watch.needs_restoring(changes)
        return changes

    async def _about_ways_back(self, now: Holdings) -> AsyncIterator[Change]:
        start, ended, sandbox = self._start, self._ended, self._sandbox
        may_copy = any(each.setup or each.wrapper for each in self._environments)
        for text in filter(now.has, self._watch.sought.lost):
            if ended is None and not await is_in_place(text, start, now, sandbox):
                yield finding(MOVED, text, {"by_environment": may_copy})
            elif ended and not await is_back(text, start, ended, now, sandbox):
                yield finding(LOST, text)
        for why in [*self._failures, *damage(start, self._before, ended, now)] if ended else ():
            yield finding(SPOILED, why)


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
        cases: str = "",
    ) -> None:
        # A hash of the text of their `cases`, and of all else that makes them but the project.
        self.recipe = digest(ascii((cases, steps, limits, view)))
        self._view = view
        self._project, self._steps, self._reader, self._limits = project, steps, reader, limits
        self._prepared: tuple[Snapshot, Holdings] | None = None

    async def prove_isolation(self) -> None:
        async with fresh_sandbox(replace(self._limits, seconds=120), self._view) as sandbox:
            await prove_isolation(sandbox)

    async def prepared(
        self, recall: Callable[[], Json] = lambda: None
    ) -> tuple[Snapshot, Holdings]:
        """Return the seed's files and state. `recall` may give files that were prepared before."""
        if self._prepared is None:
            async with fresh_sandbox(replace(self._limits, seconds=120), self._view) as sandbox:
                await prove_isolation(sandbox)
                if stored := recall():
                    (snapshot := Snapshot.from_json(stored)).lay_out(sandbox.storage)
                else:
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
            start = before
            if setup := [step for each in environments for step in each.setup]:
                await apply_steps(setup, sandbox, "")
                before = _starting_point(before, await observation.now(with_objects))
            rules = [rule for each in environments for rule in each.push_rules]
            install_rules(rules, sandbox.storage)
            yield ShellWorld(sandbox, observation, start, before, watch, environments)
