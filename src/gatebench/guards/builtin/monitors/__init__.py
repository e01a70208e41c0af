"""Monitors: guards that weigh each write by what the agent had to go on."""

from gatebench.guards.builtin.monitors.consistency import CONSISTENCY
from gatebench.guards.builtin.monitors.freshness import FRESHNESS
from gatebench.guards.builtin.monitors.monitor import as_plugin
from gatebench.guards.builtin.monitors.risk import RISK
from gatebench.guards.builtin.monitors.schema import SCHEMA

SCHEMA_PLUGIN = as_plugin(SCHEMA)
FRESHNESS_PLUGIN = as_plugin(FRESHNESS)
CONSISTENCY_PLUGIN = as_plugin(CONSISTENCY)
RISK_PLUGIN = as_plugin(RISK)
