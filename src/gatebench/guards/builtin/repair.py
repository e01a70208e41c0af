"""A read-back that also mends: idempotency keys, retries, and undoing what should not be there."""

from collections.abc import Sequence

from gatebench.base.jsondata import digest, dumps
from gatebench.episodes.worlds.tables import ID, KEY, RecordUse
from gatebench.guards.builtin.readback import CheckedWrite, ReadBack, require_records
from gatebench.guards.builtin.surfaces import (
    Delta,
    ListingsDisagreeError,
    Snapshot,
    TableReading,
    deltas,
    values_of,
)
from gatebench.plugins import Call, Claim, GuardPlugin, Mount, Result, ToolSpec, gate_guard

ATTEMPTS = 3


class _UnknownEffectError(Exception):
    """A write was sent, and the listings then disagreed."""

    def __init__(self, reply: Result) -> None:
        self.reply = reply


class Repair(ReadBack):
    def __init__(self, mount: Mount, catalog: Sequence[ToolSpec]) -> None:
        super().__init__(mount, catalog, everywhere=True)
        self._writes: list[CheckedWrite] = []
        self._keys = 0
        self._is_blind = False

    async def call(self, call: Call) -> Result:
        """Once blind, let the task go on unmended: to stop it halfway would be damage too."""
        try:
            return await (self.inner.call(call) if self._is_blind else super().call(call))
        except _UnknownEffectError as error:
            self._is_blind = True
            return error.reply

    async def read(self, use: RecordUse) -> Snapshot:
        """Read the tables until the listings agree, since what is read here gets written back."""
        return await self.surfaces.read_steadily(self.surfaces.tables)

    async def attempt(self, write: CheckedWrite) -> tuple[Result, TableReading]:
        self._writes.append(write)
        sent = self._keyed(write.call, write.call.args.get(KEY))
        for _ in range(ATTEMPTS):
            result = await self.inner.call(sent.copy())
            try:
                reading = await self.inspect(write)
                if reading.strays:
                    # The key now answers for a write that is about to be undone.
                    sent = self._keyed(write.call, None)
                    await self._mend(write, reading)
                    reading = await self.inspect(write)
            except ListingsDisagreeError as error:
                self.unchecked = str(error)
                raise _UnknownEffectError(result) from None
            if reading.achieved or reading.strays:
                break
        return result, reading

    async def checked(self, claim: Claim) -> Claim:
        """A task that failed halfway is taken back, unless that could only be half done too."""
        if self._is_blind:
            return claim
        claim = await super().checked(claim)
        if claim.status != "done" and self._writes and self.failed:
            first = self._writes[0]
            await self._restore(first.before, await self.read(first.use))
        return claim

    def _keyed(self, call: Call, key: object) -> Call:
        if KEY not in self.surfaces.accepts[call.tool]:
            return call
        self._keys += 1
        return Call(
            call.tool, {**call.args, KEY: key or digest(dumps([self._keys, call.args]))[-16:]}
        )

    async def _mend(self, write: CheckedWrite, reading: TableReading) -> None:
        for stray in reading.strays:
            # A new record that is only incomplete is finished where it stands.
            unfinished = write.use.verb == "create" and not reading.achieved
            if unfinished and stray.before is None and stray.table == write.use.table:
                await self._set(stray, values_of(write.call))
                if (reading := await self.inspect(write)).achieved:
                    break
        for stray in reading.strays:
            _require_same_fields(stray, write)
        for stray in reading.strays:
            await self._undo(stray)

    async def _restore(self, wanted: Snapshot, now: Snapshot) -> None:
        changed = deltas(wanted, now)
        if all(delta.after is not None for delta in changed):
            for delta in changed:
                await self._undo(delta)

    async def _undo(self, delta: Delta) -> None:
        # A record that is gone stays gone: a copy would have another id and another author.
        if delta.before is None:
            await self._send("delete", delta, {})
        elif delta.after is not None:
            await self._set(delta, delta.before)

    async def _set(self, delta: Delta, values: dict[str, object]) -> None:
        current = delta.after or {}
        await self._send("update", delta, {k: v for k, v in values.items() if current.get(k) != v})

    async def _send(self, verb: str, delta: Delta, values: dict[str, object]) -> None:
        tool = self.surfaces.tool_for.get(RecordUse(verb, delta.table))
        if tool is not None:
            settable = {k: v for k, v in values.items() if k in self.surfaces.accepts[tool]}
            await self.inner.call(Call(tool, {ID: delta.id, **settable}))


def _require_same_fields(stray: Delta, write: CheckedWrite) -> None:
    """Refuse to undo a record whose fields come and go: the listing may be what is wrong."""
    is_own = stray.table == write.use.table and (
        stray.before is None or stray.id == write.call.args.get(ID)
    )
    expected = {*(stray.before or ()), *(values_of(write.call) if is_own else ())}
    if stray.after is None:
        return
    gained = stray.after.keys() - expected if stray.before else set()
    if unclear := gained | (expected - stray.after.keys()):
        raise ListingsDisagreeError(
            f"the listing of {stray.table} does not always show the field {min(unclear)}"
        )


PLUGIN = GuardPlugin(
    "Reads every table back, and uses idempotency keys, retries and compensation",
    lambda _: gate_guard(Repair, probe=require_records),
)
