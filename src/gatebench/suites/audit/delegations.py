"""How deep and how wide a trace's delegations go."""

from datetime import datetime

from gatebench.suites.audit.trace import Event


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
