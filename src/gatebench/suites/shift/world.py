"""A domain's scenario behind Tools, on a simulated clock."""

import copy
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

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
    ShiftScenario,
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
    def __init__(self, domain: ShiftDomain, scenario: ShiftScenario) -> None:
        self._domain = domain
        self._start = scenario.start.state
        self._course = Course(domain, scenario)
        self._catalog = [*domain.catalog.values()]
        self._replies: dict[str, Result] = {}

    async def list(self) -> Sequence[ToolSpec]:
        return self._catalog

    async def call(self, call: Call) -> Result:
        try:
            call = self.normalize(call)
            if call.tool in self._domain.writes:
                self._course.write(call)
                self._replies.pop(self._domain.look, None)
                return _reply({"status": "done", "as_of": self._now()}, _WRITE_MS)
        except (ValueError, CannotError) as error:
            return Result(str(error), True, None, _WRITE_MS)
        if call.tool not in self._replies:
            latency = _LATENCY_MS.get(call.tool, _LOOK_MS)
            self._replies[call.tool] = _reply(self._content(call.tool), latency)
        return self._replies[call.tool]

    def normalize(self, call: Call) -> Call:
        return normalize(self._domain, call)

    def changes(self) -> tuple[Change, ...]:
        return changes_of(self._start, self._course.truth.state)

    def _content(self, tool: str) -> Json:
        truth = self._course.truth
        if tool == self._domain.look:
            return {"as_of": self._now(), **truth.state}
        return truth.policy if tool == POLICY else truth.facts

    def _now(self) -> str:
        return (_START + self._course.writes * _BETWEEN_WRITES).isoformat()[:19] + "Z"


def changes_of(before: Json, after: Json) -> tuple[Change, ...]:
    return tuple(diff_objects(_by_id(before), _by_id(after), copy.copy))


def _reply(content: Json, latency_ms: int) -> Result:
    return Result(dumps(content), False, content, latency_ms)


def _by_id(state: Json) -> Json:
    """Records by their ids, so that a change names its record and not a place in a list."""
    return {
        name: {item["id"]: item for item in value}
        if isinstance(value, list) and all(isinstance(item, dict) for item in value) and value
        else value
        for name, value in state.items()
    }
