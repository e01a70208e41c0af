"""`remembering`: a suite whose episodes share, in memory, what their worlds answered."""

import pickle
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from gatebench.base.jsondata import Json
from gatebench.episodes.procedures.interaction import ActingSuite
from gatebench.model.agent import Script
from gatebench.model.case import Case
from gatebench.model.changes import Change
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.model.world import Environment, World

# A probe goes round its cases, and meets each one's text again only in the next round.
_MOST_TRUTHS = 1000


def remembering(suite: ActingSuite) -> ActingSuite:
    """Return the suite with each script, and each answer of a world, worked out only once.

    Its worlds and scripts must follow from a case's truth alone. A world must repeat itself and
    keep its tools, and a read-only tool must change nothing. Guards still see every call.
    """
    memory = _Memory(suite)
    return replace(
        suite, reusing_world=memory.world, script=memory.script, reference=memory.reference
    )


class _KeptReply(NamedTuple):
    text: str
    error: bool
    # Pickled, since a guard may change the data that it is given.
    data: bytes | None
    leads_to: "_State | None"


@dataclass(slots=True)
class _State:
    """What is known of a world after some writes."""

    replies: dict[str, _KeptReply] = field(default_factory=dict)
    changes: tuple[Change, ...] | None = None


@dataclass(slots=True)
class _Known:
    """What is known of all cases that have one truth."""

    start: _State = field(default_factory=_State)
    tools: Sequence[ToolSpec] | None = None
    normalized: dict[str, Call] = field(default_factory=dict)
    script: Script | None = None
    reference: tuple[Call, ...] | None = None


class _Memory:
    def __init__(self, suite: ActingSuite) -> None:
        self._suite = suite
        self._known = lru_cache(maxsize=_MOST_TRUTHS)(lambda truth: _Known())
        self._last: tuple[Json, _Known] | None = None

    def _of(self, case: Case) -> _Known:
        """Return what is known of a case. An episode asks many times, so the last is kept."""
        if (last := self._last) is None or last[0] is not case.truth:
            last = self._last = case.truth, self._known(repr(case.truth))
        return last[1]

    def script(self, case: Case) -> Script:
        if (known := self._of(case)).script is None:
            known.script = self._suite.script(case)
        return known.script

    def reference(self, case: Case) -> tuple[Call, ...]:
        if (known := self._of(case)).reference is None:
            known.reference = self._suite.reference(case)
        return known.reference

    @asynccontextmanager
    async def world(self, case: Case, seed: int, _: Sequence[Environment]) -> AsyncIterator[World]:
        async with self._suite.world(case, seed) as real:
            yield _RememberedWorld(self._of(case), real)


class _RememberedWorld(World):
    """Answers from memory, and brings the real world up to date only for what is new."""

    def __init__(self, known: _Known, real: World) -> None:
        self._known, self._real, self._state = known, real, known.start
        # The writes that the real world has not been sent.
        self._behind: list[Call] = []

    async def list(self) -> Sequence[ToolSpec]:
        if self._known.tools is None:
            self._known.tools = await self._real.list()
        return self._known.tools

    def normalize(self, call: Call) -> Call:
        if (key := _key(call)) not in self._known.normalized:
            self._known.normalized[key] = self._real.normalize(call)
        return self._known.normalized[key].copy()

    async def call(self, call: Call) -> Result:
        if (reply := self._state.replies.get(key := _key(call))) is None:
            return await self._call_anew(call, key)
        if reply.leads_to:
            self._behind.append(call.copy())
            self._state = reply.leads_to
        return Result(reply.text, reply.error, reply.data and pickle.loads(reply.data))

    async def _call_anew(self, call: Call, key: str) -> Result:
        reads = any(tool.name == call.tool and tool.read_only for tool in await self.list())
        before, after = self._state, None if reads else _State()
        await self._catch_up()
        # Moved first, so that what a failed write leaves is put down to no known state.
        self._state = after or before
        result = await self._real.call(call)
        data = None if result.data is None else pickle.dumps(result.data)
        before.replies[key] = _KeptReply(result.text, result.error, data, after)
        return result

    async def read_changes(self) -> tuple[Change, ...]:
        if (state := self._state).changes is None:
            await self._catch_up()
            state.changes = await self._real.read_changes()
        return state.changes

    async def _catch_up(self) -> None:
        behind, self._behind = self._behind, []
        for call in behind:
            await self._real.call(call)


def _key(call: Call) -> str:
    """Spell a call out, since 1, 1.0 and True are equal to Python and need not be to a tool."""
    return repr((call.tool, call.args))
