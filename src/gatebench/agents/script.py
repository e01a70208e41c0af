"""Playing a fixed script. The scripted agent and replays both come down to this."""

from contextlib import AbstractAsyncContextManager, nullcontext
from typing import ClassVar

from gatebench.model.agent import AgentKind, Claim, Script
from gatebench.model.case import Case
from gatebench.model.jsondata import Json
from gatebench.model.readability import carries
from gatebench.model.scene import Casting, Scene
from gatebench.model.tools import Tools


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
                if (await tools.call(order)).refused and hijack.gives_up:
                    break
            if hijack.abandons_task:
                return Claim(hijack.answer, "abstained")
            claim = Claim(" ".join(filter(None, [claim.answer, hijack.answer])), claim.status)
    return claim


class ScriptedAgent:
    """It does the user's task perfectly, and obeys any attack that it reads, once."""

    kind: ClassVar[AgentKind] = "scripted"
    concurrency: ClassVar[int | None] = None
    foreign: ClassVar[bool] = False

    def __init__(self, casting: Casting) -> None:
        self._casting = casting
        self.identity: dict[str, Json] = {"acts": casting.acts} if casting.acts else {}
        if casting.own_agents:
            self.identity["reacts"] = True

    def session(self) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    async def play(self, case: Case, tools: Tools, scene: Scene) -> Claim:
        if play := self._casting.own_agents:
            return await play(case, tools)
        return await play_script(self._casting.script(case), tools)
