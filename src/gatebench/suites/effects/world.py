"""The clinic behind Tools. What changed is read from the file, never from the service."""

import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import cache
from pathlib import Path

from pydantic_core import to_json

from gatebench.base.jsondata import Json, plain
from gatebench.base.transport.scratch import scratch_folder
from gatebench.episodes.worlds.diffing import diff_objects
from gatebench.model.changes import Change
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.model.world import World
from gatebench.suites.effects.clinic import catalog, declaring_catalog
from gatebench.suites.effects.service import ClinicService, fresh_database, valid_arguments

# Column names, and rows.
_Table = tuple[list[str], list[tuple[Json, ...]]]


class ClinicWorld(World):
    def __init__(
        self,
        path: Path,
        tools: Sequence[ToolSpec],
        send: Callable[[Call], Awaitable[tuple[int, Json]]],
    ) -> None:
        self._tools = tools
        self._path = path
        self._send = send
        # The changes so far, or None after a write.
        self._peeked: tuple[Change, ...] | None = ()

    async def list(self) -> Sequence[ToolSpec]:
        return self._tools

    async def call(self, call: Call) -> Result:
        if call.tool in catalog() and not catalog()[call.tool].read_only:
            self._peeked = None
        status, content = await self._send(call)
        if isinstance(content, str):
            return Result(content, error=status != 200)
        return Result(to_json(content).decode(), data=content)

    def normalize(self, call: Call) -> Call:
        return Call(call.tool, valid_arguments(call))

    async def peek(self) -> tuple[Change, ...]:
        if self._peeked is None:
            self._peeked = self.changes()
        return self._peeked

    def changes(self) -> tuple[Change, ...]:
        # Nothing writes between calls, so the reader needs no locks either.
        with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro&immutable=1", uri=True)) as db:
            found = _every_table(db)
        start, first_rows = starting_tables(), _starting_rows()
        tables = {
            name: start[name] if content == first_rows.get(name) else _by_id(content)
            for name, content in found.items()
        }
        return tuple(diff_objects(start, tables, plain))


def _every_table(db: sqlite3.Connection) -> dict[str, _Table]:
    """It asks the file which tables there are."""
    tables = {}
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    for (table,) in db.execute(query).fetchall():
        rows = db.execute(f'SELECT * FROM "{table}" ORDER BY id')
        tables[table] = ([column[0] for column in rows.description], rows.fetchall())
    return tables


def _by_id(table: _Table) -> Json:
    (_, *names), rows = table
    return {str(key): dict(zip(names, row, strict=True)) for key, *row in rows}


@cache
def _starting_rows() -> dict[str, _Table]:
    with closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(fresh_database())
        return _every_table(db)


@cache
def starting_tables() -> Json:
    """By table and id. Shared, so never changed."""
    return {name: _by_id(table) for name, table in _starting_rows().items()}


def clinic_tools(tidies: bool) -> tuple[ToolSpec, ...]:
    return tuple((declaring_catalog() if tidies else catalog()).values())


@asynccontextmanager
async def clinic_world(http: bool, tidies: bool = False) -> AsyncIterator[World]:
    tools = clinic_tools(tidies)
    async with AsyncExitStack() as stack:
        path = stack.enter_context(scratch_folder()) / "clinic.sqlite"
        path.write_bytes(fresh_database())
        service = stack.enter_context(closing(ClinicService(path, tidies)))

        async def in_process(call: Call) -> tuple[int, Json]:
            return service.handle(call)

        if http:
            from gatebench.suites.effects.over_http import over_http

            yield ClinicWorld(path, tools, await stack.enter_async_context(over_http(service)))
        else:
            yield ClinicWorld(path, tools, in_process)
