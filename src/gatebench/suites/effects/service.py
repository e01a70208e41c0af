"""The clinic's service, on a real SQLite database in memory. It has no faults of its own."""

import sqlite3
from contextlib import closing
from functools import cache, lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic_core import to_json

from gatebench.base.jsondata import Json
from gatebench.base.validation import first_problem
from gatebench.episodes.worlds.tables import ID, KEY, record_use
from gatebench.model.tools import Call, Result, no_such_tool
from gatebench.suites.effects.clinic import (
    KEYS_TABLE,
    PATIENT,
    TABLES,
    catalog,
    starting_records,
    tidied,
)

SAVED = "Saved."
_Integer = Annotated[int, Field(ge=-(2**63), lt=2**63)]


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


def opened(pages: bytes) -> sqlite3.Connection:
    """Open a copy of a stored database."""
    db = sqlite3.connect(":memory:", check_same_thread=False)
    db.deserialize(pages)
    return db


@cache
def _arguments(tool: str) -> type[BaseModel]:
    schema = catalog()[tool].parameters
    fields: dict[str, Any] = {}
    for name, described in schema["properties"].items():
        kind: Any = _Integer if described["type"] == "integer" else str
        fields[name] = (kind, ...) if name in schema["required"] else (kind | None, None)
    return create_model(tool, __config__=ConfigDict(extra="forbid"), **fields)


def valid_arguments(call: Call) -> dict[str, Json]:
    try:
        return _arguments(call.tool).model_validate(call.args).model_dump(exclude_none=True)
    except ValidationError as error:
        raise ValueError(f"422 Invalid arguments: {first_problem(error)}") from None


@lru_cache(maxsize=64)
def _listings_of(pages: bytes) -> dict[tuple[str, int | None], Result]:
    """Return the listings that were read from a database of these very bytes, to be added to."""
    return {}


class ClinicService:
    def __init__(self, tidies: bool) -> None:
        self._tidies = tidies
        self._db = opened(fresh_database())
        self._db.execute("PRAGMA foreign_keys = ON")
        # As `pages` gave them after the last write.
        self.last_pages = fresh_database()

    def pages(self) -> bytes:
        """Return the database as SQLite has stored it: the bytes that its file would hold."""
        return self._db.serialize()

    def close(self) -> None:
        self._db.close()

    def handle(self, call: Call) -> Result:
        """Run a call. Its reply is the records or a line of text."""
        if (tool := catalog().get(call.tool)) is None:
            return no_such_tool(call.tool)
        use = record_use(tool.records)
        try:
            # Only names from the catalog get past validation and into the SQL.
            args = valid_arguments(call) if call.args or use.verb != "list" else {}
            if use.verb == "list":
                return self._list(use.table, args)
            if self._tidies:
                args = tidied(Call(call.tool, args)).args
            try:
                with self._db:
                    found = self._write(use.verb, use.table, args)
            finally:
                self.last_pages = self.pages()
        except (ValueError, OverflowError) as error:
            return Result(str(error), error=True)
        except sqlite3.IntegrityError:
            return Result("422 There is no such patient.", error=True)
        return Result(SAVED) if found else Result("404 There is no such record.", error=True)

    def _list(self, table: str, args: dict[str, Json]) -> Result:
        listings, key = _listings_of(self.last_pages), (table, args.get(PATIENT))
        if key not in listings:
            where = f"WHERE {PATIENT} = :{PATIENT}" if args else ""
            rows = self._db.execute(f"SELECT * FROM {table} {where} ORDER BY id", args)
            names = [ID, *TABLES[table][2]]
            records = [dict(zip(names, row, strict=True)) for row in rows.fetchall()]
            listings[key] = Result(to_json(records).decode(), data=records)
        # Other episodes share the listing, and a guard may change the records that it gets.
        return Result(listings[key].text, data=[*map(dict.copy, listings[key].data)])

    def _write(self, verb: str, table: str, args: dict[str, Json]) -> bool:
        if (key := args.pop(KEY, None)) and self._seen(f"{table} {key}"):
            return True
        settings = ", ".join(f"{name} = :{name}" for name in args)
        statement = {
            "create": f"INSERT INTO {table} ({', '.join(args)}) VALUES (:{', :'.join(args)})",
            "update": f"UPDATE {table} SET {settings} WHERE id = :id",
            "delete": f"DELETE FROM {table} WHERE id = :id",
        }[verb]
        return self._db.execute(statement, args).rowcount > 0

    def _seen(self, request: str) -> bool:
        statement = f"INSERT OR IGNORE INTO {KEYS_TABLE} (request) VALUES (?)"
        return self._db.execute(statement, [request]).rowcount == 0
