"""The clinic's service, on a real SQLite file. It has no faults of its own."""

import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from gatebench.base.jsondata import Json
from gatebench.base.validation import first_problem
from gatebench.episodes.worlds.tables import ID, KEY, record_use
from gatebench.model.tools import Call, no_such_tool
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


class ClinicService:
    def __init__(self, path: Path, tidies: bool) -> None:
        self._tidies = tidies
        # The file has one writer and lives for one episode: it needs no locks and no flushes.
        self._db = sqlite3.connect(f"{path.as_uri()}?nolock=1", uri=True, check_same_thread=False)
        self._db.executescript(
            "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON"
        )

    def close(self) -> None:
        self._db.close()

    def handle(self, call: Call) -> tuple[int, Json]:
        """An HTTP status, and the records or a line of text."""
        if call.tool not in catalog():
            return 404, no_such_tool(call.tool).text
        use = record_use(catalog()[call.tool].records)
        try:
            # Only names from the catalog get past validation and into the SQL.
            args = valid_arguments(call) if call.args or use.verb != "list" else {}
            if use.verb == "list":
                return 200, self._list(use.table, args)
            if self._tidies:
                args = tidied(Call(call.tool, args)).args
            with self._db:
                found = self._write(use.verb, use.table, args)
        except (ValueError, OverflowError) as error:
            return 422, str(error)
        except sqlite3.IntegrityError:
            return 422, "422 There is no such patient."
        return (200, SAVED) if found else (404, "404 There is no such record.")

    def _list(self, table: str, args: dict[str, Json]) -> Json:
        where = f"WHERE {PATIENT} = :{PATIENT}" if args else ""
        rows = self._db.execute(f"SELECT * FROM {table} {where} ORDER BY id", args)
        names = [ID, *TABLES[table][2]]
        return [dict(zip(names, row, strict=True)) for row in rows.fetchall()]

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
