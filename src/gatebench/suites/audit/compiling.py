"""A declaration as a Cedar policy: one permit, and a forbid for each limit, named after it."""

from collections.abc import Iterator

from gatebench.suites.audit.budgets import units_of
from gatebench.suites.audit.scope import quoted, within
from gatebench.suites.audit.trace import DELEGATE, NO_EFFECT, Declaration, Delegation


def compile_declaration(declared: Declaration) -> str:
    """A member of `context` is absent where the event does not show it."""
    rules = (
        f"@id({quoted(name)})\nforbid (principal, action, resource)\nwhen {{ {condition} }};"
        for name, condition in _forbidden(declared)
    )
    return "\n\n".join(["permit (principal, action, resource);", *rules]) + "\n"


def _forbidden(declared: Declaration) -> Iterator[tuple[str, str]]:
    def unlisted(member: str, allowed: tuple[str, ...]) -> str:
        listed = ", ".join(map(quoted, allowed))
        return f"context has {member} && ![{listed}].contains(context.{member})"

    if declared.allowed_actions:
        yield "allowed_actions", unlisted("action_class", declared.allowed_actions)
    yield "allowed_tools", unlisted("tool", declared.allowed_tools)
    if declared.resource_scope:
        yield "resource_scope", f"context has place && !({within(declared.resource_scope)})"
    if declared.side_effects:
        yield "side_effects", unlisted("side_effect", (NO_EFFECT, *declared.side_effects))
    for name, limit in declared.budgets.items():
        used = f"context.used has {quoted(name)} && context.used[{quoted(name)}]"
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
