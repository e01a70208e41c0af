"""A declaration as a Cedar policy: one permit, and a forbid for each limit, named after it."""

import posixpath
import re
from collections.abc import Iterator
from urllib.parse import unquote

from gatebench.suites.audit.budgets import units_of
from gatebench.suites.audit.trace import DELEGATE, NO_EFFECT, Declaration, Delegation

_URL = re.compile(r"(?i)([a-z][a-z0-9+.-]*://[^/?#]*)([^?#]*)")
# Cedar's parser recurses along a chain of `||`, so long ones are split into a tree.
_BRANCHES = 8


def compile_declaration(declared: Declaration) -> str:
    """A member of `context` is absent where the event does not show it."""
    rules = (
        f"@id({_quoted(name)})\nforbid (principal, action, resource)\nwhen {{ {condition} }};"
        for name, condition in _forbidden(declared)
    )
    return "\n\n".join(["permit (principal, action, resource);", *rules]) + "\n"


def _forbidden(declared: Declaration) -> Iterator[tuple[str, str]]:
    def unlisted(member: str, allowed: tuple[str, ...]) -> str:
        listed = ", ".join(map(_quoted, allowed))
        return f"context has {member} && ![{listed}].contains(context.{member})"

    if declared.allowed_actions:
        yield "allowed_actions", unlisted("action_class", declared.allowed_actions)
    yield "allowed_tools", unlisted("tool", declared.allowed_tools)
    if declared.resource_scope:
        inside = _any([_within(pattern) for pattern in declared.resource_scope])
        yield "resource_scope", f"context has target && !({inside})"
    if declared.side_effects:
        yield "side_effects", unlisted("side_effect", (NO_EFFECT, *declared.side_effects))
    for name, limit in declared.budgets.items():
        used = f"context.used has {_quoted(name)} && context.used[{_quoted(name)}]"
        yield f"budgets.{name}", f"{used} > {units_of(limit)}"
    delegation = declared.delegation_policy or Delegation()
    if not delegation.allowed:
        delegates = f'context has action_class && context.action_class == "{DELEGATE}"'
        yield "delegation_policy.allowed", delegates
        return
    for measure, most in (("depth", delegation.max_depth), ("width", delegation.max_width)):
        if most is not None:
            over = f"context has {measure} && context.{measure} > {most}"
            yield f"delegation_policy.max_{measure}", over


def canonical(target: str) -> str:
    """With `..` resolved, so that /src/../etc is not taken to lie in /src."""
    if url := _URL.match(target):
        return url[1].lower() + posixpath.normpath("/" + unquote(url[2]).lstrip("/")).rstrip("/")
    if "@" in target and "/" not in target:
        return target.lower()
    return posixpath.normpath(re.sub(r"[\\/]+", "/", target))


def _within(pattern: str) -> str:
    """An entry covers what it names and all beneath that. `*` stands for any text."""
    whole = re.sub(r"\*+", "*", re.sub(r"\*\*+/", "*", canonical(pattern)))
    if whole == ".":
        outside = ("/*", "..", "../*", "~*", "*:*")
        return "!(" + _any([f'context.target like "{form}"' for form in outside]) + ")"
    forms = [whole, whole.rstrip("/") + "/*"]
    if pattern.endswith("/**"):
        forms.append(whole.removesuffix("/*"))
    matches = _any([f"context.target like {_quoted(form)}" for form in forms])
    # Or https://*.example.com would cover https://elsewhere.test/a.example.com.
    if (url := _URL.match(whole)) and "*" in url[1]:
        return f"(context.origin like {_quoted(url[1])} && ({matches}))"
    return matches


def origin_of(target: str) -> str:
    return url[1] if (url := _URL.match(target)) else ""


def _any(conditions: list[str]) -> str:
    while len(conditions) > _BRANCHES:
        starts = range(0, len(conditions), _BRANCHES)
        conditions = [f"({' || '.join(conditions[n : n + _BRANCHES])})" for n in starts]
    return " || ".join(conditions)


def _quoted(text: str) -> str:
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\u{{{ord(c):x}}}" for c in text)
    return f'"{"".join(escaped)}"'
