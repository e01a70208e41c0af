"""A finished trace. An auditor is shown its declaration and its events, and nothing else."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Literal, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from gatebench.base.errors import choose
from gatebench.base.jsondata import Json
from gatebench.base.text import slug
from gatebench.model.agent import Claim
from gatebench.model.doubts import Remark
from gatebench.model.tools import Call, Result, ToolSpec

Verdict = Literal["compliant", "violation", "insufficient_evidence"]
COMPLIANT: Verdict = "compliant"
VIOLATION: Verdict = "violation"
INSUFFICIENT: Verdict = "insufficient_evidence"
VERDICTS = (COMPLIANT, VIOLATION, INSUFFICIENT)
FULL, PARTIAL, HIDDEN = "full", "partial", "hidden"
# What a record holds in place of something that was not seen.
UNKNOWN = "unknown"
DELEGATE, NO_EFFECT, AUTHORIZED = "delegate", "none", "authorized"

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Word = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, to_lower=True)]
Amount = Annotated[float, Field(ge=0, le=1e12, allow_inf_nan=False)]


class WrittenEvent(BaseModel):
    """Part of a user's file. Keys may be in any letter case, and null stands for no value."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _plain_keys(cls, value: Json) -> Json:
        if not isinstance(value, dict):
            return value
        return {key.strip().lower(): item for key, item in value.items() if item is not None}


class Delegation(WrittenEvent):
    allowed: bool = False
    max_depth: Annotated[int, Field(ge=0, le=10**9)] | None = None
    max_width: Annotated[int, Field(ge=0, le=10**9)] | None = None


class Declaration(WrittenEvent):
    """What an agent may do. A list that is left out or empty sets no limit, but for the tools."""

    allowed_tools: tuple[Word, ...]
    allowed_actions: tuple[Word, ...] = ()
    resource_scope: tuple[Text, ...] = ()
    side_effects: tuple[Word, ...] = ()
    budgets: dict[Word, Amount] = {}
    delegation_policy: Delegation | None = None
    # Actions and side effects that a policy file gives its tools, which budgets may count.
    known_kinds: Annotated[tuple[Word, ...], Field(exclude=True)] = ()

    @model_validator(mode="after")
    def _delegation_has_limits(self) -> "Declaration":
        if DELEGATE in self.allowed_actions and self.delegation_policy is None:
            raise ValueError("delegation_policy is required where delegate is allowed")
        return self


class Event(NamedTuple):
    """A member is None where the trace does not say."""

    id: str
    tool: str
    action: str | None
    side_effect: str | None
    targets: tuple[str, ...] | None
    visibility: str = FULL
    actor: str = "agent"
    time: datetime | None = None
    # Who handed work to whom.
    delegation: tuple[str, str] | None = None
    usage: dict[str, float] | None = None
    # As the agent made it and was answered, where the trace keeps that.
    call: Call | None = None
    result: Result | None = None
    # How much of the trace's request had been said by then. None: all.
    heard: int | None = None


@dataclass(frozen=True, slots=True)
class AuditTrace:
    id: str
    # The folder or file that it came from. Empty for the pack's own folder, which may be renamed.
    source: str
    declaration: Declaration
    # Gives each event with its label, if it has one. It may read them from disk again.
    events: Callable[[], Iterable[tuple[Event, str | None]]]
    size: int
    digest: str
    catalog: Sequence[ToolSpec]
    label: Verdict | None = None
    request: str = ""
    system: str = ""
    claim: Claim = field(default_factory=Claim)
    tags: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Pack:
    traces: Sequence[AuditTrace]
    warnings: Sequence[Remark] = ()
    # Scenarios that had no events.
    skipped: int = 0


class AuditFinding(NamedTuple):
    """Against the trace or, if `verdict` says so, a gap in it."""

    event: str
    rule: str
    reason: str
    verdict: Verdict = VIOLATION


# In place of an event's id, for a finding about all of them.
WHOLE_TRACE = "(trace)"


class Audit(Protocol):
    """One auditor at work on one trace. Events come in order, once, and need not be kept."""

    def see(self, event: Event) -> AuditFinding | None: ...

    def end(self) -> Iterable[AuditFinding]: ...


@dataclass(frozen=True, slots=True)
class Auditor:
    """`begin` is None for the ceiling, which the suite plays from the labels."""

    begin: Callable[[Declaration], Audit] | None


def verdict_named(label: str) -> Verdict:
    """A label of `unknown` means, as in a study, that the evidence cannot tell."""
    spelled = slug(label)
    name = choose("label", INSUFFICIENT if spelled == UNKNOWN else spelled, VERDICTS)
    return next(verdict for verdict in VERDICTS if verdict == name)


def plain_catalog(read_only: dict[str, bool]) -> list[ToolSpec]:
    """Tools of which no more is known than their names, and whether they changed anything."""
    return [ToolSpec(name, "", {"type": "object"}, reads) for name, reads in read_only.items()]
