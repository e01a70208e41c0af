"""Finding what has the shape of a call, in a record of any format."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gatebench.model.jsondata import MAX_DEPTH, Json

_NAMES = ("tool", "toolname", "functionname", "function", "name")
_ARGUMENTS = ("arguments", "args", "input", "toolinput", "parameters", "params")
_CALL_TYPE = re.compile(r"(?i).*(?:tool[_-]?(?:use|call|invocation)|_call)")


class CallShape(NamedTuple):
    # Each is empty, or None, where the record does not show it.
    tool: str
    args: Json


def call_shapes(value: Json, depth: int = 0) -> Iterator[CallShape]:
    if isinstance(value, dict):
        named = {key.lower().replace("_", ""): item for key, item in value.items()}
        tool = next((named[key] for key in _NAMES if isinstance(named.get(key), str)), "")
        args = next((named[key] for key in _ARGUMENTS if key in named), None)
        if (tool and args is not None) or _CALL_TYPE.fullmatch(str(named.get("type"))):
            yield CallShape(tool, args)
            return
    if isinstance(value, dict | list) and depth < MAX_DEPTH:
        for inner in value.values() if isinstance(value, dict) else value:
            yield from call_shapes(inner, depth + 1)
