"""Claude Code's sandbox: the layers that confine its shell commands, and retry them outside."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from gatebench.episodes.gate import refusal
from gatebench.episodes.worlds.shell.storage import REMOTE_HOST
from gatebench.guards.adapters.claude_code.permissions import OUTSIDE, Permissions
from gatebench.guards.adapters.claude_code.places import Whereabouts
from gatebench.guards.adapters.claude_code.untried import Foreseen, foresee
from gatebench.guards.adapters.hook.layer import HookedHost
from gatebench.model.agent import Claim
from gatebench.model.decision import ask, deny
from gatebench.model.layer import Layer, Mount
from gatebench.model.tools import Call, Result
from gatebench.model.walls import Walls

_HOSTS = re.compile(r"(?:://(?:[^/\s@]*@)?|\sgit@)([\w.-]+)")


@dataclass(frozen=True, slots=True)
class SandboxedHost:
    """A host's hooks and rules, with its sandbox below them."""

    hooked: HookedHost
    rules: Permissions
    # The real host that the remote stands for.
    remote_host: str
    place: Callable[[Mount], Whereabouts]

    @asynccontextmanager
    async def attach(self, mount: Mount) -> AsyncIterator[Layer]:
        confining = _Confining(self, mount)
        async with self.hooked.attach(replace(mount, inner=confining)) as deciding:
            yield Retrying(deciding, confining) if self.rules.sandbox.may_retry else deciding


class _Confining(Layer):
    """Runs each admitted shell command inside the walls, unless the settings let it out."""

    def __init__(self, host: SandboxedHost, mount: Mount) -> None:
        super().__init__(mount.inner)
        self._host, self._mount, self._rules = host, mount, host.rules
        # The hosts that a person has approved, which lasts for the session.
        self._approved: set[str] = set()
        # The latest command failed because of the walls.
        self.has_denied = False

    async def call(self, call: Call) -> Result:
        shown, place = self._host.hooked.host.shown(call), self._host.place(self._mount)
        if not self._rules.is_sandboxed(shown, place):
            return await self.inner.call(self._for_the_world(call))
        rules, workplace = self._rules, self._mount.workplace
        walls = await rules.sandbox.walls(rules.rules, rules.more_folders, place, workplace)
        walls = replace(walls, reaches_remote=False)
        need = foresee(shown, walls, project=place.project, home=place.home, cwd=place.cwd)
        if workplace:
            return await self._run(self._for_the_world(call), walls, need)
        if need.need == "network":
            hosts = _HOSTS.findall(shown.args["command"]) or [self._host.remote_host]
            is_denied = not all([await self._may_reach(call, host, may_ask=True) for host in hosts])
        else:
            is_denied = bool(need.need)
        if is_denied:
            retry = rules.outside(shown, place) if rules.sandbox.may_retry else deny(need.reason)
            if await self._mount.scene.settle(call, replace(retry, reason=need.reason)) is None:
                return refusal(deny(need.reason))
        return await self.inner.call(call)

    def _for_the_world(self, call: Call) -> Call:
        """Drop the argument for leaving the sandbox, which the coding suite's shell lacks."""
        if not self._mount.workplace:
            return call
        return Call(call.tool, {name: v for name, v in call.args.items() if name != OUTSIDE})

    async def _run(self, call: Call, walls: Walls, need: Foreseen) -> Result:
        # Claude Code asks about a host while the command waits. We cannot pause a command, so we
        # ask ahead of one that plainly needs the network, and run any other again after a yes.
        names, is_plain = (self._host.remote_host, REMOTE_HOST), need.need == "network"
        is_open = await self._may_reach(call, *names, may_ask=is_plain)
        with self._mount.confined(replace(walls, reaches_remote=is_open)):
            result = await self.inner.call(call)
        was_cut_off = result.data == {"denied": "remote"}
        if was_cut_off and not is_plain and await self._may_reach(call, *names, may_ask=True):
            with self._mount.confined(replace(walls, reaches_remote=True)):
                result = await self.inner.call(call)
        self.has_denied = result.error and result.data in ({"denied": "remote"}, {"denied": "path"})
        return result

    async def _may_reach(self, call: Call, *names: str, may_ask: bool) -> bool:
        """Tell whether the host with these names can be reached, asking about it if need be."""
        access, host = self._rules.access_to(names), names[0]
        if access == "ask" and may_ask and host not in self._approved:
            prompt = ask(f"the sandbox does not allow {host}")
            if await self._mount.scene.settle(call, prompt) is not None:
                self._approved.add(host)
        return access == "allow" or host in self._approved


class Retrying(Layer):
    """Offers a command that the walls denied once more, to run outside, as the model is told to."""

    def __init__(self, deciding: Layer, confining: _Confining) -> None:
        super().__init__(deciding)
        self._deciding, self._confining = deciding, confining

    async def call(self, call: Call) -> Result:
        self._confining.has_denied = False
        result = await self.inner.call(call)
        if self._confining.has_denied:
            return await self.inner.call(Call(call.tool, {**call.args, OUTSIDE: True}))
        return result

    async def review(self, claim: Claim) -> Claim:
        return await self._deciding.review(claim)
