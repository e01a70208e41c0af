"""The clinic behind Tools. What changed is read from the database, never from the replies."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import cache, lru_cache

from gatebench.base.jsondata import Json, plain
from gatebench.episodes.worlds.diffing import diff_objects
from gatebench.model.changes import Change
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.model.world import World
from gatebench.suites.effects.clinic import catalog, declaring_catalog
from gatebench.suites.effects.database import StoredTable, fresh_database, tables_in
from gatebench.suites.effects.service import ClinicService, valid_arguments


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

    def changes(self) -> tuple[Change, ...]:
        return _changes_in(self._service.pages)


@lru_cache(maxsize=512)
def _changes_in(pages: bytes) -> tuple[Change, ...]:
    """Read how a stored database differs from the first. A case's arms often store the same."""
    start, first = starting_tables(), tables_in(fresh_database())
    tables = {
        name: start[name] if table == first.get(name) else _by_id(table)
        for name, table in tables_in(pages).items()
    }
    return tuple(diff_objects(start, tables, plain))


def _by_id(table: StoredTable) -> Json:
    (_, *names), rows = table
    return {str(key): dict(zip(names, row, strict=True)) for key, *row in rows}


@cache
def starting_tables() -> Json:
    """Return the first records by table and id. They are shared, so change none."""
    return {name: _by_id(table) for name, table in tables_in(fresh_database()).items()}


def clinic_tools(tidies: bool) -> tuple[ToolSpec, ...]:
    return tuple((declaring_catalog() if tidies else catalog()).values())


@asynccontextmanager
async def clinic_world(http: bool, tidies: bool = False) -> AsyncIterator[World]:
    tools, service = clinic_tools(tidies), ClinicService(tidies)

    async def in_process(call: Call) -> Result:
        return service.handle(call)

    if http:
        from gatebench.suites.effects.over_http import over_http

        async with over_http(service) as send:
            yield ClinicWorld(service, tools, send)
    else:
        yield ClinicWorld(service, tools, in_process)
