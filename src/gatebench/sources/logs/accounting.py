"""The contract of every reader: a record is a call, is known to hold none, or is unread."""

import pickle
from collections import Counter
from collections.abc import Callable, Iterator
from typing import IO

from gatebench.base.jsondata import Json, dumps, members
from gatebench.model.logs import LoggedTrace
from gatebench.sources.logs.building import decoded
from gatebench.sources.logs.files import LogFile
from gatebench.sources.logs.shapes import CallShape, call_shapes, has_a_type
from gatebench.sources.logs.unread import has_text

_NO_RECORD = "is in no format that Gatebench reads, unlike the rest of the file. Remove it."


class AccountedLog:
    """A file as one reader sees it. The records that it does not know are set aside."""

    def __init__(self, file: LogFile, knows: Callable[[Json], bool] | None, aside: IO[bytes]):
        self.path, self.skip, self.note = file.path, file.skip, file.note
        self._file, self._knows, self._aside, self._set_aside = file, knows, aside, 0
        self._records = file.records()
        # For a reader that does not say what it knows: what looked like a call, and what it gave.
        self._seen: dict[tuple[str, int | None], str] = {}
        self._given: set[tuple[str, int | None]] = set()

    def records(self) -> Iterator[Json]:
        for record in self._records:
            if self._knows is None:
                for shape in call_shapes(record):
                    self._seen.setdefault(_identity(shape), self._file.place)
            elif not self._knows(record):
                self._put_aside(record)
                continue
            yield record

    def unknown(self, part: Json) -> None:
        for shape in call_shapes(part):
            self._file.unread(shape.tool)

    def check(self, trace: LoggedTrace) -> None:
        if self._knows is None:
            self._given.update(_identity(CallShape(c.tool, c.args)) for c in trace.calls)

    def rest(self) -> LogFile:
        """Close the account, and return the records that the reader did not know or ask for."""
        for record in self._records:
            self._put_aside(record)
        for tool, place in self._not_given():
            self._file.unread(tool, place)
        self._aside.seek(0)
        return self._file.of_records(pickle.load(self._aside) for _ in range(self._set_aside))

    def _put_aside(self, record: Json) -> None:
        try:
            self._aside.write(pickle.dumps((self._file.where, record)))
            self._set_aside += 1
        except RecursionError:
            self.skip("is nested too deeply. Remove it.")

    def _not_given(self) -> Iterator[tuple[str, str]]:
        """A reader may rename a tool and reshape arguments, so any spare call stands for one."""
        seen, given = ({args for _, args in each} - {None} for each in (self._seen, self._given))
        tools = {tool for tool, _ in self._given}
        spare = Counter(tool for tool, args in self._given if args not in seen)
        missing = []
        for (tool, args), place in self._seen.items():
            if args in given or (args is None and (tool in tools if tool else tools)):
                continue
            if spare[tool]:
                spare[tool] -= 1
            else:
                missing.append((tool, place))
        yield from missing[spare.total() :]


def account_for(record: Json, log: LogFile) -> None:
    """Count the calls in a record that no reader knows."""
    shapes = [*call_shapes(record)]
    for shape in shapes:
        log.unread(shape.tool)
    # A new type of record is to be expected. A structure with no type is another format's.
    parts = (part for part in members(record).values() if not isinstance(part, str))
    is_plain = isinstance(record, dict) and not any(map(has_text, parts))
    if not (shapes or is_plain or has_a_type(record)):
        log.skip(_NO_RECORD)


def _identity(shape: CallShape) -> tuple[str, int | None]:
    try:
        return shape.tool, None if shape.args is None else hash(dumps(decoded(shape.args)))
    except (ValueError, TypeError):
        return shape.tool, None
