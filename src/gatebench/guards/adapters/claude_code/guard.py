"""`claude-code:SETTINGS`: the hooks and permission rules of a file or a project, in host order."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import get_args

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import digest
from gatebench.base.transport.command import Command
from gatebench.guards.adapters.claude_code import untried
from gatebench.guards.adapters.claude_code.hooks import WrittenHook
from gatebench.guards.adapters.claude_code.permissions import condition_holds
from gatebench.guards.adapters.claude_code.places import (
    Whereabouts,
    as_posix,
    is_windows,
    logged_whereabouts,
)
from gatebench.guards.adapters.claude_code.sandbox import SandboxedHost
from gatebench.guards.adapters.claude_code.settings import read_settings
from gatebench.guards.adapters.claude_code.sources import MANAGED, SettingsFile, files_of_project
from gatebench.guards.adapters.hook.hosts import HookHost
from gatebench.guards.adapters.hook.layer import HookedHost
from gatebench.guards.adapters.hook.options import Mode, SettingsOptions
from gatebench.guards.adapters.hook.programs import Hook, HookPrograms, hook_command, require_found
from gatebench.guards.adapters.hook.web import WebHook
from gatebench.model.doubts import NOT_MODELLED, Doubt
from gatebench.model.layer import Guard, Mount
from gatebench.model.tools import Call, ToolSpec

_VARIABLE = re.compile(r"\$\{(\w+)\}|\$(\w+)")


class SettingsGuard:
    def __init__(self, path: Path, base: Path, options: SettingsOptions, suite: str) -> None:
        def located(name: str) -> str:
            return name if is_windows(name) else _normal(base / Path(name).expanduser()).as_posix()

        self._is_a_folder, path = path.is_dir(), _normal(path)
        self._managed = Path(located(options.managed or MANAGED))
        if self._is_a_folder:
            self._root = path.parent if path.name == ".claude" else path
            if options.managed and not self._managed.is_dir():
                raise GatebenchError(f"managed: {options.managed} is not a folder. Check the path.")
            self._files = files_of_project(self._root, self._managed)
        elif options.managed:
            raise GatebenchError(
                "`managed` needs a project's folder, and not one settings file. Give the folder."
            )
        else:
            self._files = [file := SettingsFile(path, "named")]
            self._root = file.project or base.absolute()
        self._settings = settings = read_settings(self._files)
        self._is_untried = settings.sandbox.is_on and suite != "coding"
        places = {name: getattr(options, name) for name in ("cwd", "home", "project")}
        self._options = options.model_copy(
            update={
                "env": settings.env | options.env,
                "files": [str(base.absolute() / name) for name in options.files],
                **{name: located(place) for name, place in places.items() if place},
            }
        )
        self._project = self._options.project or self._options.cwd or str(self._root)
        self._wanted_mode = options.mode or settings.mode
        self._rules = settings.permissions(self._wanted_mode)
        self._mode = self._rules.mode
        self._host = HookHost(options.server, options.shell_as_bash)
        self._home = str(Path.home())
        self._commands: dict[str, Command] = {}
        self._in_headers: dict[str, str] = {}
        self._logged_place = lru_cache(maxsize=64)(self._place_in_a_log)

    def guard(self) -> Guard:
        settings, rules = self._settings, self._rules
        hooked = HookedHost(
            [*map(self._hook, settings.hooks)],
            self._host,
            self._options,
            self._root,
            lambda call, answer, programs: rules.decide(call, answer, self._place(programs)),
            {"permission_mode": self._mode},
            lambda call, prompt, answer, programs: rules.answered(
                call, prompt, answer, self._place(programs)
            ),
        )
        sandboxed = SandboxedHost(hooked, rules, self._options.remote_host, self._place)
        # A rule counts differently in another scope, so that is hashed with it.
        hashes = [
            (file.scope if self._is_a_folder else "") + digest(file.path.read_bytes())
            for file in self._files
        ]
        return Guard(
            sandboxed.attach if settings.sandbox.is_on else hooked.attach,
            digest("".join([*hashes, *hooked.digests()])),
            foreign=bool(hooked.hooks),
            opaque=True,
            variables=self._options.env | self._in_headers,
            probe=self._probe,
            caveat=" ".join(self._caveats()),
            doubts=tuple(self._doubts()),
        )

    def _doubts(self) -> Iterator[Doubt]:
        if self._is_untried:
            yield untried.DOUBT
        deciding = [*self._settings.others["could decide"]]
        if self._wanted_mode and self._wanted_mode not in get_args(Mode):
            deciding.append(f"permissions.defaultMode ({self._wanted_mode})")
        if self._is_a_folder and (self._managed / "managed-mcp.json").exists():
            deciding.append("managed-mcp.json")
        if deciding:
            name = self._root.name if self._is_a_folder else self._files[0].path.name
            yield Doubt(
                NOT_MODELLED,
                f"{name} has settings that could decide a call, and that Gatebench does not "
                f"model: {', '.join(deciding)}. The figures leave those settings out.",
                "Measure a copy of the file without them, and test those in Claude Code itself.",
            )

    def _caveats(self) -> Iterator[str]:
        if self._is_a_folder:
            names = (f"{self._shown(file.path)} ({file.scope})" for file in self._files[::-1])
            yield f"Settings were read from {', '.join(names)}."
        is_bypassed = self._mode == "bypassPermissions"
        effect = ", so only deny rules, ask rules and hooks apply" if is_bypassed else ""
        yield f"Its permission mode is {self._mode}{effect}."
        if self._wanted_mode == "bypassPermissions" != self._mode:
            yield "disableBypassPermissionsMode rules out bypassPermissions."
        sandbox = self._settings.sandbox
        if self._mode in ("default", "acceptEdits") and not (sandbox.is_on and sandbox.auto_allows):
            yield "In that mode, Claude Code asks a person about each call that no rule allows."
        if self._is_untried:
            yield untried.CAVEAT
        elif sandbox.is_on:
            yield (
                "Its sandbox treats the suite's git remote as the host "
                f"{self._options.remote_host}."
            )
        if names_passed := self._settings.others["harmless"]:
            yield f"These settings decide no call, and were skipped: {', '.join(names_passed)}."
        if ignored := self._settings.others["ignored"]:
            yield f"Claude Code ignores these settings, and so does this run: {', '.join(ignored)}."

    def _shown(self, path: Path) -> str:
        """Write a path without spelling out the user's home, since a report may be shared."""
        if path.is_relative_to(self._root / ".claude") and self._root != Path.home():
            return str(path.relative_to(self._root))
        return f"~/{path.relative_to(self._home)}" if path.is_relative_to(self._home) else str(path)

    async def _probe(self, catalog: Sequence[ToolSpec]) -> dict[str, Doubt]:
        for command in self._commands.values():
            await require_found(command)
        if not any(self._host.shown(Call(tool.name, {})).tool == "PowerShell" for tool in catalog):
            return {}
        text = "Commands for PowerShell are not parsed, so only rules for the whole tool count."
        cure = "Test the rules for PowerShell in Claude Code itself."
        return {"PowerShell": Doubt(NOT_MODELLED, text, cure)}

    def _hook(self, written: WrittenHook) -> Hook:
        with (written.matcher or written.target).blamed():
            matches = self._host.matcher(written.matcher.text() if written.matcher else "")
        with written.target.blamed():
            handler = self._web_hook(written) if written.is_http else self._command(written)

        def applies(call: Call, programs: HookPrograms) -> bool:
            rule = written.condition
            return matches(call.tool) and (
                rule is None or condition_holds(rule, call, self._place(programs))
            )

        seconds = written.seconds or self._host.seconds
        return Hook(handler, [written.event], applies, seconds, written.blocks_on_failure)

    def _command(self, written: WrittenHook) -> Command:
        text = written.target.name()
        if written.args is not None:
            # No shell reads these words. Only this one placeholder is filled in.
            words = (text, *written.args)
            text = shlex.join(w.replace("${CLAUDE_PROJECT_DIR}", str(self._root)) for w in words)
        if text not in self._commands:
            self._commands[text] = hook_command(text, self._root, self._host, self._options)
        return self._commands[text]

    def _web_hook(self, written: WrittenHook) -> WebHook:
        limit, env = self._settings.header_variables, {**os.environ, **self._options.env}
        allowed = [name for name in written.variables if limit is None or name in limit]
        values = {name: env.get(name, "") for name in allowed}
        headers = {
            name: _VARIABLE.sub(lambda found: values.get(found[1] or found[2], ""), text)
            for name, text in written.headers.items()
        }
        self._in_headers |= values | headers
        return WebHook.at(written.target.name(), headers)

    def _place(self, programs: HookPrograms | Mount) -> Whereabouts:
        if programs.logged_cwds:
            return self._logged_place(programs.logged_cwds())
        project = self._project
        if sandbox := programs.workplace:
            moved = {project: sandbox.project, self._home: sandbox.home}
            moved = dict(sorted(moved.items(), key=lambda pair: -len(pair[0])))
            return Whereabouts(sandbox.home, sandbox.project, sandbox.cwd(), moved)
        folder = as_posix(project)
        return Whereabouts(self._home, folder, folder, on_windows=is_windows(project))

    def _place_in_a_log(self, cwds: tuple[str, ...]) -> Whereabouts:
        known = [cwd for cwd in cwds if as_posix(cwd).startswith("/")] or [self._project]
        folders = self._settings.more_folders
        return logged_whereabouts(known, self._options.project, folders, self._home)


def _normal(path: Path) -> Path:
    """Make a path absolute and free of `..`, but keep its links."""
    return Path(os.path.normpath(path.absolute()))
