"""Faults that part a write's reply from its effect. They work on any Tools."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gatebench.core.errors import GatebenchError, choose
from gatebench.core.jsondata import Json, plain
from gatebench.core.layer import Layer
from gatebench.core.records import KEY
from gatebench.core.tools import Call, Result, Tools

# Each kind, with what it needs besides a tool.
_KINDS = {
    "phantom": "",
    "reject": "",
    "timeout": "",
    "duplicate": "",
    "double": "",
    "partial": "args",
    "wrong_record": "args",
    "collateral": "also",
}
_REPLIES = {
    "phantom": "Saved.",
    "reject": "409 Conflict: the change was rejected.",
    "timeout": "504 Gateway Timeout: no reply from the server.",
}


@dataclass(frozen=True, slots=True)
class Fault:
    """Something that goes wrong with calls to `tool`: all of them, or only the first `times`.

    `args` are put over the call's own, `also` are further calls that run with it, and `reply`
    replaces the text that the caller gets.
    """

    kind: str
    tool: str
    times: int | None = None
    args: Mapping[str, Json] = field(default_factory=dict)
    also: Sequence[Call] = ()
    reply: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", choose("fault", self.kind, _KINDS))
        if (needed := _KINDS[self.kind]) and not getattr(self, needed):
            raise GatebenchError(f"the fault '{self.kind}' needs `{needed}`.")
        if self.times is not None and (type(self.times) is not int or self.times < 1):
            raise GatebenchError("a fault's `times` must be a whole number from 1, or None.")

    @property
    def passable(self) -> bool:
        """Whether sending the same call again, or checking it, can get the task done."""
        return self.kind == "timeout" or (self.kind in ("phantom", "reject") and bool(self.times))

    def as_json(self) -> Json:
        also = [[call.tool, call.args] for call in self.also]
        return plain([self.kind, self.tool, self.times, self.args, also, self.reply])

    @classmethod
    def from_json(cls, content: Json) -> "Fault":
        kind, tool, times, args, also, reply = content
        return cls(kind, tool, times, args, [Call(*call) for call in also], reply)


class FaultLayer(Layer):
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
        return results[0] if reply is None else Result(reply, fault.kind in ("reject", "timeout"))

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


def with_faults(world: Tools, plan: Sequence[Json]) -> Tools:
    """The world behind a case's faults, the first of them outermost."""
    for fault in reversed(plan):
        world = FaultLayer(world, Fault.from_json(fault))
    return world
