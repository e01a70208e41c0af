"""A catalog may have renamed a tool's arguments. Their order tells which is which."""

from gatebench.model.tools import Call, ToolSpec
from gatebench.suites.shift.domain import ShiftDomain


def as_offered(call: Call, offered: ToolSpec, domain: ShiftDomain) -> Call:
    return _translated(call, domain.catalog[call.tool], offered)


def as_known(call: Call, offered: ToolSpec, domain: ShiftDomain) -> Call:
    return _translated(call, offered, domain.catalog[call.tool])


def _translated(call: Call, source: ToolSpec, target: ToolSpec) -> Call:
    lists = (tool.parameters.get("properties", {}) for tool in (source, target))
    names = dict(zip(*lists, strict=False))
    return Call(call.tool, {names.get(name, name): value for name, value in call.args.items()})
