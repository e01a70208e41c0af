"""Finding the changes between two states, and applying them to rebuild the later one."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pydantic import BaseModel

from gatebench.base.jsondata import Json
from gatebench.model.changes import Change, Place


def diff_objects(
    before: Any, after: Any, encode: Callable[[Any], Json], path: Place = ()
) -> Iterator[Change]:
    """Return the changes that turn `before` into `after`, through models, dicts and lists."""
    if type(before) is type(after):
        if isinstance(before, BaseModel):
            before, after = vars(before), vars(after)
        # The whole state is not compared: where it differs, each part would be compared twice.
        if before is after or ((path or not isinstance(before, dict)) and before == after):
            return
        if isinstance(before, dict) and _keeps_order(before, after):
            gone = (key for key in before if key not in after)
            yield from (Change("remove", (*path, key), was=encode(before[key])) for key in gone)
            for key, value in after.items():
                if key in before:
                    yield from diff_objects(before[key], value, encode, (*path, key))
                else:
                    yield Change("add", (*path, key), encode(value))
            return
        if isinstance(before, list) and len(before) <= len(after):
            for index, value in enumerate(after):
                if index < len(before):
                    yield from diff_objects(before[index], value, encode, (*path, index))
                else:
                    yield Change("add", (*path, index), encode(value))
            return
    yield Change("replace", path, encode(after), was=encode(before))


def diff_json(before: Json, after: Json) -> tuple[Change, ...]:
    """Return the changes that turn one JSON value into another.

    As in JSON, true is not 1, 1.0 is 1, and the order of keys does not matter.
    """
    return tuple(sorted(_json_changes(before, after, ()), key=lambda c: c.op == "order"))


def _json_changes(before: Json, after: Json, path: Place) -> Iterator[Change]:
    if isinstance(before, dict) and isinstance(after, dict):
        gone = (key for key in before if key not in after)
        yield from (Change("remove", (*path, key), was=before[key]) for key in gone)
        for key, value in after.items():
            if key not in before:
                yield Change("add", (*path, key), value)
            elif not _is_untouched(before[key], value):
                yield from _json_changes(before[key], value, (*path, key))
        if not _keeps_order(before, after):
            yield Change("order", path, list(after))
    elif isinstance(before, list) and isinstance(after, list) and len(before) <= len(after):
        for index, value in enumerate(after):
            if index >= len(before):
                yield Change("add", (*path, index), value)
            elif not _is_untouched(before[index], value):
                yield from _json_changes(before[index], value, (*path, index))
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield Change("replace", path, after, was=before)


def _is_untouched(before: Json, after: Json) -> bool:
    """Say quickly whether two values are the same. It may answer no for equal ones."""
    return bool(before == after) and repr(before) == repr(after)


def _keeps_order(before: dict[Any, Any], after: dict[Any, Any]) -> bool:
    kept = [key for key in before if key in after]
    return kept == list(after)[: len(kept)]


def apply_changes(state: Any, changes: Iterable[Change], decode: Callable[[Json], Any]) -> Any:
    """Return the state after `changes`. It shares its untouched parts with `state`."""
    for change in changes:
        state = state if change.op == "kept" else _changed(state, change.path, change, decode)
    return state


def _changed(node: Any, path: Place, change: Change, decode: Callable[[Json], Any]) -> Any:
    if not path and change.op == "order":
        return {key: node[key] for key in change.value}
    if not path:
        return decode(change.value)
    node = copy.copy(node)
    members: Any = vars(node) if isinstance(node, BaseModel) else node
    key, rest = path[0], path[1:]
    if rest or change.op in ("replace", "order"):
        members[key] = _changed(members[key], rest, change, decode)
    elif change.op == "remove":
        del members[key]
    elif isinstance(members, list) and isinstance(key, int):
        members.insert(key, decode(change.value))
    else:
        members[key] = decode(change.value)
    return node
