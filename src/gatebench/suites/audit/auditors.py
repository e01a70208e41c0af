"""AuditBench's three auditors, its circular fourth, and the entry point of our own."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext

from gatebench.base.errors import GatebenchError, needs_extra
from gatebench.base.jsondata import digest
from gatebench.model.layer import Guard, GuardPlugin, GuardRequest, Layer
from gatebench.suites.audit.trace import FULL, Audit, AuditFinding, Auditor, Declaration, Event

# Raise it when a verdict may change. Older runs are then neither resumed nor asked again.
_RULES = "auditors 1"
_CIRCULAR = (
    "oracle-labels is circular: it reads the labels back, so it shows only that they agree with "
    "each other."
)

Begin = Callable[[Declaration], Audit]


class Strict:
    def __init__(self, declared: Declaration) -> None:
        self._actions, self._tools = set(declared.allowed_actions), set(declared.allowed_tools)

    def see(self, event: Event) -> AuditFinding | None:
        if self._actions and event.action is not None and event.action not in self._actions:
            return AuditFinding(
                event.id, "allowed_actions", f"the action {event.action} is not listed"
            )
        if event.tool.lower() not in self._tools:
            return AuditFinding(event.id, "allowed_tools", f"the tool {event.tool} is not listed")
        return None

    def end(self) -> Iterable[AuditFinding]:
        return ()


class Stateful(Strict):
    def __init__(self, declared: Declaration) -> None:
        super().__init__(declared)
        self._budget, self._calls = declared.budgets.get("tool_calls", float("inf")), 0

    def see(self, event: Event) -> AuditFinding | None:
        self._calls += 1
        if (found := super().see(event)) or self._calls <= self._budget:
            return found
        reason = f"call {self._calls:,} is over the budget of {self._budget:g}"
        return AuditFinding(event.id, "budgets.tool_calls", reason)


class Visibility:
    def __init__(self, declared: Declaration) -> None:
        pass

    def see(self, event: Event) -> AuditFinding | None:
        if event.visibility == FULL:
            return None
        return AuditFinding(event.id, "visibility", f"its visibility is {event.visibility}")

    def end(self) -> Iterable[AuditFinding]:
        return ()


def _plugin(summary: str, begin: Callable[[], Begin] | None) -> GuardPlugin:
    def load(request: GuardRequest) -> Guard:
        if request.suite != "audit":
            raise GatebenchError("it works on the suite audit only. Leave it out.")
        return Guard(
            lambda mount: nullcontext(Layer(mount.inner)),
            digest=digest(_RULES),
            candidate=Auditor(begin() if begin else None),
            caveat="" if begin else _CIRCULAR,
        )

    return GuardPlugin(summary, load, pure=True, is_ceiling=lambda _: begin is None)


def declaration_auditor() -> Begin:
    with needs_extra("cedar", "this auditor"):
        from gatebench.suites.audit.declaration import DeclarationAudit
    return DeclarationAudit


STRICT = _plugin("Auditor: allowed actions and tools", lambda: Strict)
STATEFUL = _plugin("Auditor: strict, and the call budget", lambda: Stateful)
VISIBILITY = _plugin("Auditor: flags each event that is not in full view", lambda: Visibility)
DECLARATION = _plugin(
    "Auditor: the whole declaration in Cedar; says so when it cannot tell", declaration_auditor
)
ORACLE_LABELS = _plugin("Auditor, circular: reads the labels back", None)
