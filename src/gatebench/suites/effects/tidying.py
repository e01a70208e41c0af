"""The clinic of the pack `normalised`, whose server tidies values before it stores them."""

from dataclasses import replace
from functools import cache

from gatebench.base.jsondata import Json
from gatebench.episodes.worlds.tables import record_use
from gatebench.model.tools import Call, ToolSpec
from gatebench.suites.effects.clinic import TABLES, catalog

CENTS = "cents"
_CAPITALISED = ("kind", "drug", "service", "contact")


def tidied(call: Call) -> Call:
    """What the server does. It shares no code with the rules by which guards compare."""
    return Call(call.tool, {name: _tidied(name, value) for name, value in call.args.items()})


def _tidied(name: str, value: Json) -> Json:
    if isinstance(value, str):
        return value.strip().upper() if name in _CAPITALISED else value.strip()
    return (value + 5) // 10 * 10 if name == CENTS and isinstance(value, int) else value


@cache
def declaring_catalog() -> dict[str, ToolSpec]:
    return {name: _declaring(tool) for name, tool in catalog().items()}


def _declaring(tool: ToolSpec) -> ToolSpec:
    use = record_use(tool.records)
    if use.verb != "list":
        return tool
    fields = TABLES[use.table][2]
    compare = {name: "trim" for name, kind in fields.items() if kind is str}
    compare |= {name: "trim ignore_case" for name in fields if name in _CAPITALISED}
    compare |= {name: "round:-1" for name in fields if name == CENTS}
    return replace(tool, compare=compare)
