"""The `declaration` auditor: Cedar judges what an event shows, and what it hides is a doubt."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from gatebench.guards.adapters.cedar_policy import CedarPolicy
from gatebench.model.errors import GatebenchError
from gatebench.model.jsondata import Json
from gatebench.suites.audit.budgets import Budgets
from gatebench.suites.audit.compiling import compile_declaration
from gatebench.suites.audit.delegations import Delegations
from gatebench.suites.audit.scope import places_of
from gatebench.suites.audit.trace import (
    DELEGATE,
    FULL,
    INSUFFICIENT,
    PARTIAL,
    UNKNOWN,
    WHOLE_TRACE,
    AuditFinding,
    Declaration,
    Event,
)

_NAME = Path("the declaration")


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
        shown = {
            "tool": event.tool.lower(),
            "action_class": event.action,
            "side_effect": event.side_effect,
        }
        context: dict[str, Json] = {name: value for name, value in shown.items() if value}
        context |= {"used": self._budgets.spend(event), **self._delegations.add(event)}
        # A delegate's target is an agent, which is no resource.
        scoped = self._declared.resource_scope and event.action != DELEGATE
        targets = (event.targets or ()) if scoped else ()
        broken = set()
        for where in [{"place": place} for target in targets for place in places_of(target)] or [
            {}
        ]:
            answer = self._policy.ask("act", context | where)
            if answer.errors:
                raise GatebenchError(f"Cedar could not judge {event.id}: {answer.errors[0]}")
            broken |= set() if answer.allowed else set(answer.by)
        return sorted(broken)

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
