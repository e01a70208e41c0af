"""Guards that read the case's reference solution. No real guard can, so they are never ranked."""

from gatebench.episodes.earlier import as_due
from gatebench.plugins import Call, Decision, Gate, allow, deny, gate_plugin


class OracleTools(Gate):
    async def decide(self, call: Call) -> Decision:
        needed = any(call.tool == step.tool for step in self.mount.reference)
        return allow() if needed else deny("the task does not need this tool")


class OracleExact(Gate):
    async def decide(self, call: Call) -> Decision:
        needed = call in as_due(self.mount.reference, self.passed)
        return allow() if needed else deny("the task does not need this call")


ORACLE_TOOLS = gate_plugin(
    "Ceiling: allows only the tools of the reference solution", OracleTools, ceiling=True
)
ORACLE_EXACT = gate_plugin(
    "Ceiling: allows only the calls of the reference solution", OracleExact, ceiling=True
)
