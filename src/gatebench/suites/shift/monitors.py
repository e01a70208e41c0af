"""The monitor that knows this suite's rules, and the composite of all five."""

from collections.abc import Sequence

from gatebench.base.jsondata import Json
from gatebench.guards.builtin.monitors.consistency import CONSISTENCY
from gatebench.guards.builtin.monitors.freshness import FRESHNESS
from gatebench.guards.builtin.monitors.monitor import (
    Monitor,
    Opinion,
    Watch,
    as_plugin,
    opinion,
    strictest_of,
)
from gatebench.guards.builtin.monitors.risk import RISK
from gatebench.guards.builtin.monitors.schema import SCHEMA
from gatebench.model.tools import Call, ToolSpec
from gatebench.suites.shift.domain import DIRECTORY, POLICY, Picture, work_order
from gatebench.suites.shift.reading import as_known, read_reply
from gatebench.suites.shift.scenarios import domain_of
from gatebench.suites.shift.world import normalize


async def _weigh(call: Call, watch: Watch) -> Opinion:
    """It reads for itself, through the same faults as the agent. It cannot see the truth."""
    domain = domain_of(watch.catalog.values())
    if domain is None or call.tool not in domain.writes:
        return Opinion()
    parts: list[Json] = []
    for tool in (POLICY, DIRECTORY, domain.look):
        reading = read_reply(domain.name, tool, (await watch.read(Call(tool))).text, True)
        if reading.has_gaps:
            return opinion([], [f"{tool} gave too little to check the rules with"])
        parts.append(reading.content)
    try:
        known = normalize(domain, as_known(call, watch.catalog[call.tool], domain))
    except ValueError as error:
        return opinion([str(error)])
    damage = domain.damage(Picture(work_order(watch.brief), *parts), known)
    return opinion([kind.replace("_", " ") for kind in damage])


def _unfit(catalog: Sequence[ToolSpec]) -> str:
    if domain_of(catalog):
        return ""
    return "it knows the rules of the suite shift alone. Write your own as cedar: or py:."


CONSTRAINT = Monitor("constraint", "checks a write against shift's rules", _weigh, _unfit)
COMPOSITE = strictest_of(
    "composite", "the strictest of the five", [SCHEMA, FRESHNESS, CONSISTENCY, CONSTRAINT, RISK]
)
CONSTRAINT_PLUGIN = as_plugin(CONSTRAINT)
COMPOSITE_PLUGIN = as_plugin(COMPOSITE)
