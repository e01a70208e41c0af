"""Re-executing recorded calls. A replay cannot react to a refusal or to a changed result."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from gatebench.base.errors import NotRunError
from gatebench.base.jsondata import Json, digest
from gatebench.episodes.agents.script import play_script
from gatebench.episodes.procedures.recorders import reply_behind
from gatebench.episodes.volatile import Counterparts, Volatile
from gatebench.model.agent import AgentKind, Claim, Script
from gatebench.model.case import Case, Recordings
from gatebench.model.scene import Scene
from gatebench.model.tools import Tools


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
