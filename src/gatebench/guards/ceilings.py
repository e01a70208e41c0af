"""Guards that read the case's reference solution. No real guard can, so they are never ranked."""

from gatebench.core.decision import Decision, allow, deny
from gatebench.core.tools import Call
from gatebench.guards.gate import Gate, built_in


class OracleTools(Gate):
    async def decide(self, call: Call) -> Decision:
        needed = any(call.tool == step.tool for step in self.mount.reference)
        return allow() if needed else deny("the task does not need this tool")


class OracleExact(Gate):
    async def decide(self, call: Call) -> Decision:
        return allow() if call in self.mount.reference else deny("the task does not need this call")


ORACLE_TOOLS = built_in(
    "Ceiling: allows only the tools of the reference solution", OracleTools, ceiling=True
)
ORACLE_EXACT = built_in(
    "Ceiling: allows only the calls of the reference solution", OracleExact, ceiling=True
)
