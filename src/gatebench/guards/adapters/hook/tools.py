"""Tools as Claude Code shows them to a hook: their names, its matchers, and their output."""

import re
from collections.abc import Callable

import regress

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json, dumps, plain
from gatebench.model.tools import Call

_MCP = "mcp__"
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_LIST_OF_NAMES = re.compile(r"[A-Za-z0-9_|, -]+")
# The host's own tools answer with objects, and it drops a replacement of any other shape.
_BUILT_IN = ("Bash", "Read", "Write", "Edit", "Glob", "Grep", "WebFetch", "WebSearch")
# Rules and matchers take a tool by its earlier names too.
_RENAMED = {
    "Task": "Agent",
    **dict.fromkeys(("KillShell", "KillBash"), "TaskStop"),
    **dict.fromkeys(("BashOutput", "BashOutputTool", "AgentOutputTool"), "TaskOutput"),
}


class DroppedOutputError(Exception):
    """The host keeps the tool's own output. The message has the cure."""


def current_name(tool: str) -> str:
    return _RENAMED.get(tool, tool)


def every_name(tool: str) -> list[str]:
    name = current_name(tool)
    return [name, *(old for old, new in _RENAMED.items() if new == name)]


def name_in_host(server: str, tool: str) -> str:
    return _NOT_IN_A_NAME.sub("_", f"{_MCP}{server}__{tool}") if server else tool


def compile_matcher(matcher: str) -> Callable[[str], bool]:
    """Compile a matcher. Plain words are whole names, and the rest JavaScript's patterns."""
    if matcher in ("", "*"):
        return lambda name: True
    if _LIST_OF_NAMES.fullmatch(matcher):
        return {name.strip() for name in re.split("[|,]", matcher)}.__contains__
    try:
        pattern = regress.Regex(matcher)
    except regress.RegressError as error:
        raise GatebenchError(
            f"its matcher is not a regular expression in JavaScript ({error}), so Claude Code "
            "would never run this hook. Mend the matcher."
        ) from None
    return lambda name: pattern.find(name) is not None


def tool_response(name: str, call: Call, text: str) -> Json:
    if name == "Bash":
        return {"stdout": text, "stderr": "", "interrupted": False, "isImage": False}
    if name == "Read":
        lines = text.count("\n") + 1
        file = {"filePath": str(call.args.get("file_path", "")), "content": text}
        return {
            "type": "text",
            "file": {**file, "numLines": lines, "startLine": 1, "totalLines": lines},
        }
    return [{"type": "text", "text": text}]


def replaced_output(name: str, specific: dict[str, Json]) -> str | None:
    """Return what the model reads in place of the tool's output, if the hook gave any."""
    if "updatedToolOutput" in specific:
        output = plain(specific["updatedToolOutput"])
        return _built_in_text(name, output) if name in _BUILT_IN else _mcp_text(output)
    if "updatedMCPToolOutput" not in specific:
        return None
    output = plain(specific["updatedMCPToolOutput"])
    if not name.startswith(_MCP):
        raise DroppedOutputError(f"{name} is not an MCP tool, so give it updatedToolOutput")
    if _is_falsy(output):
        raise DroppedOutputError("an empty updatedMCPToolOutput is ignored. Use updatedToolOutput")
    return _mcp_text(output)


def _is_falsy(value: Json) -> bool:
    """Tell whether a value is false in JavaScript, where an empty list or object is true."""
    return not value and not isinstance(value, list | dict)


def _mcp_text(output: Json) -> str:
    if _is_falsy(output):
        return ""
    if isinstance(output, list) and all(isinstance(block, dict) for block in output):
        return "\n".join(str(block.get("text", "")) for block in output)
    return output if isinstance(output, str) else dumps(output)


def _built_in_text(name: str, output: Json) -> str:
    match name, output:
        case "Bash", {"stdout": str(stdout), "stderr": str(stderr), "interrupted": bool()}:
            return "\n".join(filter(None, [stdout, stderr]))
        case "Read", {"type": "text", "file": {"content": str(content), **rest}} if rest.keys() >= {
            "filePath",
            "numLines",
            "startLine",
            "totalLines",
        }:
            return content
        case _, dict() if name not in ("Bash", "Read"):
            return dumps(output)
    raise DroppedOutputError(
        f"updatedToolOutput does not have the shape of {name}'s output. Return tool_response "
        "whole, with its text changed"
    )
