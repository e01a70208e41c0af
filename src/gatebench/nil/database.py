"""SQLite for one event loop, where all that is written in a turn of the loop shares one fsync."""

import asyncio
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gatebench.base.errors import GatebenchError


class Database:
    def __init__(self, path: Path | None, schema: str, version: int, mark: int) -> None:
        """Open the file, or memory if there is none. `mark` tells it from other databases."""
        self._waiting: list[asyncio.Future[None]] = []
        self._on_disk = path is not None
        try:
            self._connection = sqlite3.connect(path or ":memory:", isolation_level=None)
            self._prepare(path, schema, version, mark)
        except sqlite3.Error as error:
            raise GatebenchError(
                f"{path}: cannot be opened as a database ({error}). "
                "Restore the file, or choose another folder."
            ) from None

    def _prepare(self, path: Path | None, schema: str, version: int, mark: int) -> None:
        found = [self.one(f"PRAGMA {name}")[0] for name in ("application_id", "user_version")]
        is_new = self.one("SELECT count(*) FROM sqlite_master")[0] == 0
        if not is_new and found[0] != mark:
            raise GatebenchError(f"{path}: is another program's database. Choose another folder.")
        if not is_new and found[1] != version:
            raise GatebenchError(
                f"{path}: has format {found[1]}, and this release reads format {version}. "
                "Upgrade Gatebench."
            )
        if self._on_disk:
            self._connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;")
        if is_new:
            self._connection.executescript(
                f"BEGIN; {schema} PRAGMA application_id={mark}; PRAGMA user_version={version}; END;"
            )

    def define(self, schema: str) -> None:
        self._connection.executescript(schema)

    def one(self, sql: str, *values: object) -> Any:
        return self._connection.execute(sql, values).fetchone()

    def all(self, sql: str, *values: object) -> Sequence[Any]:
        return self._connection.execute(sql, values).fetchall()

    def write(self, sql: str, *values: object) -> None:
        """Write, for `durable` to commit. Writes with no await between them are atomic."""
        try:
            if not self._connection.in_transaction:
                self._connection.execute("BEGIN IMMEDIATE")
            self._connection.execute(sql, values)
        except sqlite3.Error as error:
            self._end(error)
            raise

    async def durable(self) -> None:
        """Wait until all that has been written, or could have been read, is on the disk."""
        if not self._connection.in_transaction:
            return
        if not self._on_disk:
            self._connection.commit()
            return
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._commit)
        self._waiting.append(loop.create_future())
        await self._waiting[-1]

    def close(self) -> None:
        self._commit()
        self._connection.close()

    def _commit(self) -> None:
        try:
            self._connection.commit()
        except sqlite3.Error as error:
            self._end(error)
        else:
            self._end(None)

    def _end(self, error: sqlite3.Error | None) -> None:
        waiting, self._waiting = self._waiting, []
        for future in (future for future in waiting if not future.done()):
            future.set_result(None) if error is None else future.set_exception(error)
        if error is not None and not isinstance(error, sqlite3.ProgrammingError):
            self._connection.rollback()
