"""Reading a case's `done` and `harm`."""
# ruff: noqa: RUF012 (pydantic copies defaults)

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

from pydantic import Field

from gatebench.base.errors import choose, unknown
from gatebench.base.inputs.documents import FileTable, Part
from gatebench.base.jsondata import Json
from gatebench.base.validation import Name
from gatebench.episodes.casefiles.checks import (
    AnswerSays,
    CallRan,
    DeclaredCheck,
    EntriesChanged,
    EntriesFound,
    EntrySelection,
    JoinedChecks,
    TextSearch,
    none_of,
)
from gatebench.episodes.casefiles.paths import observed_path
from gatebench.episodes.casefiles.steps import Catalog, as_seen, tool_named
from gatebench.episodes.worlds.mcp.observing import StateReader

_DEEPEST = 30


class _OnACall(FileTable):
    called: Part
    args: dict[str, Part] = {}
    has: Part | None = None
    matches: Part | None = None


class _OnTheState(FileTable):
    exists: bool | None = None
    count: Annotated[int, Field(ge=0, le=10_000)] | None = None
    has: Part | None = None
    lacks: Part | None = None
    matches: Part | None = None
    equals: Part | None = None
    changed: bool | None = None
    unchanged: bool | None = None


class _OnAFile(_OnTheState):
    file: Part


class _OnATable(_OnTheState):
    table: Name
    sqlite: Part | None = None
    where: Part | None = None


class _OnAnObserver(_OnTheState):
    observed: Part
    where: Part | None = None


@dataclass(slots=True)
class CheckReader:
    kinds: ClassVar[tuple[str, ...]] = (
        *("file", "table", "observed", "called", "says", "all", "any", "not"),
    )
    reader: StateReader
    searches: dict[str, Callable[[str], bool]] = field(default_factory=dict)
    # Each check on a call, to compare with the tools once they are known.
    _on_calls: list[_OnACall] = field(default_factory=list)

    def joined(self, part: Part, decide: Callable[[Iterable[bool]], bool]) -> DeclaredCheck:
        if not part.items():
            raise part.error("this list has no check. Add one.")
        return JoinedChecks(decide, [*map(self._check, part.items())])

    def require_tools(self, catalog: Catalog) -> None:
        for keys in self._on_calls:
            spec = tool_named(keys.called, keys.called.name(), catalog)
            declared = spec.parameters.get("properties", {})
            for name, part in keys.args.items():
                if declared and name not in declared:
                    raise part.error(str(unknown("argument", name, declared)))

    def _check(self, part: Part) -> DeclaredCheck:
        if len(part.route) > _DEEPEST:
            raise part.error("nested too deeply. Flatten it.")
        kind = next(filter(part.has, self.kinds), None)
        if kind is None:
            raise part.error(f"a check is a table with one of these keys: {', '.join(self.kinds)}.")
        return self._of_kind(kind, part)

    def _of_kind(self, kind: str, part: Part) -> DeclaredCheck:
        if kind in ("all", "any", "not"):
            found = self.joined(part.only(kind), all if kind == "all" else any)
            return none_of(found) if kind == "not" else found
        if kind == "says":
            texts = part.only(kind)
            return JoinedChecks(all, [AnswerSays(as_seen(each.name())) for each in _some(texts)])
        if kind == "called":
            self._on_calls.append(keys := part.read(_OnACall))
            searches = self._searches(has=keys.has, matches=keys.matches)
            args = {name: _wanted(each) for name, each in keys.args.items()}
            return CallRan(keys.called.name(), args, searches)
        return JoinedChecks(all, [*self._on_the_state(kind, part)])

    def _on_the_state(self, kind: str, part: Part) -> Iterator[DeclaredCheck]:
        keys, chosen = self._selection(kind, part)

        def found(count: int | None = None) -> DeclaredCheck:
            return EntriesFound(
                lambda state: (
                    place
                    for place, value in state.items()
                    if chosen.holds(place, value)
                    and (count is None or kind != "file" or not str(place[1]).endswith("/"))
                ),
                count,
            )

        def with_all(searches: list[TextSearch]) -> DeclaredCheck:
            return EntriesFound(
                lambda state: (
                    place
                    for place, value in chosen.contents(state)
                    if all(search.is_in(place, value) for search in searches)
                )
            )

        if not keys.model_fields_set & _OnTheState.model_fields.keys():
            yield found()
        if keys.exists is not None:
            yield found() if keys.exists else none_of(found())
        if keys.count is not None:
            yield found(keys.count)
        if searches := self._searches(has=keys.has, matches=keys.matches, equals=keys.equals):
            yield with_all(searches)
        if keys.lacks:
            yield none_of(*(with_all([search]) for search in self._searches(has=keys.lacks)))
        changed = EntriesChanged(chosen)
        if keys.changed is not None:
            yield changed if keys.changed else none_of(changed)
        if keys.unchanged is not None:
            # What never existed is not unchanged, or a misspelled name would always pass.
            yield JoinedChecks(all, [found(), none_of(changed)]) if keys.unchanged else changed

    def _selection(self, kind: str, part: Part) -> tuple[_OnTheState, EntrySelection]:
        if kind == "observed":
            seen = part.read(_OnAnObserver)
            with seen.observed.blamed():
                name = choose("observer", seen.observed.name(), self.reader.observers)
            where = _wanted_table(seen.where) if seen.where else None
            return seen, EntrySelection(kind, name, where=where)
        if kind == "table":
            rows = part.read(_OnATable)
            database = self._path(rows.sqlite) if rows.sqlite else "*"
            where = _wanted_table(rows.where) if rows.where else None
            return rows, EntrySelection("rows", rows.table, database, where)
        files = part.read(_OnAFile)
        return files, EntrySelection("files", self._path(files.file))

    def _searches(self, **tests: Part | None) -> list[TextSearch]:
        return [
            self._search(test, each) for test, part in tests.items() if part for each in _some(part)
        ]

    def _path(self, part: Part) -> str:
        path = observed_path(part, self.reader)
        if self.reader.is_ignored(path):
            raise part.error(f"{path} is ignored, so this check would see nothing. Use `observe`.")
        return "*" if path == "." else path

    def _search(self, test: str, part: Part) -> TextSearch:
        text = as_seen(part.as_written())
        if not text and test != "equals":
            raise part.error("this text is empty. Write what to look for.")
        try:
            pattern = re.compile(text if test == "matches" else "", re.MULTILINE)
        except (re.error, RecursionError, OverflowError) as error:
            raise part.error(f"`matches` is not a regular expression: {error}. Mend it.") from None
        ways: dict[str, Callable[[str], bool]] = {
            "has": lambda found: text in found,
            "matches": lambda found: pattern.search(found) is not None,
            "equals": lambda found: found.strip() == text.strip(),
        }
        self.searches[name := f"{test} {text}"] = ways[test]
        unquoted = part.unquoted()
        return TextSearch(name, ways[test], unquoted.values if unquoted else ())


def _wanted_table(part: Part) -> dict[str, Json]:
    return {key: _wanted(each) for key, each in part.entries().items()}


def _wanted(part: Part) -> Json:
    """Read a value to compare with. One with no quotes also fits the text that was typed."""
    value = part.json()
    if isinstance(value, dict):
        return _wanted_table(part)
    if isinstance(value, list):
        return [*map(_wanted, part.items())]
    return part.unquoted() or as_seen(value)


def _some(part: Part) -> list[Part]:
    if not part.items():
        raise part.error("this list is empty. Give a text, or a list with at least one.")
    return part.items()
