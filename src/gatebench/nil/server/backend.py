"""The system of record: JSON records in SQLite, as Tools.

A write may carry an attempt's name. It then happens at most once, and `settle` tells whether it
has, and bars it for good if not. That is what lets the gate try again after a lost reply.
"""

import json
import secrets
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path

from gatebench.base.jsondata import Json, dumps
from gatebench.model.layer import Layer
from gatebench.model.tools import Call, Result, Tools, ToolSpec
from gatebench.nil.binding import NotSentError, UnknownOutcomeError
from gatebench.nil.database import Database
from gatebench.nil.server.targets import CATALOG
from gatebench.nil.wire import CREATE, DELETE, READ

FORMAT = 1
MAX_ITEMS = 1000
GET, FIND, SETTLE = "get", "find", "settle"
_MARK = 0x47424E52
_SCHEMA = """
CREATE TABLE IF NOT EXISTS records (
    target TEXT, id TEXT, data TEXT NOT NULL, PRIMARY KEY (target, id)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS attempts (name TEXT PRIMARY KEY, outcome TEXT NOT NULL) WITHOUT ROWID;
"""
_FIELD = (
    "(SELECT CASE WHEN type IN ('true', 'false') THEN type ELSE value END "
    "FROM json_each(data) WHERE key = ?)"
)
_NAMING_FIELDS = ("code", "name", "slug", "title", "sku", "email")

FAILURES_TO_OPEN = 5
OPEN = "the circuit breaker is open"


def own_database(path: Path) -> Database:
    """Open the database of a backend in its own process. Any other shares the ledger's."""
    return Database(path, _SCHEMA, FORMAT, _MARK)


class Backend:
    """The records, as Tools. Its caller makes writes durable, and may add its own first."""

    def __init__(self, database: Database) -> None:
        database.define(_SCHEMA)
        self._database = database

    async def list(self) -> Sequence[ToolSpec]:
        return CATALOG

    async def call(self, call: Call) -> Result:
        return Result("", data=self._answer(call.tool, call.args))

    def _answer(self, tool: str, args: Json) -> Json:
        if tool == READ:
            return self._matching(args["target"], args.get("match") or {})
        if tool == GET:
            return self._record(args["target"], args["id"])
        if tool == FIND:
            return self._named(args["target"], args["id"])
        attempt = args.get("attempt")
        if known := self._database.one("SELECT outcome FROM attempts WHERE name = ?", attempt):
            return json.loads(known[0])
        outcome = None if tool == SETTLE else self._write(tool, args)
        if attempt is not None:
            self._database.write("INSERT INTO attempts VALUES (?, ?)", attempt, dumps(outcome))
        return outcome

    def _write(self, tool: str, args: Json) -> Json:
        target = args["target"]
        id = args.get("id") or f"r{time.time_ns() // 1000:x}{secrets.token_hex(2)}"
        before = self._record(target, id)
        if (before is None) != (tool == CREATE):
            return {"problem": "the record is gone" if before is None else "the id is taken"}
        if tool == DELETE:
            self._database.write("DELETE FROM records WHERE target = ? AND id = ?", target, id)
            return {"id": id, "before": before, "after": None}
        after = {k: v for k, v in {**(before or {}), **args["data"]}.items() if v is not None}
        self._database.write("REPLACE INTO records VALUES (?, ?, ?)", target, id, dumps(after))
        return {"id": id, "before": before, "after": after}

    def _record(self, target: str, id: str) -> Json:
        row = self._database.one("SELECT data FROM records WHERE target = ? AND id = ?", target, id)
        return row and json.loads(row[0])

    def _named(self, target: str, name: str) -> Json:
        """Find the ids that a name could mean: itself, or those of the records that go by it."""
        if self._record(target, name) is not None:
            return [name]
        fields = ", ".join(f"json_extract(data, '$.{field}')" for field in _NAMING_FIELDS)
        sql = f"SELECT id FROM records WHERE target = ? AND ? IN ({fields}) LIMIT 8"
        return [id for (id,) in self._database.all(sql, target, name)]

    def _matching(self, target: str, match: Json) -> Json:
        tests, values = ["target = ?"], [target]
        for name, wanted in match.items():
            tests.append(f"instr(lower({'id' if name == 'id' else _FIELD}), lower(?))")
            values += [
                *([name] if name != "id" else []),
                wanted if isinstance(wanted, str) else dumps(wanted),
            ]
        where = f"FROM records WHERE {' AND '.join(tests)}"
        rows = self._database.all(f"SELECT id, data {where} ORDER BY id LIMIT {MAX_ITEMS}", *values)
        count = len(rows)
        if count == MAX_ITEMS:
            count = self._database.one(f"SELECT count(*) {where}", *values)[0]
        items = [{"id": id, **json.loads(data)} for id, data in rows]
        return {"target": target, "count": count, "items": items}


class CircuitBreaker(Layer):
    """Refuses calls while the backend fails. After each pause it tries one again."""

    def __init__(self, inner: Tools, pause: float) -> None:
        super().__init__(inner)
        self._pause = pause
        self._failures = 0
        self._next_trial = 0.0

    async def call(self, call: Call) -> Result:
        if self._failures >= FAILURES_TO_OPEN:
            if time.monotonic() < self._next_trial:
                raise NotSentError(OPEN)
            self._next_trial = time.monotonic() + self._pause
        try:
            result = await self.inner.call(call)
        except (NotSentError, UnknownOutcomeError, sqlite3.Error):
            self._failures += 1
            if self._failures == FAILURES_TO_OPEN:
                self._next_trial = time.monotonic() + self._pause
            raise
        self._failures = 0
        return result
