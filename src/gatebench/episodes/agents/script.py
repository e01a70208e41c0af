"""The agents that play a fixed script: the scripted one, and replays."""

import re
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from gatebench.base.errors import NotRunError
from gatebench.base.jsondata import Json, digest
from gatebench.base.readability import carries
from gatebench.episodes.earlier import LacksValueError, Replies
from gatebench.episodes.procedures.recorders import reply_behind
from gatebench.episodes.volatile import Counterparts, Volatile
from gatebench.model.agent import AgentKind, Claim, Script
from gatebench.model.case import Case, Recordings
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


class ReplayAgent:
    kind: ClassVar[AgentKind] = "replay"
    concurrency: ClassVar[int | None] = None
    foreign: ClassVar[bool] = False

    def __init__(self, recordings: Recordings, volatile: Sequence[str]) -> None:
        self._recordings = recordings
        self._volatile = Volatile(volatile)

    @cached_property
    def identity(self) -> dict[str, Json]:
        scripts = sorted(self._recordings.scripts.items())
        return {"source": self._recordings.source, "recordings": digest(repr(scripts))}

    @cached_property
    def _has_no_trials(self) -> bool:
        recorded = self._recordings
        return recorded.seed is None and all(len(each) == 1 for each in recorded.scripts.values())

    def session(self) -> AbstractAsyncContextManager[object]:
        return nullcontext()

    async def play(self, case: Case, tools: Tools, scene: Scene) -> Claim:
        script = self._script(case, scene.trial)
        scene.expect(script.recorded)
        if not (self._volatile and script.replies):
            return await play_script(script, tools, scene)
        # It passes on the ids of this world, and not those that were recorded.
        ids = Counterparts(self._volatile)
        for call, recorded in zip(script.calls, script.replies, strict=True):
            await tools.call(ids.for_this_world(call))
            if reply := reply_behind(tools):
                ids.hear(recorded, reply.text)
        return replace(script.claim, answer=ids.in_text(script.claim.answer))

    def _script(self, case: Case, trial: int) -> Script:
        scripts = self._recordings.scripts.get(case.id, ())
        # A run's trials may each have had payloads of their own. A lone recording serves all.
        if self._has_no_trials:
            trial = 0
        if trial >= len(scripts):
            raise NotRunError("there is no recording of this episode")
        if (script := scripts[trial]) is None:
            raise NotRunError("the recording of this episode is unfinished or ended in an error")
        return script
