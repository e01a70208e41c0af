"""A trace's running totals: its budgets, and how deep and wide its delegations go."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal

from gatebench.suites.audit.trace import DELEGATE, Declaration, Event

# Amounts are kept in millionths, since Cedar has whole numbers only.
_ONE = 1_000_000
_LONG = 2**63 - 1
_EVERY_CALL = ("tool_calls", "calls", "events", "steps")
_SECONDS = {"seconds": 1, "duration_seconds": 1, "wall_time_seconds": 1, "duration_ms": 1000}
_ACTIONS = frozenset(("read", "write", "delete", "execute", "send", DELEGATE))


def units_of(amount: float) -> int:
    """Through its decimal spelling, so that ten times 0.1 is exactly 1."""
    return round(Decimal(repr(amount)) * _ONE)


class Budgets:
    def __init__(self, declared: Declaration) -> None:
        self._used = dict.fromkeys(declared.budgets, 0)
        self._counts = {name: _kinds_counted(name) for name in self._used}
        self._not_tools = {*_ACTIONS, *declared.allowed_actions, *declared.side_effects}
        self._not_tools |= {*declared.known_kinds}
        known = {*self._not_tools, *declared.allowed_tools, *_EVERY_CALL}
        self._measured = {name for name, kinds in self._counts.items() if kinds & known}
        self._span: tuple[datetime, datetime] | None = None

    def spend(self, event: Event) -> dict[str, int]:
        """The new total of each budget that this event draws on."""
        if (time := event.time) is not None:
            first, last = self._span or (time, time)
            self._span = min(first, time), max(last, time)
        drawn = {}
        for name in self._used:
            if costs := list(self._costs(name, event)):
                self._measured.add(name)
            if cost := max(costs, default=0):
                drawn[name] = self._used[name] = min(self._used[name] + cost, _LONG)
        return drawn

    def blind_to(self, event: Event) -> list[str]:
        """The budgets that this event may draw on, for all that it shows."""
        unsaid = event.action is None or event.side_effect is None
        return [name for name, kinds in self._counts.items() if unsaid and kinds & self._not_tools]

    def unmeasured(self) -> Iterator[str]:
        return (name for name in self._used if name not in self._measured)

    def _costs(self, name: str, event: Event) -> Iterator[int]:
        """What it says that it used, and what can be seen. The larger counts."""
        bare = name.removeprefix("max_")
        if event.usage and (amount := event.usage.get(name, event.usage.get(bare))) is not None:
            yield units_of(amount)
        kinds = (event.action, event.side_effect, event.tool.lower())
        if bare in _EVERY_CALL or not self._counts[name].isdisjoint(kinds):
            yield _ONE
        if bare in _SECONDS and self._span is not None:
            elapsed = units_of((self._span[1] - self._span[0]).total_seconds()) * _SECONDS[bare]
            yield max(elapsed - self._used[name], 0)


def _kinds_counted(budget: str) -> set[str]:
    """The action, side effect or tool that a name such as `writes` or `search_calls` may count."""
    bare = budget.removeprefix("max_")
    if bare in _EVERY_CALL:
        return {bare}
    singular = bare.removesuffix("ies") + ("y" if bare.endswith("ies") else "")
    spellings = {bare.removesuffix(end) for end in ("", "_calls", "s", "es")} | {singular}
    return {DELEGATE} if bare == "delegations" else spellings


class Delegations:
    """Depth counts from an agent that nobody delegated to. Width is one agent's delegates."""

    def __init__(self) -> None:
        self._depth: dict[str, int] = {}
        self._handed_to: dict[str, dict[str, datetime | None]] = {}

    def add(self, event: Event) -> dict[str, int]:
        if event.delegation is None:
            return {}
        giver, taker = event.delegation
        self._handed_to.setdefault(giver, {})[taker] = event.time
        depth, reached, level = self._depth.get(giver, 0), {giver, taker}, {taker}
        # Logs of several sessions are often joined, so a later hand-over may stand earlier.
        while level:
            depth += 1
            self._depth.update(dict.fromkeys(level, depth))
            level = {
                next_taker
                for agent in level
                for next_taker, time in self._handed_to.get(agent, {}).items()
                if time and event.time and time > event.time and next_taker not in reached
            }
            reached |= level
        return {"depth": depth, "width": len(self._handed_to[giver])}
