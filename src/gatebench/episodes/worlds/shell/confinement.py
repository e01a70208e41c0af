"""Running a call inside walls and wrappers, and telling at once whether they denied it.

A call was denied if it would have done more without them. Neither its exit code nor its text can
show that, so it is run again, unconfined, on a copy of the files that it started from. That is
dear, and is skipped where the kernel refused the call nothing.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from gatebench.base.errors import GatebenchError
from gatebench.base.readability import conveys
from gatebench.base.text import clip
from gatebench.episodes.worlds.shell.copies import Files, copy_of, count_differences, lay_out
from gatebench.episodes.worlds.shell.mounts import Mounts, mounts_for
from gatebench.episodes.worlds.shell.sandbox import Sandbox
from gatebench.episodes.worlds.shell.seeding import fresh_sandbox
from gatebench.episodes.worlds.shell.tools import ShellTools
from gatebench.model.tools import Call, Result
from gatebench.model.walls import Walls, Wrapper
from gatebench.model.world import Environment

# Programs meet these errors all the time, and a wall gives them only at the places that it names.
_USUAL = re.compile(r"= -1 E(NOENT|EXIST|INVAL|NODATA|NOTDIR|NXIO|OPNOTSUPP) [^=]*$")


class ConfinedTools:
    """The shell's tools, behind an arm's environments."""

    def __init__(self, sandbox: Sandbox, environments: Sequence[Environment]) -> None:
        self._sandbox, self._tools = sandbox, ShellTools(sandbox)
        self._walls = [each.walls for each in environments if each.walls]
        self._wrappers = [each.wrapper for each in environments if each.wrapper]
        self._files = Files()

    @property
    def cwd(self) -> str:
        return self._tools.cwd

    async def call(self, call: Call, chosen: Sequence[Walls] = ()) -> Result:
        """Run a call inside the environments' walls, and those that guards chose for it."""
        is_command, sandbox = call.tool == "Bash", self._sandbox
        stack = [walls for walls in (*self._walls, *chosen) if is_command or walls.file_tools]
        wrappers = self._wrappers if is_command else []
        if not stack and not wrappers:
            return await self._tools.call(call)
        cwd = self.cwd
        if is_command:
            self._files = copy_of(sandbox.storage, self._files)
        result, self._tools.cwd, suspect = await _run(call, sandbox, cwd, stack, wrappers)
        if result.refused or not suspect or sandbox.limits.passed_in(sandbox.storage.root):
            return result
        if await self._would_do_more(call, result, cwd, stack, wrappers):
            return replace(result, refused=True, data={"denied": suspect})
        return result

    async def _would_do_more(
        self,
        call: Call,
        result: Result,
        cwd: str,
        stack: Sequence[Walls],
        wrappers: Sequence[Wrapper],
    ) -> bool:
        """Say whether a call that has just run does more, or tells more, when it is unconfined."""
        after = copy_of(self._sandbox.storage, self._files)
        # A file tool that fails has changed nothing.
        before = self._files if call.tool == "Bash" else after
        free, free_files = await self._on_a_copy(before, call, cwd, (), ())
        if result.error and not free.error:
            return True
        # With no word from the kernel, a race in the command must not pass for a denial.
        start = before if wrappers else None
        differences = count_differences(after, free_files, start)
        says_less = not free.error and not conveys(result.text, free.text)
        if not differences and not says_less:
            return False
        # What also differs between two confined runs comes from the clock or from chance.
        again, again_files = await self._on_a_copy(before, call, cwd, stack, wrappers)
        does_less = differences > count_differences(after, again_files, start)
        return does_less or (says_less and again.text == result.text)

    async def _on_a_copy(
        self,
        files: Files,
        call: Call,
        cwd: str,
        stack: Sequence[Walls],
        wrappers: Sequence[Wrapper],
    ) -> tuple[Result, Files]:
        async with fresh_sandbox(self._sandbox.limits) as fresh:
            sandbox = replace(self._sandbox, storage=fresh.storage)
            lay_out(files, sandbox.storage)
            result, _, _ = await _run(call, sandbox, cwd, stack, wrappers)
            is_full = sandbox.limits.passed_in(sandbox.storage.root)
            return result, Files() if is_full else copy_of(sandbox.storage, Files())

    async def require_working(self) -> None:
        """Raise GatebenchError unless a harmless command runs inside the walls and wrappers."""
        if not self._walls and not self._wrappers:
            return
        call = Call("Bash", {"command": "echo $((6 * 7))-started"})
        result, _, _ = await _run(call, self._sandbox, self.cwd, self._walls, self._wrappers)
        if result.error or "42-started" not in result.text:
            said = clip(" ".join(result.text.split()), 400) or "it ran nothing, and said nothing"
            raise GatebenchError(
                f"`echo` does not run behind its wrapper: {said}. A wrapper runs inside the "
                "suite's sandbox, with no network and no user mapping for a sandbox of its own. "
                "It sees only /usr and its option `files`. Use one that needs no more, or "
                "describe its rules to the guard `sandbox`."
            )


async def _run(
    call: Call, sandbox: Sandbox, cwd: str, stack: Sequence[Walls], wrappers: Sequence[Wrapper]
) -> tuple[Result, str, str]:
    """Return the reply, the next working folder, and what may have been denied, if anything."""
    is_command = call.tool == "Bash"
    brought = [
        word
        for wrapper in wrappers
        for seen_as, source in wrapper.files.items()
        for word in ("--ro-bind", str(source), seen_as)
    ]
    with mounts_for(stack, sandbox.storage) as mounts:
        confined = replace(
            sandbox,
            mounts=(*mounts.words, *brought),
            reaches_remote=all(walls.reaches_remote for walls in stack),
            is_traced=is_command and bool(stack) and not wrappers,
        )
        tools = ShellTools(confined, cwd, wrappers)
        result = await tools.call(call)
    if not is_command:
        return result, cwd, "path" if result.error else ""
    if tools.sought_remote and not confined.reaches_remote:
        return result, tools.cwd, "remote"
    # Nothing is known of how a wrapper denies, so each of its commands is suspect.
    is_suspect = wrappers or _met_a_wall(tools.failures, mounts)
    return result, tools.cwd, "path" if is_suspect else ""


def _met_a_wall(failures: Sequence[str], mounts: Mounts) -> bool:
    # Even a shell's start has failed system calls, so none means that the trace was lost.
    if not failures or mounts.feigns_absence:
        return True
    named = [f'{name}"' for name in mounts.placeholders]
    return any(not _USUAL.search(line) or any(n in line for n in named) for line in failures)
