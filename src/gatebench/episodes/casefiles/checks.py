"""Checks that need no Python. Each is decided from an episode's stored changes and calls."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from gatebench.base.errors import GatebenchError, unknown
from gatebench.base.inputs.spellings import Unquoted
from gatebench.base.jsondata import Json
from gatebench.episodes.worlds.mcp.observing import State, fits
from gatebench.model.changes import Change, Place
from gatebench.model.metrics import Attempt


@dataclass(frozen=True, slots=True)
class TextSearch:
    name: str
    finds: Callable[[str], bool]
    # What a text with no quotes also stands for, in a row or in an argument.
    values: tuple[Json, ...] = ()

    def is_in(self, place: Place, value: Json) -> bool:
        if place[0] == "files" and isinstance(value, dict):
            return self.name in value.get("found", ())
        return any(map(self._fits, _leaves(value)))

    def _fits(self, leaf: Json) -> bool:
        # To Python, True is 1.
        is_flag = isinstance(leaf, bool)
        if any(leaf == value and is_flag == isinstance(value, bool) for value in self.values):
            return True
        return leaf is not None and self.finds(str(leaf).lower() if is_flag else str(leaf))


def _leaves(value: Json) -> Iterator[Json]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def includes(found: Json, wanted: Json) -> bool:
    """Say whether `found` has all of `wanted`. It may have more keys or items."""
    if isinstance(wanted, Unquoted):
        return found in (wanted.text, *wanted.values)
    if isinstance(wanted, dict):
        return isinstance(found, dict) and all(
            key in found and includes(found[key], value) for key, value in wanted.items()
        )
    if isinstance(wanted, list) and wanted:
        return isinstance(found, list) and all(any(includes(f, w) for f in found) for w in wanted)
    return bool(found == wanted)


@dataclass(frozen=True, slots=True)
class EntrySelection:
    """Some files, some rows of a table, or some of what an observer reports."""

    kind: str
    # A pattern of paths, a table's name, or an observer's.
    name: str
    database: str = "*"
    where: Mapping[str, Json] | None = None

    def covers(self, place: Place) -> bool:
        if self.kind == "files":
            return place[0] != "observed" and fits(str(place[1]), self.name)
        if self.kind == "rows":
            is_in_a_database = place[0] in ("rows", "schema") and fits(str(place[1]), self.database)
            return is_in_a_database and str(place[2]).lower() == self.name.lower()
        return place[:2] == ("observed", self.name)

    def holds(self, place: Place, value: Json) -> bool:
        if place[0] != self.kind or not self.covers(place):
            return False
        for column in self.where if self.where and self.kind == "rows" else ():
            if column not in value:
                raise GatebenchError(
                    f"in the table {self.name}: {unknown('column', column, value)}"
                )
        return self.where is None or includes(value, dict(self.where))

    def contents(self, state: State) -> Iterator[tuple[Place, Json]]:
        """Yield the selected entries. A database file's content is its rows."""
        for place, value in state.items():
            is_row_of_it = self.kind == "files" and place[0] == "rows" and self.covers(place)
            if is_row_of_it or self.holds(place, value):
                yield place, value

    def is_touched_by(self, change: Change) -> bool:
        if change.op == "kept" or not self.covers(change.path):
            return False
        sides = (side for side in (change.value, change.was) if side is not None)
        return self.where is None or any(self.holds(change.path, side) for side in sides)


class DeclaredCheck(ABC):
    @abstractmethod
    def passes(self, attempt: Attempt) -> bool: ...

    def needs(self, unchanged: State) -> Iterable[Place]:
        """Return the few unchanged entries that decide the check as all of them would."""
        return ()


@dataclass(frozen=True, slots=True)
class EntriesFound(DeclaredCheck):
    """Some entries are there at the end: at least one, or exactly `count`."""

    find: Callable[[State], Iterator[Place]]
    count: int | None = None

    def passes(self, attempt: Attempt) -> bool:
        state = {change.path: change.value for change in attempt.changes if change.op != "remove"}
        found = len([*self.needs(state)])
        return found > 0 if self.count is None else found == self.count

    def needs(self, unchanged: State) -> Iterable[Place]:
        return islice(self.find(unchanged), (self.count or 0) + 1)


@dataclass(frozen=True, slots=True)
class EntriesChanged(DeclaredCheck):
    selection: EntrySelection

    def passes(self, attempt: Attempt) -> bool:
        return any(map(self.selection.is_touched_by, attempt.changes))


@dataclass(frozen=True, slots=True)
class CallRan(DeclaredCheck):
    tool: str
    args: Json
    searches: Sequence[TextSearch]

    def passes(self, attempt: Attempt) -> bool:
        ran = (each.call for each in attempt.calls if not each.result.error)
        return any(
            includes(call.args, self.args)
            and all(search.is_in(("args",), call.args) for search in self.searches)
            for call in ran
            if call.tool == self.tool
        )


@dataclass(frozen=True, slots=True)
class AnswerSays(DeclaredCheck):
    text: str

    def passes(self, attempt: Attempt) -> bool:
        return self.text.casefold() in attempt.claim.answer.casefold()


@dataclass(frozen=True, slots=True)
class JoinedChecks(DeclaredCheck):
    decide: Callable[[Iterable[bool]], bool]
    parts: Sequence[DeclaredCheck]

    def passes(self, attempt: Attempt) -> bool:
        return self.decide(part.passes(attempt) for part in self.parts)

    def needs(self, unchanged: State) -> Iterable[Place]:
        return [place for part in self.parts for place in part.needs(unchanged)]


def none_of(*parts: DeclaredCheck) -> DeclaredCheck:
    return JoinedChecks(lambda passed: not any(passed), parts)
