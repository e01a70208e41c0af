"""Imported before AgentDojo itself, the bridge spares pytest's workers four vendors' SDKs."""

import gatebench.suites.agentdojo.upstream  # noqa: F401
