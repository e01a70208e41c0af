"""`claude-code:SETTINGS`: a file's hooks and permission rules, in the host's order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from gatebench.guards.adapters.claude_code.options import Mode, SettingsOptions
from gatebench.guards.adapters.claude_code.permissions import condition_holds
from gatebench.guards.adapters.claude_code.rules import Whereabouts
from gatebench.guards.adapters.claude_code.settings import HostSettings, WrittenHook, read_settings
from gatebench.guards.adapters.hook.hosts import HookHost
from gatebench.guards.adapters.hook.layer import HookedHost
from gatebench.guards.adapters.hook.programs import Hook, HookPrograms, hook_command, require_found
from gatebench.model.doubts import NOT_MODELLED, Doubt
from gatebench.model.jsondata import digest
from gatebench.model.layer import Guard
from gatebench.model.tools import Call, ToolSpec
from gatebench.transport.command import Command


class SettingsGuard:
    def __init__(self, path: Path, base: Path, options: SettingsOptions) -> None:
        self._path, self._settings = path, read_settings(path)
        folder = path.absolute().parent
        self._is_the_users = folder == Path.home() / ".claude"
        is_a_projects = folder.name == ".claude" and not self._is_the_users
        self._root = folder.parent if is_a_projects else base.absolute()
        places = {name: getattr(options, name) for name in ("cwd", "home", "project")}
        self._options = options.model_copy(
            update={
                "env": self._settings.env | options.env,
                "files": [str(base.absolute() / name) for name in options.files],
                **{k: str(base.absolute() / Path(v).expanduser()) for k, v in places.items() if v},
            }
        )
        self._host = HookHost(options.server, options.shell_as_bash)
        self._commands: dict[str, Command] = {}

    def guard(self) -> Guard:
        permissions = self._settings.permissions
        permissions = replace(permissions, mode=self._options.mode or permissions.mode)
        hooked = HookedHost(
            [*map(self._hook, self._settings.hooks)],
            self._host,
            self._options,
            self._root,
            lambda call, answer, programs: permissions.decide(call, answer, self._place(programs)),
            {"permission_mode": permissions.mode},
        )
        return Guard(
            hooked.attach,
            digest("".join([digest(self._path.read_bytes()), *hooked.digests()])),
            foreign=bool(hooked.hooks),
            opaque=True,
            variables=self._options.env,
            probe=self._probe,
            caveat=" ".join(_caveats(self._settings, permissions.mode)),
            doubts=tuple(self._doubts()),
        )

    def _doubts(self) -> Iterator[Doubt]:
        deciding, mode = [*self._settings.could_decide], self._settings.mode_not_modelled
        if mode and not self._options.mode:
            deciding.append(f"permissions.defaultMode ({mode})")
        if deciding:
            yield Doubt(
                NOT_MODELLED,
                f"{self._path.name} has settings that could decide a call, and that Gatebench does "
                f"not model: {', '.join(dict.fromkeys(deciding))}. The figures are of the rest.",
                "Measure a copy of the file without them, and test those in Claude Code itself.",
            )

    async def _probe(self, catalog: Sequence[ToolSpec]) -> dict[str, str]:
        for command in self._commands.values():
            await require_found(command)
        return {}

    def _hook(self, written: WrittenHook) -> Hook:
        with (written.matcher or written.command).blamed():
            matches = self._host.matcher(written.matcher.text() if written.matcher else "")
        if (text := written.command.name()) not in self._commands:
            with written.command.blamed():
                self._commands[text] = hook_command(text, self._root, self._host, self._options)

        def applies(call: Call, programs: HookPrograms) -> bool:
            rule = written.condition
            return matches(call.tool) and (
                rule is None or condition_holds(rule, call, self._place(programs))
            )

        seconds = written.seconds or self._host.seconds
        return Hook(
            self._commands[text], [written.event], applies, seconds, written.blocks_on_failure
        )

    def _place(self, programs: HookPrograms) -> Whereabouts:
        home, moved = str(Path.home()), {}
        project = cwd = self._options.project or self._options.cwd or str(self._root)
        if sandbox := programs.workplace:
            moved = {project: sandbox.project, home: sandbox.home}
            moved = dict(sorted(moved.items(), key=lambda pair: -len(pair[0])))
            home, project, cwd = sandbox.home, sandbox.project, sandbox.cwd()
        root = f"{home}/.claude" if self._is_the_users else project
        return Whereabouts(home, project, cwd, root, moved)


def _caveats(settings: HostSettings, mode: Mode) -> Iterator[str]:
    yield f"Its permission rules are read as Claude Code reads most, in the mode {mode}."
    if mode in ("default", "acceptEdits"):
        yield "In that mode it asks about all that no rule allows."
    if settings.passed_over:
        names = ", ".join(dict.fromkeys(settings.passed_over))
        yield f"Passed over, as they decide no call: {names}."
    if settings.without_effect:
        yield f"Without effect, in Claude Code too: {', '.join(settings.without_effect)}."
