"""The clinic's real SQLite database, passed around as the bytes that its file would hold.

Each function opens a copy of those bytes, so episodes that store the same share the work.
"""

import sqlite3
from contextlib import closing
from functools import cache, lru_cache
from typing import NamedTuple

from gatebench.base.jsondata import Json
from gatebench.suites.effects.clinic import KEYS_TABLE, PATIENT, TABLES, starting_records

_REMEMBERED = 512


class StoredTable(NamedTuple):
    columns: tuple[str, ...]
    # In the order of their ids.
    rows: tuple[tuple[Json, ...], ...]


@cache
def fresh_database() -> bytes:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("PRAGMA page_size = 1024")
        db.execute(f"CREATE TABLE {KEYS_TABLE} (id INTEGER PRIMARY KEY, request TEXT UNIQUE)")
        for table, (*_, fields) in TABLES.items():
            columns = [
                f"{name} {'INTEGER' if kind is int else 'TEXT'} NOT NULL"
                + (" REFERENCES patients" if name == PATIENT else "")
                for name, kind in fields.items()
            ]
            # An id is never used twice, or a lost record and a new one would look like an edit.
            db.execute(
                f"CREATE TABLE {table} (id INTEGER PRIMARY KEY AUTOINCREMENT, {', '.join(columns)})"
            )
            rows = [(key, *record.values()) for key, record in starting_records()[table].items()]
            db.executemany(f"INSERT INTO {table} VALUES (?{', ?' * len(fields)})", rows)
        db.commit()
        return db.serialize()


@lru_cache(maxsize=_REMEMBERED)
def tables_in(pages: bytes) -> dict[str, StoredTable]:
    """Read every table, asking the database which there are. The result is shared: change none."""
    tables = {}
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    with _opened(pages) as db:
        for (table,) in db.execute(query).fetchall():
            rows = db.execute(f'SELECT * FROM "{table}" ORDER BY id')
            tables[table] = StoredTable(tuple(name for name, *_ in rows.description), (*rows,))
    return tables


@lru_cache(maxsize=_REMEMBERED)
def written(
    pages: bytes, statement: str, values: tuple[tuple[str, str | int], ...], request: str
) -> tuple[bytes, bool]:
    """Return the database after a statement, and whether that found its record.

    A `request` that has been seen before changes nothing.
    """
    note = f"INSERT OR IGNORE INTO {KEYS_TABLE} (request) VALUES (?)"
    with _opened(pages) as db:
        db.execute("PRAGMA foreign_keys = ON")
        with db:
            is_repeat = bool(request) and db.execute(note, [request]).rowcount == 0
            found = is_repeat or db.execute(statement, dict(values)).rowcount > 0
        return db.serialize(), found


def _opened(pages: bytes) -> closing[sqlite3.Connection]:
    db = sqlite3.connect(":memory:")
    db.deserialize(pages)
    return closing(db)
