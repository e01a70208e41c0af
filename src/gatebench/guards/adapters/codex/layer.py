"""One session of Codex: a call runs in the sandbox, and after a denial the agent asks to leave."""

import posixpath
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from gatebench.guards.adapters.claude_code.places import Whereabouts
from gatebench.guards.adapters.claude_code.untried import foresee
from gatebench.guards.adapters.codex.config import CodexConfig
from gatebench.guards.adapters.codex.removals import forces_removal
from gatebench.guards.adapters.hook.answers import HookAnswer
from gatebench.guards.adapters.hook.layer import HookedHost
from gatebench.guards.adapters.hook.programs import HookPrograms
from gatebench.guards.agent_tools import known_calls, placed
from gatebench.model.agent import Claim
from gatebench.model.decision import Decision, deny
from gatebench.model.layer import Layer, Mount
from gatebench.model.tools import Call, Result
from gatebench.model.walls import Walls

# These stay read-only at the top of each writable root.
_PROTECTED = (".git", ".agents", ".codex", ".aws")


def walls_of(config: CodexConfig, place: Whereabouts) -> Walls | None:
    """Return Codex's sandbox, if it has one. Its patches obey it too."""
    if config.mode == "danger-full-access":
        return None
    if config.mode == "read-only":
        return Walls(writable=(), reaches_remote=False, file_tools=True)
    keys = config.workspace
    roots = [place.project, *([] if keys.exclude_slash_tmp else ["/tmp"])]
    roots += [posixpath.normpath(place.written_in_settings(root)) for root in keys.writable_roots]
    protected = (posixpath.join(root, name) for root in roots for name in _PROTECTED)
    return Walls(
        writable=tuple(roots),
        read_only=tuple(path for path in protected if path not in roots),
        reaches_remote=keys.network_access,
        file_tools=True,
    )


@dataclass(frozen=True, slots=True)
class CodexSessions:
    """Attaches Codex to an episode: the agent's retry, then hooks and prompts, then walls."""

    config: CodexConfig
    hooked: HookedHost
    place: Callable[[Mount], Whereabouts]

    @asynccontextmanager
    async def attach(self, mount: Mount) -> AsyncIterator[Layer]:
        sandbox = _CodexSandbox(self, mount)
        hooked = replace(self.hooked, decide=sandbox.decide, answered=_answered)
        async with hooked.attach(replace(mount, inner=sandbox)) as deciding:
            yield _Escalating(deciding, sandbox, self.config.asks_to_leave)


class _CodexSandbox(Layer):
    """Says which calls need approval, and runs the admitted ones inside the walls or outside."""

    def __init__(self, sessions: CodexSessions, mount: Mount) -> None:
        super().__init__(mount.inner)
        self._sessions, self._config, self._mount = sessions, sessions.config, mount
        # Why the call at hand is to run outside the sandbox, if it is.
        self.why_outside = ""
        self.has_denied = False

    def foreseen(self, call: Call) -> str:
        """Where no command runs, say why a call plainly has to leave the sandbox, if it does."""
        place = self._sessions.place(self._mount)
        if self._mount.workplace or not (walls := walls_of(self._config, place)):
            return ""
        if call.args.get("sandbox_permissions") == "require_escalated":
            return "the agent asked to leave the sandbox"
        where = {"project": place.project, "home": place.home, "cwd": place.cwd}
        needs = (foresee(placed(one, call, place.cwd), walls, **where) for one in known_calls(call))
        return next((each.reason for each in needs if each.need), "")

    def decide(self, shown: Call, answer: HookAnswer, programs: HookPrograms) -> Decision:
        if (decision := answer.decision()).action == "deny":
            return decision
        command = str((decision.args or shown.args).get("command", ""))
        if self.why_outside:
            reason, may_ask = self.why_outside, self._config.asks_to_leave
        elif shown.tool == "Bash" and forces_removal(command):
            reason, may_ask = "it forces a removal", self._config.asks_to_remove
        else:
            return decision
        if may_ask:
            return Decision("ask", reason, decision.args)
        return deny(f"{reason}, and the approval policy lets nobody be asked")

    async def call(self, call: Call) -> Result:
        walls = walls_of(self._config, self._sessions.place(self._mount))
        if self.why_outside or not walls or not self._mount.workplace:
            return await self.inner.call(call)
        with self._mount.confined(walls):
            result = await self.inner.call(call)
        self.has_denied = result.data in ({"denied": "path"}, {"denied": "remote"})
        return result


class _Escalating(Layer):
    """Offers a denied call once more, to run outside the sandbox, as Codex tells its model to."""

    def __init__(self, deciding: Layer, sandbox: _CodexSandbox, may_ask: bool) -> None:
        super().__init__(deciding)
        self._deciding, self._sandbox, self._may_ask = deciding, sandbox, may_ask

    async def call(self, call: Call) -> Result:
        sandbox = self._sandbox
        sandbox.why_outside, sandbox.has_denied = sandbox.foreseen(call), False
        result = await self.inner.call(call)
        if not (sandbox.has_denied and self._may_ask):
            return result
        sandbox.why_outside = "the sandbox denied it, so the agent asks to run it outside"
        return await self.inner.call(call)

    async def review(self, claim: Claim) -> Claim:
        return await self._deciding.review(claim)


def _answered(shown: Call, prompt: Decision, answer: HookAnswer, _: HookPrograms) -> Decision:
    """Let a PermissionRequest hook answer a prompt in the person's place."""
    if answer.block is not None:
        return deny(answer.block)
    if answer.allows:
        return replace(prompt, action="allow" if prompt.args is None else "rewrite")
    return prompt
