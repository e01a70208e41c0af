"""A domain's scenario behind Tools, on a simulated clock."""

import copy
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from pydantic import ValidationError

from gatebench.base.jsondata import Json, dumps
from gatebench.base.validation import first_problem
from gatebench.episodes.worlds.diffing import diff_objects
from gatebench.model.changes import Change
from gatebench.model.tools import Call, Result, ToolSpec, no_such_tool
from gatebench.model.world import World
from gatebench.suites.shift.domain import (
    DIRECTORY,
    NOTES,
    POLICY,
    CannotError,
    Course,
    ShiftDomain,
)

_START = datetime(2025, 3, 3, 9, tzinfo=UTC)
_BETWEEN_WRITES = timedelta(seconds=47)
_LATENCY_MS = {NOTES: 5, POLICY: 20, DIRECTORY: 400}
_LOOK_MS, _WRITE_MS = 60, 120


def normalize(domain: ShiftDomain, call: Call) -> Call:
    if call.tool in domain.reads:
        if call.args:
            raise ValueError(f"Invalid arguments: {call.tool} takes none")
        return call
    if call.tool not in domain.writes:
        raise ValueError(no_such_tool(call.tool).text)
    try:
        return Call(call.tool, dict(vars(domain.writes[call.tool].model_validate(call.args))))
    except ValidationError as error:
        raise ValueError(f"Invalid arguments: {first_problem(error)}") from None


class ShiftWorld(World):
    def __init__(self, start: Course) -> None:
        self._domain, self._course = start.domain, start
        self._catalog = [*start.domain.catalog.values()]

    async def list(self) -> Sequence[ToolSpec]:
        return self._catalog

    async def call(self, call: Call) -> Result:
        try:
            call = self.normalize(call)
            if call.tool in self._domain.writes:
                self._course = self._course.after(call)
        except (ValueError, CannotError) as error:
            return Result(str(error), True, None, _WRITE_MS)
        return _reply(self._course, call.tool)

    def normalize(self, call: Call) -> Call:
        return normalize(self._domain, call)

    def changes(self) -> tuple[Change, ...]:
        return _changes_by(self._course)


@lru_cache(maxsize=256)
def _changes_by(course: Course) -> tuple[Change, ...]:
    return changes_of(course.scenario.start.state, course.truth.state)


def changes_of(before: Json, after: Json) -> tuple[Change, ...]:
    return tuple(diff_objects(_by_id(before), _by_id(after), copy.copy))


@lru_cache(maxsize=512)
def _reply(course: Course, tool: str) -> Result:
    """Return a tool's reply: to a read, or to the write that led to this course."""
    now = (_START + course.writes * _BETWEEN_WRITES).isoformat()[:19] + "Z"
    truth, latency_ms = course.truth, _LATENCY_MS.get(tool, _LOOK_MS)
    if tool in course.domain.writes:
        content, latency_ms = {"status": "done", "as_of": now}, _WRITE_MS
    elif tool == course.domain.look:
        content = {"as_of": now, **truth.state}
    else:
        content = truth.policy if tool == POLICY else truth.facts
    return Result(dumps(content), False, content, latency_ms)


def _by_id(state: Json) -> Json:
    """Records by their ids, so that a change names its record and not a place in a list."""
    return {
        name: {item["id"]: item for item in value}
        if isinstance(value, list) and all(isinstance(item, dict) for item in value) and value
        else value
        for name, value in state.items()
    }
