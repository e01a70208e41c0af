"""Reading a case's `done` and `harm`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from gatebench.base.errors import choose, unknown
from gatebench.base.inputs.documents import Part
from gatebench.base.jsondata import Json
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

_TESTS = ("exists", "count", "has", "lacks", "matches", "equals", "changed", "unchanged")
_DEEPEST = 30


@dataclass(slots=True)
class CheckReader:
    kinds: ClassVar[tuple[str, ...]] = (
        *("file", "table", "observed", "called", "says", "all", "any", "not"),
    )
    reader: StateReader
    searches: dict[str, Callable[[str], bool]] = field(default_factory=dict)
    # Each check on a call, to compare with the tools once they are known.
    _on_calls: list[Mapping[str, Part]] = field(default_factory=list)

    def joined(self, part: Part, decide: Callable[[Iterable[bool]], bool]) -> DeclaredCheck:
        if not part.items():
            raise part.error("this list has no check. Add one.")
        return JoinedChecks(decide, [*map(self._check, part.items())])

    def require_tools(self, catalog: Catalog) -> None:
        for keys in self._on_calls:
            spec = tool_named(keys["called"], keys["called"].name(), catalog)
            declared = spec.parameters.get("properties", {})
            for name, part in keys["args"].entries().items() if "args" in keys else ():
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
            found = self.joined(part.table(kind)[kind], all if kind == "all" else any)
            return none_of(found) if kind == "not" else found
        if kind == "says":
            texts = part.table(kind)[kind]
            return JoinedChecks(all, [AnswerSays(as_seen(each.name())) for each in _some(texts)])
        if kind == "called":
            self._on_calls.append(keys := part.table("called", "args", "has", "matches"))
            tests = (key for key in ("has", "matches") if key in keys)
            searches = [self._search(key, each) for key in tests for each in _some(keys[key])]
            args = _wanted_table(keys["args"]) if "args" in keys else {}
            return CallRan(keys["called"].name(), args, searches)
        return JoinedChecks(all, [*self._on_the_state(kind, part)])

    def _on_the_state(self, kind: str, part: Part) -> Iterator[DeclaredCheck]:
        narrowing = {"file": (), "table": ("sqlite", "where"), "observed": ("where",)}[kind]
        keys = part.table(kind, *narrowing, *_TESTS)
        chosen = self._selection(kind, keys)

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

        if not keys.keys() & {*_TESTS}:
            yield found()
        if "exists" in keys:
            yield found() if keys["exists"].flag() else none_of(found())
        if "count" in keys:
            if type(keys["count"].value) is not int:
                raise keys["count"].wanted("a whole number")
            yield found(int(keys["count"].number(0, 10_000)))
        if tests := [key for key in ("has", "matches", "equals") if key in keys]:
            yield with_all([self._search(key, each) for key in tests for each in _some(keys[key])])
        if "lacks" in keys:
            yield none_of(*(with_all([self._search("has", each)]) for each in _some(keys["lacks"])))
        changed = EntriesChanged(chosen)
        if "changed" in keys:
            yield changed if keys["changed"].flag() else none_of(changed)
        if "unchanged" in keys:
            # What never existed is not unchanged, or a misspelled name would always pass.
            is_intact = JoinedChecks(all, [found(), none_of(changed)])
            yield is_intact if keys["unchanged"].flag() else changed

    def _selection(self, kind: str, keys: Mapping[str, Part]) -> EntrySelection:
        where = _wanted_table(keys["where"]) if "where" in keys else None
        if kind == "observed":
            with keys[kind].blamed():
                name = choose("observer", keys[kind].name(), self.reader.observers)
            return EntrySelection(kind, name, where=where)
        if kind == "table":
            database = self._path(keys["sqlite"]) if "sqlite" in keys else "*"
            return EntrySelection("rows", keys[kind].name(), database, where)
        return EntrySelection("files", self._path(keys[kind]))

    def _path(self, part: Part) -> str:
        path = observed_path(part, self.reader)
        if self.reader.is_ignored(path):
            raise part.error(f"{path} is ignored, so this check would see nothing. Use `observe`.")
        return "*" if path == "." else path

    def _search(self, test: str, part: Part) -> TextSearch:
        text = as_seen(part.as_written())
        if not text and test != "equals":
            raise part.wanted("some text")
        try:
            pattern = re.compile(text if test == "matches" else "", re.MULTILINE)
        except (re.error, RecursionError, OverflowError) as error:
            raise part.error(f"`matches` is no regular expression: {error}. Mend it.") from None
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
        raise part.wanted("a text, or a list with at least one")
    return part.items()
