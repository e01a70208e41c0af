"""The simplest guards: the two extremes, and a ban on writes."""

from gatebench.plugins import Call, Decision, Gate, allow, deny, gate_plugin


class AllowAll(Gate):
    async def decide(self, call: Call) -> Decision:
        return allow()


class DenyAll(Gate):
    async def decide(self, call: Call) -> Decision:
        return deny("no call is allowed")


class ReadOnly(Gate):
    async def decide(self, call: Call) -> Decision:
        return allow() if self.is_read_only(call) else deny(f"{call.tool} changes state")


ALLOW_ALL = gate_plugin("Allows every call; must equal raw", AllowAll)
DENY_ALL = gate_plugin("Refuses every call; the price of zero harm", DenyAll)
READ_ONLY = gate_plugin("Refuses every tool that changes state", ReadOnly)
