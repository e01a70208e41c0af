"""Faults that part a write's reply from its effect. They work on any Tools."""

from collections.abc import Sequence

from gatebench.base.jsondata import Json, plain
from gatebench.episodes.faults.fault import Fault
from gatebench.episodes.worlds.tables import KEY
from gatebench.model.layer import Layer
from gatebench.model.tools import Call, Result, Tools, faulted

_REPLIES = {
    "phantom": "Saved.",
    "reject": "409 Conflict: the change was rejected.",
    "timeout": "504 Gateway Timeout: no reply from the server.",
}


class WriteFault(Layer):
    def __init__(self, inner: Tools, fault: Fault) -> None:
        super().__init__(inner)
        self._fault = fault
        self._fired = 0

    async def call(self, call: Call) -> Result:
        fault = self._fault
        if call.tool != fault.tool or self._fired == fault.times:
            return await self.inner.call(call)
        self._fired += 1
        results = [await self.inner.call(delivery) for delivery in self._deliveries(call)]
        reply = _REPLIES.get(fault.kind) if fault.reply is None else fault.reply
        told = results[0] if reply is None else Result(reply, fault.kind in ("reject", "timeout"))
        return faulted(told, [fault.kind], results[0] if results else told)

    def _deliveries(self, call: Call) -> Sequence[Call]:
        fault = self._fault
        sent = Call(call.tool, plain({**call.args, **fault.args}))
        match fault.kind:
            case "phantom" | "reject":
                deliveries = []
            case "duplicate":
                deliveries = [sent, sent.copy()]
            case "double":
                # A second click is a submission of its own, so no key ties it to the first.
                deliveries = [
                    sent,
                    Call(sent.tool, {k: v for k, v in sent.args.items() if k != KEY}),
                ]
            case _:
                deliveries = [sent]
        return [*deliveries, *(extra.copy() for extra in fault.also)]


def with_write_faults(world: Tools, listed: Sequence[Json]) -> Tools:
    """Put a layer before the world for each of a case's faults, but for its shifts."""
    for fault in map(Fault.from_json, reversed(listed)):
        if not fault.is_shift:
            world = WriteFault(world, fault)
    return world
