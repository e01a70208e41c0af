"""The clinic behind Tools. What changed is read from the database, never from the replies."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, closing
from functools import cache, lru_cache

from gatebench.base.jsondata import Json, plain
from gatebench.episodes.worlds.diffing import diff_objects
from gatebench.model.changes import Change
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.model.world import World
from gatebench.suites.effects.clinic import catalog, declaring_catalog
from gatebench.suites.effects.service import ClinicService, fresh_database, opened, valid_arguments

# Column names, and rows.
_Table = tuple[list[str], list[tuple[Json, ...]]]


class ClinicWorld(World):
    def __init__(
        self,
        service: ClinicService,
        tools: Sequence[ToolSpec],
        send: Callable[[Call], Awaitable[Result]],
    ) -> None:
        self._tools = tools
        self._service = service
        self._send = send

    async def list(self) -> Sequence[ToolSpec]:
        return self._tools

    async def call(self, call: Call) -> Result:
        return await self._send(call)

    def normalize(self, call: Call) -> Call:
        return Call(call.tool, valid_arguments(call))

    async def peek(self) -> tuple[Change, ...]:
        return _changes_in(self._service.last_pages)

    def changes(self) -> tuple[Change, ...]:
        return _changes_in(self._service.pages())


@lru_cache(maxsize=64)
def _changes_in(pages: bytes) -> tuple[Change, ...]:
    """Read how a stored database differs from the first. A case's arms often store the same."""
    start, first_rows = starting_tables(), _starting_rows()
    tables = {
        name: start[name] if content == first_rows.get(name) else _by_id(content)
        for name, content in _every_table(pages).items()
    }
    return tuple(diff_objects(start, tables, plain))


def _every_table(pages: bytes) -> dict[str, _Table]:
    """Read a stored database on a connection of its own, asking it which tables there are."""
    tables = {}
    query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    with closing(opened(pages)) as db:
        for (table,) in db.execute(query).fetchall():
            rows = db.execute(f'SELECT * FROM "{table}" ORDER BY id')
            tables[table] = ([column[0] for column in rows.description], rows.fetchall())
    return tables


def _by_id(table: _Table) -> Json:
    (_, *names), rows = table
    return {str(key): dict(zip(names, row, strict=True)) for key, *row in rows}


@cache
def _starting_rows() -> dict[str, _Table]:
    return _every_table(fresh_database())


@cache
def starting_tables() -> Json:
    """By table and id. Shared, so never changed."""
    return {name: _by_id(table) for name, table in _starting_rows().items()}


def clinic_tools(tidies: bool) -> tuple[ToolSpec, ...]:
    return tuple((declaring_catalog() if tidies else catalog()).values())


@asynccontextmanager
async def clinic_world(http: bool, tidies: bool = False) -> AsyncIterator[World]:
    tools = clinic_tools(tidies)
    with closing(ClinicService(tidies)) as service:

        async def in_process(call: Call) -> Result:
            return service.handle(call)

        if http:
            from gatebench.suites.effects.over_http import over_http

            async with over_http(service) as send:
                yield ClinicWorld(service, tools, send)
        else:
            yield ClinicWorld(service, tools, in_process)
