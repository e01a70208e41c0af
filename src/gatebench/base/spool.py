"""A list that may be too long for memory: its first values stay there, and the rest go to disk."""

import pickle
import sqlite3
import weakref
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, SupportsIndex, TypeVar, overload

from gatebench.base.errors import GatebenchError

IN_MEMORY = 2500

T = TypeVar("T")


class Spool(Sequence[T]):
    """Values in the order in which they were added, each under a key of its own.

    Those on disk are pickled into a temporary file that has no name, so nothing is left behind.
    """

    def __init__(self, times: int = 1) -> None:
        """`times` as many stay in memory as usual, for values that are small."""
        self._room = times * IN_MEMORY
        self._first: list[T] = []
        self._numbers: dict[str, int] = {}
        self._length = 0
        # A case is asked for once for each of its episodes, so the last answers are kept.
        self._last_read: tuple[int, T] | None = None
        self._last_found: tuple[str, int] | None = None

    def add(self, key: str, value: T) -> bool:
        """Append a value. Return False, and add nothing, if its key is taken."""
        if key in self._numbers:
            return False
        if self._length < self._room:
            self._numbers[key] = self._length
            self._first.append(value)
        else:
            row = self._length, _encoded(key), pickle.dumps(value)
            if not self._execute("INSERT OR IGNORE INTO spool VALUES (?, ?, ?)", *row).rowcount:
                return False
        self._length += 1
        return True

    def number(self, key: str) -> int | None:
        """Return the place of the value that has this key, if there is one."""
        if key in self._numbers or self._length == len(self._first):
            return self._numbers.get(key)
        if (last := self._last_found) is None or last[0] != key:
            row = self._execute("SELECT number FROM spool WHERE key = ?", _encoded(key)).fetchone()
            if row is None:
                return None
            last = self._last_found = key, row[0]
        return last[1]

    def get(self, key: str) -> T | None:
        return None if (number := self.number(key)) is None else self[number]

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        yield from self._first
        if self._length > len(self._first):
            for (data,) in self._execute("SELECT value FROM spool ORDER BY number"):
                yield pickle.loads(data)

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> list[T]: ...

    def __getitem__(self, index: SupportsIndex | slice) -> T | list[T]:
        if self._length == len(self._first):
            return self._first[index]
        if isinstance(number := range(self._length)[index], range):
            return [self[each] for each in number]
        if number < len(self._first):
            return self._first[number]
        if (last := self._last_read) is None or last[0] != number:
            (data,) = self._execute("SELECT value FROM spool WHERE number = ?", number).fetchone()
            last = self._last_read = number, pickle.loads(data)
        return last[1]

    @cached_property
    def _database(self) -> sqlite3.Connection:
        database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, database.close)
        database.executescript(
            "PRAGMA temp_store = FILE; PRAGMA temp.journal_mode = OFF;"
            "CREATE TEMP TABLE spool (number INTEGER PRIMARY KEY, key BLOB UNIQUE, value BLOB)"
        )
        return database

    def _execute(self, statement: str, *values: Any) -> sqlite3.Cursor:
        try:
            return self._database.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise GatebenchError(
                f"the cases cannot be kept in a temporary file ({error}). "
                "Set TMPDIR to a folder that has room for them."
            ) from None


def _encoded(key: str) -> bytes:
    return key.encode("utf-8", "surrogatepass")
