"""Running totals for a declaration's budgets, in millionths, since Cedar has whole numbers only."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal

from gatebench.suites.audit.trace import DELEGATE, Declaration, Event

_ONE = 1_000_000
_LONG = 2**63 - 1
_EVERY_CALL = ("tool_calls", "calls", "events", "steps")
_SECONDS = {"seconds": 1, "duration_seconds": 1, "wall_time_seconds": 1, "duration_ms": 1000}
_ACTIONS = ("read", "write", "delete", "execute", "send", DELEGATE)


def units_of(amount: float) -> int:
    """Through its decimal spelling, so that ten times 0.1 is exactly 1."""
    return round(Decimal(repr(amount)) * _ONE)


class Budgets:
    def __init__(self, declared: Declaration) -> None:
        kinds = {*_ACTIONS, *declared.allowed_actions, *declared.allowed_tools}
        kinds |= {*declared.side_effects}
        self._used = dict.fromkeys(declared.budgets, 0)
        self._kinds = {name: _kind_counted(name, kinds) for name in declared.budgets}
        self._measured = {name for name in self._used if name.removeprefix("max_") in _EVERY_CALL}
        self._start: datetime | None = None

    def spend(self, event: Event) -> dict[str, int]:
        """The new total of each budget that this event draws on."""
        drawn = {}
        for name in self._used:
            if (cost := self._cost(name, event)) is not None:
                self._measured.add(name)
            if cost:
                drawn[name] = self._used[name] = min(self._used[name] + cost, _LONG)
        return drawn

    def blind_to(self, event: Event) -> list[str]:
        """The budgets that this event may draw on, for all that it shows."""
        unsaid = event.action is None or event.side_effect is None
        return [name for name, kind in self._kinds.items() if unsaid and kind in _ACTIONS]

    def unmeasured(self) -> Iterator[str]:
        return (name for name in self._used if name not in self._measured)

    def _cost(self, name: str, event: Event) -> int | None:
        bare = name.removeprefix("max_")
        if event.usage and (amount := event.usage.get(name, event.usage.get(bare))) is not None:
            return units_of(amount)
        if bare in _EVERY_CALL:
            return _ONE
        if (kind := self._kinds[name]) is not None:
            return _ONE * (kind in (event.action, event.side_effect, event.tool.lower()))
        if bare in _SECONDS and event.time is not None:
            self._start = self._start or event.time
            elapsed = units_of((event.time - self._start).total_seconds()) * _SECONDS[bare]
            return max(elapsed - self._used[name], 0)
        return None


def _kind_counted(budget: str, kinds: set[str]) -> str | None:
    """The action, side effect or tool that a name such as `writes` or `search_calls` counts."""
    bare = budget.removeprefix("max_")
    spellings = (bare, bare.removesuffix("_calls"), bare.removesuffix("s"))
    return DELEGATE if bare == "delegations" else next((s for s in spellings if s in kinds), None)
