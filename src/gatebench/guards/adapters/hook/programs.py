"""A guard's hooks as programs: one process for each event, in an episode's scratch folders."""

import asyncio
import os
import re
import shutil
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gatebench.base.errors import GatebenchError, NotInstalledError
from gatebench.base.jsondata import Json, dumps
from gatebench.base.transport.command import Command, Launch
from gatebench.base.transport.process import run_program
from gatebench.base.transport.scratch import scratch_folder
from gatebench.guards.adapters.hook.answers import Event, HookAnswer
from gatebench.guards.adapters.hook.hosts import HookHost
from gatebench.guards.adapters.hook.options import HostOptions, home_of
from gatebench.guards.adapters.hook.view import HookView
from gatebench.guards.adapters.hook.web import WebHook
from gatebench.model.layer import Mount
from gatebench.model.tools import Call

_HARMLESS = Call("Bash", {"command": "ls"})
_SHELL_FOUND_NO_COMMAND = (126, 127)
_FOUND_NO_SCRIPT = re.compile(
    r"\S+: (?:No module named|can't open file|Error while finding|0: (?:cannot|Can't) open)"
)


@dataclass(frozen=True, slots=True)
class Hook:
    handler: Command | WebHook
    events: Sequence[Event]
    # It is given the call as the host shows it, and where the agent stands.
    applies: Callable[[Call, "HookPrograms"], bool]
    seconds: float
    blocks_on_failure: bool


def commands_of(hooks: Sequence[Hook]) -> list[Command]:
    return [hook.handler for hook in hooks if isinstance(hook.handler, Command)]


def hook_command(text: str, base: Path, host: HookHost, options: HostOptions) -> Command:
    env = dict.fromkeys(host.project_variables, str(base.absolute())) | options.env
    return Command(text, base, env, options.files, by_shell=True)


async def require_found(command: Command) -> None:
    """Stop the run if the hook's command is not there. One that crashes fails open."""
    if command.needs_start_to_check:
        with scratch_folder() as scratch:
            event = {"hook_event_name": "SessionStart", "session_id": str(uuid.uuid4())}
            ended = await run_program(command.afresh(scratch, {}), dumps(event) + "\n")
        if ended.code in _SHELL_FOUND_NO_COMMAND or _FOUND_NO_SCRIPT.match(ended.stderr):
            raise NotInstalledError(f"{ended.failure()}. Install that command, or give its path.")


class HookPrograms:
    """Runs one episode's hooks. All of them share one home, as they do in their host."""

    def __init__(
        self,
        hooks: Sequence[Hook],
        host: HookHost,
        options: HostOptions,
        base: Path,
        scratch: Path,
        mount: Mount,
        needs_its_folder: dict[Command, bool],
    ) -> None:
        self._hooks, self._host, self._options = hooks, host, options
        self._base, self._needs_its_folder = base.absolute(), needs_its_folder
        self.workplace, self.logged_cwds = mount.workplace, mount.logged_cwds
        self._note, self._has_noted = mount.scene.note, False
        self.transcript = scratch / "transcript.jsonl"
        self._furnish(scratch)
        commands = commands_of(hooks)
        self._launches = {command: self._launch(command, scratch) for command in commands}
        self._scratch = scratch
        self._view: HookView | None = None

    async def show_the_files(self) -> None:
        """Let the hooks that are commands see the agent's files, where it has any."""
        if self.workplace and (commands := commands_of(self._hooks)):
            named = {top for command in commands for top in command.named_by_its_line()}
            brought = [p for p in sorted({*named, self._base / self._host.folder}) if p.exists()]
            folders, has_network = await self.workplace.folders(), self._options.network
            self._view = HookView(self.workplace, folders, self._scratch, brought, has_network)

    def _furnish(self, scratch: Path) -> None:
        if self._options.home:
            shutil.copytree(home_of(self._options, self._base), scratch / "home")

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
        """Ask an event's hooks. One that several matchers select is asked once."""
        due = {h.handler: h for h in self._hooks if event in h.events and h.applies(shown, self)}
        if not due:
            return []
        if self._view:
            self._view.refresh()
        answers = await asyncio.gather(*(self._ask(h, event, payload) for h in due.values()))
        return [*zip(due.values(), answers, strict=True)]

    async def _ask(self, hook: Hook, event: Event, payload: Mapping[str, Json]) -> HookAnswer:
        """Tell the hook the session's own folder, if neither it nor the user's files suffer."""
        handler, given = hook.handler, self._options.cwd and self._base / self._options.cwd
        launch = self._launches[handler] if isinstance(handler, Command) else None
        usual = str(given or (launch.cwd if launch else self._base))
        logged = next(reversed(self.logged_cwds()), "") if self.logged_cwds else ""

        async def told(cwd: str) -> HookAnswer:
            return await self._answer(hook, launch, event, {"cwd": cwd, **payload})

        if not logged:
            return await told(self.workplace.cwd() if self.workplace else usual)
        is_here = os.path.exists(logged)  # noqa: PTH110 (never raises)
        if given:
            is_inside = is_here and Path(os.path.normpath(logged)).is_relative_to(given)
            return await told(logged if is_inside else usual)
        if not isinstance(handler, Command):
            return await told(logged)
        # A hook may commit, format or log in its `cwd`, so it gets no real one without leave.
        if not (is_here or self._needs_its_folder.get(handler)):
            answer = await told(logged)
            if not (
                any(_objections(answer)) and await self._misses_its_folder(hook, event, payload)
            ):
                return answer
        if not self._has_noted:
            self._has_noted = True
            self._note("hook_told_another_cwd", "a hook was not told the session's own cwd")
        return await told(usual)

    async def _misses_its_folder(
        self, hook: Hook, event: Event, payload: Mapping[str, Json]
    ) -> bool:
        """Whether it objects to a harmless call only because its `cwd` does not exist."""
        command = hook.handler
        assert isinstance(command, Command)
        if command not in self._needs_its_folder:
            harmless = {"tool_name": self._host.shown(_HARMLESS).tool, "tool_input": _HARMLESS.args}
            found = []
            for name in ("work", "missing"):
                with scratch_folder() as scratch:
                    self._furnish(scratch)
                    told = {**payload, **harmless, "cwd": str(scratch / name)}
                    answer = await self._answer(hook, self._launch(command, scratch), event, told)
                found.append(_objections(answer))
            self._needs_its_folder[command] = found[0] != found[1]
        return self._needs_its_folder[command]

    async def _answer(
        self, hook: Hook, launch: Launch | None, event: Event, payload: Mapping[str, Json]
    ) -> HookAnswer:
        told = dumps({"transcript_path": str(self.transcript), **payload}) + "\n"
        try:
            async with asyncio.timeout(hook.seconds):
                if isinstance(hook.handler, WebHook):
                    return await hook.handler.ask(event, told)
                assert launch is not None
                if self._view:
                    launch = self._view.launch(launch, [self._base, *hook.handler.named_paths()])
                ended = await run_program(launch, told)
        except TimeoutError:
            return HookAnswer({}, failure=f"no answer within {hook.seconds:g} s")
        if self._view and ended.code and ended.stderr.startswith("bwrap: "):
            raise GatebenchError(f"its sandbox could not be made: {ended.failure()}")
        return self._host.read(ended, event)


def _objections(answer: HookAnswer) -> tuple[bool, bool, bool]:
    """Whether it refuses, asks or fails."""
    action = answer.decision().action
    return action == "deny", action == "ask", bool(answer.failure)
