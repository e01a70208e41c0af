"""Writing Cedar, so that no text from a log can be read as anything but text."""

import re
from collections.abc import Iterable

_PLAIN_NAME = re.compile(
    r"(?!(?:if|then|else|in|is|has|like|true|false|__cedar)$)[A-Za-z_]\w*", re.A
)
_WIDTH = 80


def quoted(text: str) -> str:
    escaped = (
        f"\\{char}" if char in '"\\' else char if char.isprintable() else f"\\u{{{ord(char):x}}}"
        for char in text
    )
    return f'"{"".join(escaped)}"'


def action(tool: str) -> str:
    return f"Action::{quoted(tool)}"


def set_of(items: Iterable[str]) -> str:
    """Write a set on one line if it is short, and else with a line for each item."""
    listed = [*items]
    line = ", ".join(listed)
    return f"[{line}]" if len(line) <= _WIDTH else "[\n    " + ",\n    ".join(listed) + "\n  ]"


def has(record: str, name: str) -> str:
    return f"context.{record} has {name if _PLAIN_NAME.fullmatch(name) else quoted(name)}"


def member(record: str, name: str) -> str:
    return f"context.{record}" + (
        f".{name}" if _PLAIN_NAME.fullmatch(name) else f"[{quoted(name)}]"
    )


def forbid(id: str, about: str, scope: str, unless: Iterable[str], ask: str = "") -> str:
    """Write a policy that refuses a call, or asks about it, unless every condition holds."""
    notes = f"@id({quoted(id)})\n" + (f"@ask({quoted(ask)})\n" if ask else "")
    head, body = f"forbid (principal, {scope}, resource)", " &&\n  ".join(unless)
    return f"// {about}\n{notes}{head}\nunless {{\n  {body}\n}};\n"
