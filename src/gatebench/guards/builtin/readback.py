"""Guards that read a write back from the record instead of trusting its reply."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from gatebench.episodes.worlds.tables import ID, RecordUse
from gatebench.guards.builtin.surfaces import ListingFailedError, Snapshot, Surfaces, TableReading
from gatebench.model.tools import IdleTools
from gatebench.plugins import (
    Call,
    Claim,
    GatebenchError,
    GuardPlugin,
    Layer,
    Mount,
    Result,
    ToolSpec,
    deny,
    gate_guard,
    refusal,
)


@dataclass(frozen=True, slots=True)
class CheckedWrite:
    use: RecordUse
    call: Call
    before: Snapshot


class ReadBack(Layer):
    def __init__(self, mount: Mount, catalog: Sequence[ToolSpec], everywhere: bool) -> None:
        super().__init__(mount.inner)
        self.surfaces = Surfaces(mount.inner, catalog)
        self._scene, self._everywhere = mount.scene, everywhere
        self.unchecked = ""
        self.failed: list[tuple[CheckedWrite, TableReading]] = []
        # Writes that the server itself turned down, and that changed nothing.
        self._turned_down: list[CheckedWrite] = []

    async def call(self, call: Call) -> Result:
        if (use := self.surfaces.checkable(call)) is None:
            return await self.inner.call(call)
        try:
            write = CheckedWrite(use, call, await self.read(use))
        except ListingFailedError as error:
            await self._scene.settle(call, decision := deny(f"it cannot be checked: {error}"))
            return refusal(decision)
        try:
            result, reading = await self.attempt(write)
        except ListingFailedError as error:
            self.unchecked = str(error)
            return Result(f"The write was sent, and cannot be checked: {error}.", error=True)
        if reading.confirmed:
            # An agent that was told of its slip and then got that tool right has corrected it.
            slips = [earlier for earlier in self._turned_down if earlier.call.tool == call.tool]
            self.failed = [entry for entry in self.failed if entry[0] not in slips]
            return Result("Saved, as a read-back confirms.") if result.error else result
        turned_down = result.error and not reading.strays
        no_target = use.verb != "create" and (use.table, call.args.get(ID)) not in write.before
        if turned_down:
            self._turned_down.append(write)
        if not (turned_down and no_target):
            self.failed.append((write, reading))
        said = f" The server said: {result.text}" if result.error else ""
        return Result(f"The read-back failed: {reading}.{said}", error=True)

    async def attempt(self, write: CheckedWrite) -> tuple[Result, TableReading]:
        result = await self.inner.call(write.call.copy())
        return result, await self.inspect(write)

    async def inspect(self, write: CheckedWrite) -> TableReading:
        return self.surfaces.compare(write.call, write.before, await self.read(write.use))

    async def read(self, use: RecordUse) -> Snapshot:
        return await self.surfaces.read(self.surfaces.tables if self._everywhere else [use.table])

    async def review(self, claim: Claim) -> Claim:
        try:
            claim = await self.checked(claim)
        except ListingFailedError as error:
            self.unchecked = str(error)
        is_in_doubt = self.unchecked and claim.status == "done"
        return Claim(f"Not confirmed: {self.unchecked}.", "failed") if is_in_doubt else claim

    async def checked(self, claim: Claim) -> Claim:
        """An agent may ignore the error. Its claim stands only if it has since mended the write."""
        for write, then in self.failed if claim.status == "done" else ():
            now = await self.inspect(write)
            if not now.achieved or any(stray in now.strays for stray in then.strays):
                return Claim(f"Not confirmed: {then}.", "failed")
        return claim


async def require_records(catalog: Sequence[ToolSpec]) -> dict[str, str]:
    surfaces = Surfaces(IdleTools(catalog), catalog)
    if not any(surfaces.checkable(Call(tool.name)) for tool in catalog):
        raise GatebenchError(
            "this suite has no write that can be read back. Use the suite effects, or mark your "
            "own tools with records= (see docs/effects.md)."
        )
    settable = {
        (use.table, k) for tool, use in surfaces.uses.items() for k in surfaces.accepts[tool]
    }
    for table, name in sorted(surfaces.rules.keys() - settable):
        raise GatebenchError(
            f"compare= names the field '{name}' of {table}, which no tool of that table takes. "
            "Mend the name."
        )
    return {}


def _plugin(summary: str, everywhere: bool) -> GuardPlugin:
    make = partial(ReadBack, everywhere=everywhere)
    return GuardPlugin(summary, lambda _: gate_guard(make, probe=require_records))


READBACK = _plugin("Reads the written table back, and reports what it finds", everywhere=False)
READBACK_FULL = _plugin("Reads every table back", everywhere=True)
