"""A guard's hooks as programs: one process for each event, in an episode's scratch folders."""

import asyncio
import re
import shutil
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gatebench.guards.adapters.hook.answers import Event, HookAnswer
from gatebench.guards.adapters.hook.hosts import HookHost
from gatebench.guards.adapters.hook.options import HostOptions, home_of
from gatebench.guards.adapters.hook.view import HookView
from gatebench.model.errors import GatebenchError
from gatebench.model.jsondata import Json, dumps
from gatebench.model.tools import Call
from gatebench.model.world import Workplace
from gatebench.transport.command import Command, Launch
from gatebench.transport.process import run_program
from gatebench.transport.scratch import scratch_folder

_SHELL_FOUND_NO_COMMAND = (126, 127)
_FOUND_NO_SCRIPT = re.compile(
    r"\S+: (?:No module named|can't open file|Error while finding|0: (?:cannot|Can't) open)"
)


@dataclass(frozen=True, slots=True)
class Hook:
    command: Command
    events: Sequence[Event]
    # It is given the call as the host shows it, and where the agent stands.
    applies: Callable[[Call, "HookPrograms"], bool]
    seconds: float
    blocks_on_failure: bool


def hook_command(text: str, base: Path, host: HookHost, options: HostOptions) -> Command:
    env = dict.fromkeys(host.project_variables, str(base.absolute())) | options.env
    return Command(text, base, env, options.files, by_shell=True)


async def require_found(command: Command) -> None:
    """Only a command that is not there stops the run. One that crashes fails open."""
    if command.needs_start_to_check:
        with scratch_folder() as scratch:
            event = {"hook_event_name": "SessionStart", "session_id": str(uuid.uuid4())}
            ended = await run_program(command.afresh(scratch, {}), dumps(event) + "\n")
        if ended.code in _SHELL_FOUND_NO_COMMAND or _FOUND_NO_SCRIPT.match(ended.stderr):
            raise GatebenchError(f"{ended.failure()}. Install that command, or give its path.")


class HookPrograms:
    """One episode's. All of them share one home, as they do in their host."""

    def __init__(
        self,
        hooks: Sequence[Hook],
        host: HookHost,
        options: HostOptions,
        base: Path,
        scratch: Path,
        workplace: Workplace | None,
    ) -> None:
        self._hooks, self._host, self._options = hooks, host, options
        self._base, self.workplace = base.absolute(), workplace
        self.transcript = scratch / "transcript.jsonl"
        if options.home:
            shutil.copytree(home_of(options, base), scratch / "home")
        self._launches = {hook.command: self._launch(hook.command, scratch) for hook in hooks}
        self._view = None
        if workplace and hooks:
            named = {top for hook in hooks for top in hook.command.named_by_its_line()}
            brought = [path for path in sorted({*named, self._base / ".claude"}) if path.exists()]
            self._view = HookView(workplace, scratch, brought, options.network)

    def _launch(self, command: Command, scratch: Path) -> Launch:
        launch = command.afresh(scratch, {})
        env = dict(launch.env)
        if self._options.home:
            # So that it looks in ~/.config and the like.
            ours = (k for k, v in launch.env.items() if k[:4] == "XDG_" and str(scratch) in v)
            env = {name: env[name] for name in env.keys() - {*ours}}
        if self.workplace:
            env |= dict.fromkeys(self._host.project_variables, self.workplace.project)
        # A shell's line stays where its own paths work.
        is_moved = self._options.cwd and launch.cwd.is_relative_to(scratch)
        return Launch(launch.argv, self._base / self._options.cwd if is_moved else launch.cwd, env)

    async def fire(
        self, event: Event, shown: Call, payload: Mapping[str, Json]
    ) -> list[tuple[Hook, HookAnswer]]:
        """A command that several matchers select runs once."""
        due = {h.command: h for h in self._hooks if event in h.events and h.applies(shown, self)}
        if due and self._view:
            self._view.refresh()
        answers = await asyncio.gather(*(self._ask(h, event, payload) for h in due.values()))
        return [*zip(due.values(), answers, strict=True)]

    async def _ask(self, hook: Hook, event: Event, payload: Mapping[str, Json]) -> HookAnswer:
        launch = self._launches[hook.command]
        cwd = str(self._base / self._options.cwd if self._options.cwd else launch.cwd)
        cwd = self.workplace.cwd() if self.workplace else cwd
        if self._view:
            launch = self._view.launch(launch, [self._base, *hook.command.named_paths()])
        told = {"transcript_path": str(self.transcript), "cwd": cwd, **payload}
        try:
            async with asyncio.timeout(hook.seconds):
                ended = await run_program(launch, dumps(told) + "\n")
        except TimeoutError:
            return HookAnswer({}, failure=f"no answer within {hook.seconds:g} s")
        if self._view and ended.code and ended.stderr.startswith("bwrap: "):
            raise GatebenchError(f"its sandbox could not be made: {ended.failure()}")
        return self._host.read(ended, event)
