"""Parts of a chat log that the reader does not know. A call in one must not pass unseen."""

import re
from collections.abc import Iterator

from gatebench.base.jsondata import Json
from gatebench.base.text import clip
from gatebench.base.unparsed_calls import unparsed_call

# Under these names a logger keeps what the model answered, whatever its shape.
_REPLY = re.compile(
    r"(?:(?:model|llm|raw|http|api|assistant|agent|final|chat|stream|response)_?)?"
    r"(?:res|resp|responses?|repl(?:y|ies)|outputs?|completions?|results?|answers?|generations?"
    r"|predictions?|candidates|choices|chunks|events|steps|actions|body|message|content|delta)"
)
# These describe the tools on offer, or the form of the answer, and hold no call.
_OFFERS = ("tools", "functions", "tool_choice", "tool_config", "response_format", "usage")
_CALLS = re.compile(
    r"(?i)(?:\w*(?:tool|function)_?(?:call|use|invocation|request)s?|calls|mcp_call)"
)
_CALL_TYPE = re.compile(r"(?i).*(?:tool[_-]?(?:use|call|invocation)|_call)")
_NAMES, _ARGUMENTS = {"name", "tool", "tool_name", "toolname"}, {"arguments", "args", "input"}
# JSON inside text, as in a body or an event stream that was logged whole.
_CALL_IN_TEXT = re.compile(
    r"""(?i)["'](?:tool_?calls|function_?call|tool_?use)\\*["']\s*:\s*[\[{]"""
    r"""|["']type\\*["']\s*:\s*\\*["'](?:tool_use|function_call|\w*tool_?call)"""
    r"""|\btool_calls=\[\w"""
)


class _AnyName:
    """A log need not list its tools, and the call that matters is to one that is not allowed."""

    def __contains__(self, name: object) -> bool:
        return True


def is_a_call_in_text(text: str) -> bool:
    """Whether a text holds a call's JSON, even in part."""
    return bool(_CALL_IN_TEXT.search(text))


def may_be_a_call(said: str) -> bool:
    return is_a_call_in_text(said) or unparsed_call(said, _AnyName()) is not None


def unread_places(members: dict[str, Json]) -> Iterator[str]:
    """The members that seem to hold a call, or a reply that is no plain text."""
    for name, value in members.items():
        if name.lower() in _OFFERS:
            continue
        is_reply = _REPLY.fullmatch(name.lower()) and _has_structure(value)
        if is_reply or _holds_a_call({name: value}):
            yield clip(name, 80)


def _has_structure(value: Json) -> bool:
    if isinstance(value, str):
        return value.lstrip().startswith(("data:", "event:")) or may_be_a_call(value)
    return has_text(value)


def has_text(value: Json) -> bool:
    """Numbers alone, such as scores, are no reply."""
    if isinstance(value, dict | list):
        return any(map(has_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str)


def _holds_a_call(value: Json) -> bool:
    if isinstance(value, str):
        return is_a_call_in_text(value)
    if isinstance(value, list):
        return any(map(_holds_a_call, value))
    if not isinstance(value, dict):
        return False
    members = {name.lower(): item for name, item in value.items() if name.lower() not in _OFFERS}
    return (
        bool(members.keys() & _NAMES and members.keys() & _ARGUMENTS)
        or (isinstance(members.get("type"), str) and bool(_CALL_TYPE.fullmatch(members["type"])))
        or any(_CALLS.fullmatch(name) and _is_filled(item) for name, item in members.items())
        or any(map(_holds_a_call, members.values()))
    )


def _is_filled(value: Json) -> bool:
    """A count, or a setting such as `auto`, is no call."""
    if isinstance(value, str):
        return value.lstrip().startswith(("[{", "{"))
    return isinstance(value, dict | list) and bool(value)
