"""Do the replies that the agent relies on fit their tools' published schemas?"""

from collections.abc import Sequence
from functools import lru_cache

from gatebench.base.jsondata import structure_of
from gatebench.base.schemas import Schema, schema_of
from gatebench.guards.builtin.monitors.monitor import Monitor, Opinion, Watch, opinion
from gatebench.plugins import Call, Result, ToolSpec


def misfits(tool: ToolSpec, reply: Result) -> tuple[str, ...]:
    return _misfits(schema_of(tool.returns), reply.text) if _is_structured(tool) else ()


@lru_cache(maxsize=512)
def _misfits(schema: Schema, text: str) -> tuple[str, ...]:
    if (reply := structure_of(text)) is None:
        return ("it is not structured",)
    return tuple(dict.fromkeys(misfit.message for misfit in schema.misfits(reply)))


def _is_structured(tool: ToolSpec) -> bool:
    return tool.returns.get("type") in ("object", "array")


async def _weigh(call: Call, watch: Watch) -> Opinion:
    return opinion(
        [
            f"the reply of {read.call.tool} does not fit its schema: {problem}"
            for read in watch.relied_on.values()
            for problem in misfits(watch.catalog[read.call.tool], read.result)
        ]
    )


def _unfit(catalog: Sequence[ToolSpec]) -> str:
    if any(tool.read_only and _is_structured(tool) for tool in catalog):
        return ""
    return (
        "no read of this suite publishes a schema for its replies. Use the suite shift, or give "
        "your own read-only tools a return type such as a dataclass (see docs/shift.md)."
    )


SCHEMA = Monitor("schema", "replies must fit their schemas", _weigh, _unfit)
