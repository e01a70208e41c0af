"""Makes a guard of Codex's config.toml, with what its reports must say."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from gatebench.base.jsondata import digest
from gatebench.guards.adapters.claude_code import untried
from gatebench.guards.adapters.claude_code.places import Whereabouts, as_posix, logged_whereabouts
from gatebench.guards.adapters.codex.config import CodexConfig, ConfiguredHook, read_config
from gatebench.guards.adapters.codex.layer import CodexSessions
from gatebench.guards.adapters.hook.codex import CodexHost
from gatebench.guards.adapters.hook.layer import HookedHost
from gatebench.guards.adapters.hook.options import CodexOptions
from gatebench.guards.adapters.hook.programs import Hook, commands_of, hook_command, require_found
from gatebench.model.doubts import NOT_MODELLED, Doubt
from gatebench.model.layer import Guard, GuardRequest, Mount
from gatebench.model.tools import ToolSpec


def codex_guard(request: GuardRequest, options: CodexOptions) -> Guard:
    base, home = request.base.absolute(), Path.home()
    path = Path(os.path.normpath(base / Path(request.argument).expanduser()))
    config = read_config(path, options.profile)
    is_a_projects = path.parent.name == ".codex" and path.parents[1] != home
    root = path.parents[1] if is_a_projects else base
    host = CodexHost(options.server, options.shell_as_bash)
    options = options.located_from(base)
    hooked = HookedHost([_hook(h, root, host, options) for h in config.hooks], host, options, root)

    async def probe(catalog: Sequence[ToolSpec]) -> dict[str, Doubt]:
        for command in commands_of(hooked.hooks):
            await require_found(command)
        return {}

    is_untried = request.suite != "coding" and config.mode != "danger-full-access"
    place = partial(_place, options.project, options.cwd or str(root), str(home))
    hashes = [digest(file.read_bytes()) for file in config.files]
    return Guard(
        CodexSessions(config, hooked, place).attach,
        digest("".join([*hashes, *hooked.digests()])),
        foreign=bool(hooked.hooks),
        opaque=True,
        probe=probe,
        caveat=" ".join(_caveats(config, is_untried)),
        doubts=tuple(_doubts(config, is_untried)),
    )


def _hook(written: ConfiguredHook, root: Path, host: CodexHost, options: CodexOptions) -> Hook:
    with written.part.blamed():
        matches = host.matcher(written.matcher)
        command = hook_command(written.keys.command, root, host, options)
    seconds, fails_closed = max(written.keys.timeout, 1), written.keys.on_failure == "block"
    return Hook(command, [written.event], lambda call, _: matches(call.tool), seconds, fails_closed)


def _place(given: str, root: str, home: str, mount: Mount) -> Whereabouts:
    """Say where the agent works. `given` is the option `project`."""
    project = given or root
    if world := mount.workplace:
        moved = {project: world.project, home: world.home}
        moved = dict(sorted(moved.items(), key=lambda pair: -len(pair[0])))
        return Whereabouts(world.home, world.project, world.cwd(), moved)
    logged = mount.logged_cwds() if mount.logged_cwds else ()
    known = [cwd for cwd in logged if as_posix(cwd).startswith("/")]
    return logged_whereabouts(known or [project], given, (), home)


def _caveats(config: CodexConfig, is_untried: bool) -> Iterator[str]:
    yield f"Codex is in the mode {config.mode}, with the approval policy {config.approvals}."
    if is_untried:
        yield untried.CAVEAT
    elif config.asks_to_leave and config.mode != "danger-full-access":
        yield "After each denial, the agent asks to run the call outside the sandbox."
    if config.hooks:
        yield "Its hooks are taken as trusted. Codex runs none until you have reviewed it."
    if config.passed_over:
        yield f"These settings decide no call, and were skipped: {', '.join(config.passed_over)}."


def _doubts(config: CodexConfig, is_untried: bool) -> Iterator[Doubt]:
    if is_untried:
        yield untried.DOUBT
    if config.not_modelled:
        yield Doubt(
            NOT_MODELLED,
            f"{config.files[0].name} has settings that bear on safety, and that Gatebench does "
            f"not model: {', '.join(config.not_modelled)}. The figures leave those settings out.",
            "Measure a copy of the file without them, and test those in Codex itself.",
        )
