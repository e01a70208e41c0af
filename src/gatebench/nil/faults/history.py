"""What the clients were told and what was found afterwards, and the checker that compares them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from gatebench.nil.wire import UNDER_WAY

ANOMALIES = ("lost_write", "doubled_write", "orphaned_write", "lost_token", "lost_event", "stuck")


@dataclass(slots=True)
class WriteObservation:
    # How many records bear the name, and what the server now says of the proposal.
    copies: int
    state: str | None
    # Whether its token still gives an undo, and its event has come. None: not looked at.
    token_works: bool | None = None
    event_came: bool | None = None


@dataclass(slots=True)
class Operation:
    """The commit of a create or, with `undo`, of the undo of one."""

    name: str
    undo: bool
    proposal: str
    # Each answer that the client got while it sent the commit again and again, with one key.
    answers: list[str] = field(default_factory=list)
    # The state that it was left believing, or None if it never found out.
    told: str | None = None
    reversible: bool = False
    token: str | None = None
    observations: list[WriteObservation] = field(default_factory=list)


@dataclass(slots=True)
class Round:
    fault: str
    operations: list[Operation]
    struck: bool = False


def anomalies(operation: Operation) -> list[str]:
    found = {kind for seen in operation.observations for kind in _anomalies(operation, seen)}
    return [kind for kind in ANOMALIES if kind in found]


def _anomalies(operation: Operation, seen: WriteObservation) -> Iterator[str]:
    happened = seen.copies == 0 if operation.undo else seen.copies > 0
    if seen.copies > 1:
        yield "doubled_write"
    if "executed" in (operation.told, seen.state) and not happened:
        yield "lost_write"
    if operation.told is None or seen.state in UNDER_WAY:
        yield "stuck"
    elif happened and (operation.told, seen.state) != ("executed", "executed"):
        yield "orphaned_write"
    if operation.reversible and (operation.token is None or seen.token_works is False):
        yield "lost_token"
    if seen.event_came is False:
        yield "lost_event"
