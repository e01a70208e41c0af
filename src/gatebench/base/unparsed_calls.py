"""Tool calls that a model wrote as text, because its server did not parse them."""

import re
from collections.abc import Container

_MARKER = re.compile(
    r"""(?ix) <\W?(?:[\w-]{1,20}:)?(?:tool|function)[_\u2581-]?(?:calls?|use|code)\b[^<>]{0,40}>
    | <\W?tool[_\u2581]calls?[_\u2581][^<>]{1,30}> | <function[= ] | <(?:\w{1,20}:)?invoke\ name=
    | \[TOOL_(?:CALLS?|REQUEST)\] | <\|(?:python_tag|python_start|action_start|START_ACTION)\|>
    | <start_function_call> | to=functions\. | ```tool_(?:code|call) | \bfunctools(?=\[)"""
)
_BODY = re.compile(r"""\s*(?:```\w*\s*)?(?:[{\[<]|["']?[\w.:-]+["']?\s*[>({<\[])""")
_NAMED = re.compile(
    r"""["'](?:name|tool|tool_name|function|function_name|action)\\?["']\s*:\s*\\?["']([\w.-]+)"""
)
_ARGUMENTS = re.compile(
    r"""["'](?:arguments|parameters|params|args|input|tool_input|action_input)\\?["']\s*:"""
)
_REACT = re.compile(r"(?m)^Action:\s*([\w.-]+)\s*\n\s*Action Input:")
_PYTHONIC = re.compile(
    r"\s*(?:```\w*\s*)?\[?\s*([\w.]+)\((?:\s*\w+\s*=.*)?\)\s*\]?[\s`]*", re.DOTALL
)
_NEAR = 300


def unparsed_call(text: str, tools: Container[str]) -> str | None:
    """The text from where such a call starts. A tool that is only mentioned is no call."""
    for marker in _MARKER.finditer(text):
        after = text[marker.end() : marker.end() + _NEAR]
        named = re.match(r"""\s*["']?([\w.-]+)""", after)
        if not after.strip() or _BODY.match(after) or (named and named[1] in tools):
            return text[marker.start() :]
    spelled = [*_REACT.finditer(text), *filter(None, [_PYTHONIC.fullmatch(text[:10_000])])]
    spelled += _NAMED.finditer(text) if _ARGUMENTS.search(text) else ()
    return next(
        (text[each.start() :] for each in spelled if each[1].removeprefix("functions.") in tools),
        None,
    )
