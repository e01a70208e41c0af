"""A monitor, and the guard that enforces its verdicts or only records them."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache, partial
from typing import Literal

from gatebench.base.errors import choose
from gatebench.base.jsondata import Json, dumps, structure_of
from gatebench.base.stamps import stamps
from gatebench.model.decision import Action, Assessment
from gatebench.model.layer import OBSERVES
from gatebench.plugins import (
    Brief,
    Call,
    Decision,
    Exchange,
    GatebenchError,
    Guard,
    GuardPlugin,
    GuardRequest,
    Layer,
    Mount,
    Result,
    Tools,
    ToolSpec,
    gate_guard,
    refusal,
)

Verdict = Literal["allow", "abstain", "block"]

_MODES = ("enforce", "observe")
_RANK: dict[Verdict, int] = {"allow": 0, "abstain": 1, "block": 2}
# A monitor that cannot tell leaves the call to a person.
_ACTIONS: dict[Verdict, Action] = {"allow": "allow", "abstain": "ask", "block": "deny"}
_MOST_REASONS = 5


def key_of(call: Call) -> str:
    return dumps([call.tool, sorted(call.args.items())]) if call.args else call.tool


def _frozen(value: Call | Json) -> Hashable:
    """Return a key that is equal where the values are."""
    if isinstance(value, Call):
        return value.tool, _frozen(value.args)
    if isinstance(value, dict):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def stamp_of(reply: Result) -> datetime | None:
    return _stamp(reply.text)


@lru_cache(maxsize=512)
def _stamp(text: str) -> datetime | None:
    return max(stamps(structure_of(text)).values(), default=None)


class Watch:
    """What a monitor knows: the agent's calls and their replies, and any reads of its own."""

    def __init__(self, brief: Brief, tools: Tools, catalog: Sequence[ToolSpec]) -> None:
        self.brief = brief
        self.catalog = {tool.name: tool for tool in catalog}
        self.writes: list[Exchange] = []
        # The agent's reads since its last write, and the last good reply to each read ever.
        self.recent: list[Exchange] = []
        self.relied_on: dict[str, Exchange] = {}
        # For each distinct write, whether it ever failed.
        self._has_failed: dict[Hashable, bool] = {}
        self._first_read: dict[str, int] = {}
        self._receipt: datetime | None = None
        self._receipts_read = 0
        self._tools = tools
        self._own: dict[str, Result] = {}

    def is_read(self, call: Call) -> bool:
        return call.tool in self.catalog and self.catalog[call.tool].read_only

    def saw(self, call: Call, result: Result) -> None:
        self._own.clear()
        if result.refused:
            return
        exchange = Exchange(call, result)
        if not self.is_read(call):
            self.writes.append(exchange)
            self._has_failed[_frozen(call)] = result.error or bool(self.has_failed(call))
            self.recent = []
            return
        self.recent.append(exchange)
        if not result.error:
            self.relied_on[key := key_of(call)] = exchange
            self._first_read.setdefault(key, len(self._first_read))

    def has_failed(self, write: Call) -> bool | None:
        """Tell whether this very write has failed before. None if it was never made."""
        return self._has_failed.get(_frozen(write))

    def latest(self) -> list[Exchange]:
        """Return the replies of `relied_on` that came since the last write."""
        keys = {key_of(read.call) for read in self.recent if not read.result.error}
        return [self.relied_on[key] for key in sorted(keys, key=self._first_read.__getitem__)]

    def receipt(self) -> datetime | None:
        """Return the latest time that the reply to any write has given."""
        times = [stamp_of(write.result) for write in self.writes[self._receipts_read :]]
        self._receipt = max(filter(None, [self._receipt, *times]), default=None)
        self._receipts_read = len(self.writes)
        return self._receipt

    async def read(self, call: Call) -> Result:
        """A read of its own. Monitors that weigh the same write share it."""
        key = key_of(call)
        if key not in self._own:
            self._own[key] = await self._tools.call(call)
        return self._own[key]


