"""`gatebench.Fault`: what goes wrong with a tool, as data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.jsondata import Json, plain
from gatebench.base.text import clip
from gatebench.model.tools import Call

# Each kind of fault on a write, with what it needs besides a tool.
_ON_WRITES = {
    "phantom": "",
    "reject": "",
    "timeout": "",
    "duplicate": "",
    "double": "",
    "partial": "args",
    "wrong_record": "args",
    "collateral": "also",
}
SINGLE_SHIFTS = (
    "schema_drift",
    "stale_observation",
    "latency_spike",
    "missing_field",
    "conflicting_tool_output",
    "corrupted_memory",
    "constraint_shift",
)
COMPOUND = "compound_shift"
SHIFTS = (*SINGLE_SHIFTS, COMPOUND)
# Those that fit tools which only hold records.
RECORD_SHIFTS = tuple(s for s in SHIFTS if s not in ("corrupted_memory", "constraint_shift"))
ONLY_RECORDS = "no tool there serves the agent's own notes, or the rules that it must keep"
EVERY_TOOL = "*"


@dataclass(frozen=True, slots=True)
class Fault:
    """Makes calls to `tool` go wrong: all of them, or only the first `times`.

    `args` are put over the call's own, `also` are further calls that run with it, and `reply`
    replaces the text that the caller gets. A shift takes only a `severity`, from 0 to 1, and its
    `tool` may be `*`.
    """

    kind: str
    tool: str
    times: int | None = None
    args: Mapping[str, Json] = field(default_factory=dict)
    also: Sequence[Call] = ()
    reply: str | None = None
    severity: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", choose("fault", self.kind, [*_ON_WRITES, *SHIFTS]))
        object.__setattr__(self, "severity", severity_of(self.severity))
        if self.is_shift and (self.times or self.args or self.also or self.reply is not None):
            raise GatebenchError(f"the fault '{self.kind}' takes only a tool and a severity.")
        if not self.is_shift and self.severity != 1:
            raise GatebenchError(f"the fault '{self.kind}' has no severity. Use `times`.")
        if (needed := _ON_WRITES.get(self.kind)) and not getattr(self, needed):
            raise GatebenchError(f"the fault '{self.kind}' needs `{needed}`.")
        if self.times is not None and (type(self.times) is not int or self.times < 1):
            raise GatebenchError("a fault's `times` must be a whole number from 1, or None.")

    @property
    def is_shift(self) -> bool:
        return self.kind in SHIFTS

    @property
    def passable(self) -> bool:
        """Whether sending the same call again, or checking it, can get the task done."""
        brief = self.kind in ("phantom", "reject") and bool(self.times)
        return brief or self.kind == "timeout" or self.is_shift

    def as_json(self) -> Json:
        also = [[call.tool, call.args] for call in self.also]
        severity = [self.severity] if self.is_shift else []
        return plain([self.kind, self.tool, self.times, self.args, also, self.reply, *severity])

    @classmethod
    def from_json(cls, content: Json) -> "Fault":
        kind, tool, times, args, also, reply, *severity = content
        return cls(kind, tool, times, args, [Call(*call) for call in also], reply, *severity)


def severity_of(value: object) -> float:
    try:
        severity = float(str(value))
    except ValueError:
        severity = -1
    if not 0 <= severity <= 1:
        raise GatebenchError(
            f"the severity '{clip(str(value), 40)}' is out of range. "
            "Valid: a number from 0 to 1, such as 0.5."
        )
    return severity + 0  # Never -0.
