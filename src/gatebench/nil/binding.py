"""What the gate needs to know about its tools, beyond their catalog: how to tell what happened."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from gatebench.base.jsondata import Json
from gatebench.model.tools import Call
from gatebench.nil.wire import Reversibility


class NotSentError(Exception):
    """The backend could not be reached, so nothing has happened."""


class UnknownOutcomeError(Exception):
    """The request may have arrived. Nobody knows whether it took effect."""


@dataclass(frozen=True, slots=True)
class WriteOutcome:
    changed: bool
    # A read-back found just what was asked for. None: it could not be read back.
    verified: bool | None = None
    entity: dict[str, str] | None = None
    undo: Call | None = None
    # Why it failed, or what the read-back found wrong.
    problem: str = ""


class Binding(Protocol):
    @property
    def undoable(self) -> Mapping[str, Reversibility]:
        """Return the tools whose writes can be undone."""

    @property
    def in_ledger(self) -> bool:
        """Whether it writes to the ledger's own database without waiting, so in one transaction."""

    async def resolve(self, call: Call) -> dict[str, Json]:
        """Return the arguments that would really be used, or raise RefusedError. Write nothing."""

    async def prepare(self, call: Call) -> Json:
        """Return what must be on record before the write, to tell later if it happened."""

    async def write(self, call: Call, attempt: str, before: Json) -> WriteOutcome:
        """Make the write, or raise NotSentError or UnknownOutcomeError."""

    async def reconcile(self, call: Call, attempt: str, before: Json) -> WriteOutcome | None:
        """Find what became of an attempt. None only if it did not happen, and never can."""
