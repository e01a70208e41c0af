"""Stores for what commands did, so that other episodes need not run them again.

Trouble with a store is never an error. What cannot be read from it is simply run.
"""

import json
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from gatebench.base.inputs.files import MIB
from gatebench.base.jsondata import Json

MOST_BYTES = 64 * MIB
# A key cannot cover the date, so nothing is trusted for long.
MOST_SECONDS = 7 * 24 * 3600
_MOST_IN_MEMORY = 256
_WAIT_SECONDS = 0.5
_FAILURES = (OSError, ValueError, sqlite3.Error, zlib.error)
_DAMAGED = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS outcomes (key TEXT PRIMARY KEY, made REAL, value BLOB);
"""
_FIND = "SELECT CAST(value AS BLOB) FROM outcomes WHERE key = ? AND made BETWEEN ? AND ?"
_USED = """
SELECT (page_count - freelist_count) * page_size
FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DROP_THE_OLDER_HALF = """
DELETE FROM outcomes WHERE rowid <= (SELECT (min(rowid) + max(rowid)) / 2 FROM outcomes)
"""


class OutcomeStore(Protocol):
    def get(self, key: str) -> Json:
        """Return a copy of the value, or None."""

    def add(self, entries: Mapping[str, Json]) -> None: ...

    def close(self) -> None:
        """Let go of any file. The store can still be used afterwards."""


@dataclass(frozen=True, slots=True)
class OutcomesInMemory:
    """The latest outcomes, for one run in one process."""

    _texts: dict[str, str] = field(default_factory=dict)

    def get(self, key: str) -> Json:
        return json.loads(self._texts.get(key, "null"))

    def add(self, entries: Mapping[str, Json]) -> None:
        self._texts.update({key: json.dumps(value) for key, value in entries.items()})
        for key in [*self._texts][:-_MOST_IN_MEMORY]:
            del self._texts[key]

    def close(self) -> None:
        return


@dataclass(slots=True)
class OutcomesOnDisk:
    """A SQLite file that all of one user's processes and runs share."""

    folder: Path
    most_bytes: int = MOST_BYTES
    _database: sqlite3.Connection | None = field(default=None, init=False)

    @property
    def file(self) -> Path:
        return self.folder / "outcomes-1.sqlite"

    def get(self, key: str) -> Json:
        now = time.time()
        with suppress(*_FAILURES), self._opened() as database:
            for (packed,) in database.execute(_FIND, (key, now - MOST_SECONDS, now)).fetchall():
                # SQLite sees no damage within a value or an index. zlib's checksum and this do.
                stored_as, value = json.loads(zlib.decompress(packed or b""))
                return value if stored_as == key else None
        return None

    def add(self, entries: Mapping[str, Json]) -> None:
        rows = [
            (key, time.time(), zlib.compress(json.dumps([key, value]).encode()))
            for key, value in entries.items()
        ]
        with suppress(*_FAILURES), self._opened() as database, database:
            database.executemany("REPLACE INTO outcomes VALUES (?, ?, ?)", rows)
            if database.execute(_USED).fetchone()[0] > self.most_bytes:
                database.execute(_DROP_THE_OLDER_HALF)

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            yield self._database or self._connect()
        # SQLite's message may quote the damaged bytes, which Python then fails to decode.
        except (sqlite3.Error, UnicodeError) as error:
            self.close()
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF in _DAMAGED:
                self.file.unlink()
            raise

    def _connect(self) -> sqlite3.Connection:
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        status = self.folder.stat()
        if status.st_uid != os.getuid() or status.st_mode & 0o022:
            raise PermissionError("another user could forge outcomes here")
        if not self.file.exists():
            self.file.touch(0o600)
        self._database = sqlite3.connect(self.file, timeout=_WAIT_SECONDS, check_same_thread=False)
        self._database.executescript(_SCHEMA)
        return self._database
