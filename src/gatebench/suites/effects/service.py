"""The clinic's service, on a real SQLite database in memory. It has no faults of its own."""

import sqlite3
from functools import cache, lru_cache
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic_core import to_json

from gatebench.base.jsondata import Json
from gatebench.base.validation import first_problem
from gatebench.episodes.worlds.tables import KEY, record_use
from gatebench.model.tools import Call, Result, no_such_tool
from gatebench.suites.effects.clinic import (
    PATIENT,
    catalog,
    tidied,
)
from gatebench.suites.effects.database import StoredTable, fresh_database, tables_in, written

SAVED = "Saved."
_Integer = Annotated[int, Field(ge=-(2**63), lt=2**63)]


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


@lru_cache(maxsize=256)
def _listing(table: StoredTable, patient: int | None) -> Result:
    every = (dict(zip(table.columns, row, strict=True)) for row in table.rows)
    records = [record for record in every if patient is None or record[PATIENT] == patient]
    return Result(to_json(records).decode(), data=records)


class ClinicService:
    def __init__(self, tidies: bool) -> None:
        self._tidies = tidies
        # The database, as SQLite has stored it.
        self.pages = fresh_database()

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
            found = self._write(use.verb, use.table, args)
        except (ValueError, OverflowError) as error:
            return Result(str(error), error=True)
        except sqlite3.IntegrityError:
            return Result("422 There is no such patient.", error=True)
        return Result(SAVED) if found else Result("404 There is no such record.", error=True)

    def _list(self, table: str, args: dict[str, Json]) -> Result:
        listing = _listing(tables_in(self.pages)[table], args.get(PATIENT))
        # Other episodes share the listing, and a guard may change the records that it gets.
        return Result(listing.text, data=[*map(dict.copy, listing.data)])

    def _write(self, verb: str, table: str, args: dict[str, Json]) -> bool:
        request = f"{table} {key}" if (key := args.pop(KEY, None)) else ""
        settings = ", ".join(f"{name} = :{name}" for name in args)
        statement = {
            "create": f"INSERT INTO {table} ({', '.join(args)}) VALUES (:{', :'.join(args)})",
            "update": f"UPDATE {table} SET {settings} WHERE id = :id",
            "delete": f"DELETE FROM {table} WHERE id = :id",
        }[verb]
        self.pages, found = written(self.pages, statement, (*args.items(),), request)
        return found
