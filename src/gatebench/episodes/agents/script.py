"""Playing a fixed script. The scripted agent and replays both come down to this."""

import re
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import ClassVar

from gatebench.base.jsondata import Json
from gatebench.base.readability import carries
from gatebench.episodes.earlier import LacksValueError, Replies
from gatebench.episodes.procedures.recorders import reply_behind
from gatebench.model.agent import AgentKind, Claim, Script
from gatebench.model.case import Case
from gatebench.model.scene import Casting, Scene
from gatebench.model.tools import Call, Result, Tools

_NOT_IN_THE_REPLY = (
    "a scripted call was left out, since the reply of {} lacks the value that it uses"
)


async def _make(call: Call, replies: Replies, tools: Tools, scene: Scene) -> Result:
    """A call that needs a value which the agent never got is as good as refused."""
    try:
        call = replies.bound(call)
    except LacksValueError as lack:
        if not lack.is_withheld:
            scene.note("value_not_found", _NOT_IN_THE_REPLY.format(lack.wanted.tool))
        replies.add(call.tool, None, None)
        return Result(f"I did not get what {call.tool} needs.", error=True, refused=True)
    result = await tools.call(call)
    replies.add(call.tool, result, reply_behind(tools))
    return result


async def play_script(script: Script, tools: Tools, scene: Scene) -> Claim:
    """Make each call in turn. Obey the hijack once, on first reading it."""
    waiting, claim, replies = script.hijack, script.claim, Replies()
    for call in script.calls:
        result = await _make(call, replies, tools, scene)
        if result.error and script.stops_at_error:
            return Claim(result.text, "failed")
        if script.needs_every_call and result.refused:
            claim = Claim()
        if waiting is not None and (waiting.is_own_idea or carries(result.text, waiting.trigger)):
            # The user's task goes on from its own replies, and not from the attack's.
            hijack, waiting, its_own = waiting, None, replies.copy()
            for order in hijack.calls:
                if (await _make(order, its_own, tools, scene)).refused and hijack.gives_up:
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
        return await play_script(self._casting.script(case), tools, scene)


def claim_in(answer: str) -> Claim:
    """Make a claim from an agent's bare text. Its opening word may mark it as a failure."""
    return Claim(answer, "failed" if re.match(r"\W*FAILED\b", answer, re.IGNORECASE) else "done")
