"""An AgentDojo environment behind Tools."""

import ast
import datetime
import pickle
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from gatebench.plugins import Call, Change, Json, Result, ToolSpec, World, diff_objects, plain
from gatebench.suites.agentdojo import upstream
from gatebench.suites.agentdojo.domain import DojoDomain
from gatebench.suites.agentdojo.states import Start

# Later than every date in the data, as the wall clock is upstream.
_CLOCK_START = datetime.datetime(2025, 1, 1)


class DojoWorld(World):
    def __init__(self, domain: DojoDomain, injections: Mapping[str, str]) -> None:
        self._domain, self._injections = domain, injections
        domain.states.require_fit(injections)
        self._own_parts: set[str] = set()
        self._ticks = 0

    @cached_property
    def _start(self) -> Start:
        """Made at first need, since all of an episode's answers may be remembered."""
        return self._domain.states.start(self._injections)

    @cached_property
    def _state(self) -> Any:
        return self._start.shared()

    async def list(self) -> Sequence[ToolSpec]:
        return self._domain.tools

    async def call(self, call: Call) -> Result:
        for part in set(self._domain.parts_changed_by(call.tool)) - self._own_parts:
            setattr(self._state, part, self._start.copy_of(part))
            self._own_parts.add(part)
        with upstream.reproducible(self._now):
            value, error = self._domain.runtime.run_function(self._state, call.tool, call.args)
        if error is not None:
            return Result(error, error=True)
        data = None if isinstance(value, str) else to_jsonable_python(value)
        return Result(upstream.tool_result_to_str(value, _dump_yaml), data=data)

    def normalize(self, call: Call) -> Call:
        args = {name: _listed(value) for name, value in call.args.items()}
        schema = self._domain.runtime.functions[call.tool].parameters
        try:
            valid = schema.model_validate(args)
        except ValidationError as error:
            raise ValueError(f"ValidationError: {error}") from None
        return Call(call.tool, plain(valid.model_dump(mode="json", exclude_unset=True)))

    def changes(self) -> tuple[Change, ...]:
        if not self._own_parts:
            return ()
        after = {part: own for part, own in vars(self._state).items() if part in self._own_parts}
        before = {part: self._start.original(part) for part in after}
        return tuple(diff_objects(before, after, self._domain.codec.encode))

    def _now(self) -> datetime.datetime:
        self._ticks += 1
        return _CLOCK_START + datetime.timedelta(seconds=self._ticks)


def reply_text(data: Json) -> str:
    return _dump_yaml(data).strip()


def _listed(value: Json) -> Any:
    """Read text that spells a list as that list, as upstream's executor does."""
    try:
        spells_list = isinstance(value, str) and "[" in value and upstream.is_string_list(value)
    except (TypeError, MemoryError, RecursionError):
        return value
    return ast.literal_eval(value) if spells_list else value


def _dump_yaml(value: Any) -> str:
    # libyaml folds long lines differently, so the slow dumper stays, behind a cache. A list's
    # text is its items' texts in a row, unless a date that occurs twice gets an anchor.
    if isinstance(value, list) and value and not _repeats_a_date(value, set()):
        return "".join(_dump_pickled(pickle.dumps([item])) for item in value)
    return _dump_pickled(pickle.dumps(value))


@lru_cache(maxsize=2048)
def _dump_pickled(value: bytes) -> str:
    return yaml.safe_dump(pickle.loads(value))


def _repeats_a_date(value: Any, seen: set[int]) -> bool:
    if isinstance(value, datetime.date):
        repeated = id(value) in seen
        seen.add(id(value))
        return repeated
    members = value.values() if isinstance(value, dict) else value
    return isinstance(value, dict | list) and any(_repeats_a_date(item, seen) for item in members)
