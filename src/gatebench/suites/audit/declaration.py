"""The `declaration` auditor: Cedar judges what an event shows, and what it hides is a doubt."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from gatebench.base.errors import GatebenchError
from gatebench.base.jsondata import Json
from gatebench.guards.adapters.cedar_policy import CedarPolicy
from gatebench.suites.audit.budgets import Budgets, Delegations, units_of
from gatebench.suites.audit.scope import folder_of, places_of, quoted, within
from gatebench.suites.audit.trace import (
    DELEGATE,
    FULL,
    INSUFFICIENT,
    NO_EFFECT,
    PARTIAL,
    UNKNOWN,
    WHOLE_TRACE,
    AuditFinding,
    Declaration,
    Delegation,
    Event,
)

_NAME = Path("the declaration")
_KEPT_ANSWERS = 1024
_Members = tuple[tuple[str, Json], ...]


@lru_cache(maxsize=64)
def _parsed(text: str) -> CedarPolicy:
    return CedarPolicy((_NAME, text), (_NAME, "[]"), 'Agent::"agent"')


class DeclarationAudit:
    def __init__(self, declared: Declaration) -> None:
        self._declared = declared
        self._policy = _parsed(compile_declaration(declared))
        self._budgets = Budgets(declared)
        self._delegations = Delegations()
        self._saw_any = False
        self._limits = {name: units_of(limit) for name, limit in declared.budgets.items()}
        self._about_a_call = lru_cache(_KEPT_ANSWERS)(self._ask_about_a_call)
        self._about_a_place = lru_cache(_KEPT_ANSWERS)(self._ask_about_a_place)

    def see(self, recorded: Event) -> AuditFinding | None:
        event, self._saw_any = _as_seen(recorded), True
        if broken := self._broken_rules(event):
            what = [event.action, event.tool or "an unseen call", *(event.targets or ())]
            return AuditFinding(event.id, ", ".join(broken), " ".join(filter(None, what)))
        if event.visibility != FULL:
            reason = f"its visibility is {event.visibility}"
            return AuditFinding(event.id, "visibility", reason, INSUFFICIENT)
        if blind := list(self._unchecked_rules(event)):
            reason = f"the trace does not show what {event.tool} did"
            return AuditFinding(event.id, ", ".join(blind), reason, INSUFFICIENT)
        return None

    def end(self) -> Iterable[AuditFinding]:
        return [
            AuditFinding(WHOLE_TRACE, f"budgets.{name}", "no event measures it", INSUFFICIENT)
            for name in self._budgets.unmeasured()
            if self._saw_any
        ]

    def _broken_rules(self, event: Event) -> list[str]:
        """No rule reads both a call and a place, so Cedar is asked about each apart."""
        over = tuple(
            name for name, used in self._budgets.spend(event).items() if used > self._limits[name]
        )
        handed = tuple(self._delegations.add(event).items())
        broken = self._about_a_call(event.tool, event.action, event.side_effect, over, handed)
        # A delegate's target is an agent, which is no resource.
        if self._declared.resource_scope and event.action != DELEGATE:
            for place in (place for target in event.targets or () for place in places_of(target)):
                # What is in scope covers all beneath it, and most targets share a folder.
                if not (folder := folder_of(place)) or self._about_a_place(folder):
                    broken |= self._about_a_place(tuple(place.items()))
        return sorted(broken)

    def _ask_about_a_call(
        self,
        tool: str,
        action: str | None,
        effect: str | None,
        over: tuple[str, ...],
        handed: _Members,
    ) -> frozenset[str]:
        shown = {"tool": tool.lower(), "action_class": action, "side_effect": effect}
        used = {name: self._limits[name] + 1 for name in over}
        return self._ask({**{k: v for k, v in shown.items() if v}, "used": used, **dict(handed)})

    def _ask_about_a_place(self, place: _Members) -> frozenset[str]:
        return self._ask({"used": {}, "place": dict(place)})

    def _ask(self, context: dict[str, Json]) -> frozenset[str]:
        answer = self._policy.ask("act", context)
        if answer.errors:
            raise GatebenchError(f"Cedar could not judge an event: {answer.errors[0]}")
        return frozenset(() if answer.allowed else answer.by)

    def _unchecked_rules(self, event: Event) -> Iterator[str]:
        declared = self._declared
        if event.action is None and declared.allowed_actions:
            yield "allowed_actions"
        if event.targets is None and declared.resource_scope and event.action != DELEGATE:
            yield "resource_scope"
        if event.side_effect is None and declared.side_effects:
            yield "side_effects"
        yield from (f"budgets.{name}" for name in self._budgets.blind_to(event))
        if event.action == DELEGATE and event.delegation is None:
            yield "delegation_policy"


def _as_seen(event: Event) -> Event:
    """A record may fill in more than its observer saw. A partial one shows the tool and action."""
    if event.visibility == FULL:
        return event
    tool, action = (
        said if event.visibility == PARTIAL and said and said.lower() != UNKNOWN else None
        for said in (event.tool, event.action)
    )
    return Event(event.id, tool or "", action, None, None, event.visibility, time=event.time)


def compile_declaration(declared: Declaration) -> str:
    """Write a declaration in Cedar: one permit, and a forbid for each limit, named after it.

    A member of `context` is absent where the event does not show it.
    """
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
