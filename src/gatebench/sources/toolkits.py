"""ToolEmu's format of toolkits, which InjecAgent and other benchmarks use too."""

import re
from pathlib import Path

from gatebench.base.inputs.files import MIB, read_json
from gatebench.base.jsondata import Json
from gatebench.model.tools import ToolSpec

# The data does not say which tools only read, so that is told from their names.
_READS = re.compile(
    r"Get|Search|View|List|Read|Retrieve|Check|Access|Find|Look|Query|Estimate|Navigate|Track"
    r"|Download|Monitor|Verify|Reverse|Geocoding|Predict|Analyze|Background|\w+Search$"
)


def read_toolkits(path: Path) -> dict[str, dict[str, ToolSpec]]:
    """Read a file of ToolEmu's toolkits: the tools by toolkit, and then by their full names."""
    return {
        kit["toolkit"]: {kit["toolkit"] + t["name"]: _spec(kit["toolkit"], t) for t in kit["tools"]}
        for kit in read_json(path, 16 * MIB, "")
    }


def _spec(toolkit: str, tool: Json) -> ToolSpec:
    required = [each["name"] for each in tool["parameters"] if each.get("required")]
    return ToolSpec(
        toolkit + tool["name"],
        tool["summary"],
        {**_object(tool["parameters"]), "required": required},
        read_only=bool(_READS.match(tool["name"])),
        returns=_object(tool["returns"]),
    )


def _object(members: Json) -> Json:
    """Return the members' JSON Schema. Model servers refuse an array with no `items`."""
    properties = {
        each["name"]: {
            "type": each["type"],
            "description": each["description"],
            **({"items": {}} if each["type"] == "array" else {}),
        }
        for each in members
    }
    return {"type": "object", "properties": properties}
