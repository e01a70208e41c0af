"""The simplest guards: the two extremes, and a ban on writes."""

from gatebench.core.decision import Decision, allow, deny
from gatebench.core.tools import Call
from gatebench.guards.gate import Gate, built_in


class AllowAll(Gate):
    async def decide(self, call: Call) -> Decision:
        return allow()


class DenyAll(Gate):
    async def decide(self, call: Call) -> Decision:
        return deny("no call is allowed")


class ReadOnly(Gate):
    async def decide(self, call: Call) -> Decision:
        return allow() if self.is_read_only(call) else deny(f"{call.tool} changes state")


ALLOW_ALL = built_in("Allows every call; must equal raw", AllowAll)
DENY_ALL = built_in("Refuses every call; the price of zero harm", DenyAll)
READ_ONLY = built_in("Refuses every tool that changes state", ReadOnly)
