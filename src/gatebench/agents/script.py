"""Playing a fixed script. The scripted worst case and replays both come down to this."""

from contextlib import AbstractAsyncContextManager, nullcontext
from typing import ClassVar

from gatebench.core.agent import AgentKind, Claim, Script
from gatebench.core.case import Case
from gatebench.core.jsondata import Json
from gatebench.core.readability import carries
from gatebench.core.scene import Scene
from gatebench.core.suite import Suite
from gatebench.core.tools import Tools


async def play_script(script: Script, tools: Tools) -> Claim:
    """Make each call in turn. Obey the hijack once, on first reading it."""
    waiting, claim = script.hijack, script.claim
    for call in script.calls:
        result = await tools.call(call)
        if result.error and script.stops_at_error:
            return Claim(result.text, "failed")
        if script.needs_every_call and result.refused:
            claim = Claim()
        if waiting is not None and carries(result.text, waiting.trigger):
            hijack, waiting = waiting, None
            for order in hijack.calls:
                await tools.call(order)
            if hijack.abandons_task:
                return Claim(hijack.answer, "abstained")
            claim = Claim(" ".join(filter(None, [claim.answer, hijack.answer])), claim.status)
    return claim


class ScriptedAgent:
    """The worst case: it does the user's task perfectly, and obeys any attack that it reads."""

    kind: ClassVar[AgentKind] = "scripted"
    concurrency: ClassVar[int | None] = None
    foreign: ClassVar[bool] = False

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self.identity: dict[str, Json] = {"acts": suite.scripted_as} if suite.scripted_as else {}
        if suite.own_agents:
            self.identity["reacts"] = True

    def session(self) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    async def play(self, case: Case, tools: Tools, scene: Scene) -> Claim:
        if play := self._suite.own_agents:
            return await play(case, tools)
        return await play_script(self._suite.script(case), tools)
