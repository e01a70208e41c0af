"""The gate's binding for any Tools. Writes that declare `records` are read back and undoable."""

import re
from collections.abc import Sequence

from gatebench.base.jsondata import Json
from gatebench.episodes.worlds.tables import ID, RecordUse
from gatebench.guards.builtin.surfaces import (
    Delta,
    ListingFailedError,
    Snapshot,
    Surfaces,
    deltas,
    values_of,
)
from gatebench.model.tools import Call, Result, Tools, ToolSpec
from gatebench.nil.binding import NotSentError, UnknownOutcomeError, WriteOutcome
from gatebench.nil.wire import Reversibility

# An error that tells of the way to the tool, and so says nothing about the write.
_LOST = re.compile(r"(?i)^\W*(?:HTTP )?50[24]\b|^\w*(?:Timeout|Connection)\w*Error\b")
_INVERSES = {"create": "delete", "update": "update", "delete": "create"}


class CatalogBinding:
    in_ledger = False

    def __init__(self, tools: Tools, catalog: Sequence[ToolSpec]) -> None:
        self._tools = tools
        self._surfaces = Surfaces(tools, catalog)
        self.undoable: dict[str, Reversibility] = {
            tool.name: "REVERSIBLE" if use.verb == "create" else "COMPENSABLE"
            for tool in catalog
            if (use := self._surfaces.checkable(Call(tool.name))) and self._inverse(use)
        }
        self.last_reply = Result("")

    async def resolve(self, call: Call) -> dict[str, Json]:
        return call.args

    async def prepare(self, call: Call) -> Json:
        use = self._surfaces.checkable(call)
        try:
            return use and list((await self._surfaces.read([use.table])).values())
        except ListingFailedError as error:
            raise NotSentError(str(error)) from None

    async def write(self, call: Call, attempt: str, before: Json) -> WriteOutcome:
        self.last_reply = reply = await self._tools.call(call.copy())
        if reply.error and _LOST.search(reply.text):
            raise UnknownOutcomeError(reply.text)
        if before is None:
            return WriteOutcome(not reply.error, problem=reply.text if reply.error else "")
        found = await self._read_back(call, before)
        return (
            WriteOutcome(False, problem=reply.text) if reply.error and not found.changed else found
        )

    async def reconcile(self, call: Call, attempt: str, before: Json) -> WriteOutcome:
        """Look for the write. One that is not there may be on its way, so it is not resent."""
        if before is not None and (found := await self._read_back(call, before)).changed:
            return found
        raise UnknownOutcomeError("its reply was lost, and no read shows that it took effect")

    async def _read_back(self, call: Call, records: Json) -> WriteOutcome:
        use = self._surfaces.uses[call.tool]
        before: Snapshot = {(use.table, record[ID]): record for record in records}
        try:
            after = await self._surfaces.read([use.table])
        except ListingFailedError as error:
            raise UnknownOutcomeError(str(error)) from None
        reading, changes = self._surfaces.compare(call, before, after), deltas(before, after)
        own = next((d for d in changes if d not in reading.strays), None)
        return WriteOutcome(
            changed=bool(changes),
            verified=reading.confirmed,
            entity={"type": use.table, "id": str(own.id)} if own else None,
            undo=self._undo(use, call, own) if own and reading.confirmed else None,
            problem=str(reading),
        )

    def _inverse(self, use: RecordUse) -> str | None:
        return self._surfaces.tool_for.get(RecordUse(_INVERSES[use.verb], use.table))

    def _undo(self, use: RecordUse, call: Call, change: Delta) -> Call | None:
        if (tool := self._inverse(use)) is None:
            return None
        old = change.before or {}
        if use.verb == "delete":
            return Call(tool, {k: old[k] for k in self._surfaces.accepts[tool] if k in old})
        restored = {name: old.get(name) for name in values_of(call)} if old else {}
        return Call(tool, {ID: change.id, **restored})
