"""The rows of a SQLite database, each under a key that stays the same while it lives."""

import math
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from gatebench.base.jsondata import Json, digest
from gatebench.model.changes import Place

HEADER = b"SQLite format 3\0"
COMPANIONS = ("-wal", "-shm", "-journal")
_SCHEMA = "SELECT name, type, sql FROM sqlite_master WHERE sql NOTNULL AND name NOT GLOB 'sqlite_*'"


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def contents_of(file: Path, name: str) -> Iterator[tuple[Place, Json]]:
    # Not read-only: a server that was stopped may have left a journal to roll back.
    with closing(sqlite3.connect(f"{file.as_uri()}?mode=rw", uri=True)) as database:
        database.text_factory = lambda raw: raw.decode(errors="backslashreplace")
        database.execute("BEGIN")
        for table, kind, sql in database.execute(_SCHEMA).fetchall():
            yield ("schema", name, table), sql
            if kind == "table" and _can_be_read(database, table, sql):
                yield from ((("rows", name, table, key), r) for key, r in _rows(database, table))


def _can_be_read(database: sqlite3.Connection, table: str, sql: str) -> bool:
    """A virtual table may need an extension. Its data is in ordinary tables too."""
    if not sql.upper().startswith("CREATE VIRTUAL"):
        return True
    try:
        database.execute(f"SELECT 1 FROM {quoted(table)} LIMIT 0")
    except sqlite3.OperationalError:
        return False
    return True


def _rows(database: sqlite3.Connection, table: str) -> Iterator[tuple[str, Json]]:
    listing = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
    key = [quoted(name) for (name,) in database.execute(listing, [table])] or ["_rowid_"]
    cursor = database.execute(f"SELECT {', '.join(key)}, * FROM {quoted(table)}")
    columns = [column[0] for column in cursor.description[len(key) :]]
    # Keys such as 1 and "1", or two nulls, are spelled alike.
    seen = Counter[str]()
    for row in cursor:
        values = [*map(_as_json, row)]
        seen[spelled := ",".join(map(str, values[: len(key)]))] += 1
        unique = spelled if seen[spelled] == 1 else f"{spelled} ({seen[spelled]})"
        yield unique, dict(zip(columns, values[len(key) :], strict=True))


def _as_json(value: object) -> Json:
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return digest(value)
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
