"""The record of one change to a world's state."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from gatebench.base.jsondata import Json

Place = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Change:
    """One difference between a world's state and its start: `value` is now at `path`."""

    # `order` changes no value: it lists an object's keys as they now stand.
    # Nor does `kept`: it holds a value that a check reads, where the case cannot say what it is.
    op: Literal["add", "remove", "replace", "order", "kept"]
    path: Place
    value: Json = None
    # What was there before.
    was: Json = field(default=None, kw_only=True)

    def respelled(self, change: Callable[[Json], Json]) -> "Change":
        path = tuple(change(list(self.path)))
        return Change(self.op, path, change(self.value), was=change(self.was))


def of_values(changes: Iterable[Change]) -> list[Change]:
    return [change for change in changes if change.op not in ("order", "kept")]