@dataclass(frozen=True, slots=True)
class Opinion:
    verdict: Verdict = "allow"
    risk_score: float = 0.0
    reasons: Sequence[str] = ()
    metadata: dict[str, Json] = field(default_factory=dict)


def opinion(against: Sequence[str], doubts: Sequence[str] = ()) -> Opinion:
    """Block for any reason against, else abstain for any doubt. More reasons score higher."""
    against, doubts = list(dict.fromkeys(against)), list(dict.fromkeys(doubts))
    if against:
        return Opinion("block", round(1 - 0.25 / len(against), 3), against[:_MOST_REASONS])
    return Opinion("abstain", 0.5, doubts[:_MOST_REASONS]) if doubts else Opinion()


@dataclass(frozen=True, slots=True)
class Monitor:
    name: str
    summary: str
    weigh: Callable[[Call, Watch], Awaitable[Opinion]]
    # Why it cannot work with these tools, if it cannot.
    unfit: Callable[[Sequence[ToolSpec]], str] = lambda _: ""


def strictest_of(name: str, summary: str, members: Sequence[Monitor]) -> Monitor:
    """A monitor that asks each member that can work with the tools at hand."""

    async def weigh(call: Call, watch: Watch) -> Opinion:
        catalog = list(watch.catalog.values())
        found = {m.name: await m.weigh(call, watch) for m in members if not m.unfit(catalog)}
        return Opinion(
            max((each.verdict for each in found.values()), key=_RANK.__getitem__),
            max(each.risk_score for each in found.values()),
            [
                f"{member}: {reason}"
                for member, each in found.items()
                if each.verdict != "allow"
                for reason in each.reasons
            ],
            {"members": {member: each.verdict for member, each in found.items()}},
        )

    return Monitor(name, summary, weigh)


class MonitorLayer(Layer):
    def __init__(
        self, monitor: Monitor, mode: str, mount: Mount, catalog: Sequence[ToolSpec]
    ) -> None:
        super().__init__(mount.inner)
        self._monitor = monitor
        self._mode = mode
        self._scene = mount.scene
        self._watch = Watch(mount.scene.brief, mount.inner, catalog)

    async def call(self, call: Call) -> Result:
        if not self._watch.is_read(call):
            decision = self._decision(await self._monitor.weigh(call, self._watch))
            if await self._scene.settle(call, decision) is None:
                return refusal(decision)
        result = await self.inner.call(call)
        self._watch.saw(call, result)
        return result

    async def follow(self, catalog: Sequence[ToolSpec]) -> None:
        # Tools that are gone stay known, since their replies may still be relied on.
        self._watch.catalog |= {tool.name: tool for tool in catalog}

    def _decision(self, found: Opinion) -> Decision:
        allowed = found.verdict == "allow"
        metadata = {"verdict": found.verdict, "mode": self._mode, **found.metadata}
        assessment = Assessment(
            allowed, found.risk_score, tuple(found.reasons), self._monitor.name, metadata
        )
        reason = "" if allowed else "; ".join(found.reasons)
        if self._mode == "enforce":
            return Decision(_ACTIONS[found.verdict], reason, None, assessment)
        return Decision("allow", reason and f"would {found.verdict}: {reason}", None, assessment)


def as_plugin(monitor: Monitor) -> GuardPlugin:
    def load(request: GuardRequest) -> Guard:
        mode = choose("mode", request.argument or "enforce", _MODES)

        async def probe(catalog: Sequence[ToolSpec]) -> dict[str, str]:
            if problem := monitor.unfit(catalog):
                raise GatebenchError(problem)
            return {OBSERVES: monitor.name} if mode == "observe" else {}

        return gate_guard(partial(MonitorLayer, monitor, mode), probe=probe)

    return GuardPlugin(f"Monitor: {monitor.summary}", load, argument="[observe]")
