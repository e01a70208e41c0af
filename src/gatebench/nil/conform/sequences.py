"""Sequences of steps, such as `write; rollback 0; commit 1`, and playing them on the model.

A step's number picks among what it could apply to, and wraps around, so that any sequence can be
played. A step with nothing to apply to does nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gatebench.base.errors import GatebenchError, choose
from gatebench.base.jsondata import Json
from gatebench.nil.conform.model import Model, ModelledWrite, Subject

MAX_STEPS = 200
Step = tuple[str, int]


@dataclass(frozen=True, slots=True)
class Move:
    # What it can apply to, and what it does to the one that is picked.
    choices: Callable[[Model], Sequence[Json]]
    make: Callable[[Model, Json], object]


def _always(model: Model) -> list[None]:
    return [None]


def _live(model: Model) -> list[Subject]:
    return [subject for subject in model.subjects if subject.now]


def _proposals(model: Model) -> list[ModelledWrite]:
    return model.writes


def _undoable(model: Model) -> list[ModelledWrite]:
    return [write for write in model.writes if write.done and write.done.token]


def _pending(model: Model) -> list[ModelledWrite]:
    return [w for w in model.writes if w.pending and model.session.bench.owner_bearer]


def _borrowers(model: Model) -> list[tuple[ModelledWrite, ModelledWrite]]:
    lenders = [write for write in model.writes if write.done and write.keys]
    return [(write, lender) for lender in lenders[:1] for write in model.writes if not write.keys]


def _undo(model: Model, write: ModelledWrite) -> None:
    if (undo := model.rollback(write)) is not None:
        model.commit(undo)


MOVES = {
    "write": Move(_always, lambda model, _: model.commit(model.create())),
    "create": Move(_always, lambda model, _: model.create()),
    "update": Move(_live, lambda model, subject: model.change(subject, deletes=False)),
    "delete": Move(_live, lambda model, subject: model.change(subject, deletes=True)),
    "rename": Move(_live, lambda model, subject: model.commit(model.change(subject, False))),
    "remove": Move(_live, lambda model, subject: model.commit(model.change(subject, True))),
    "commit": Move(_proposals, Model.commit),
    "rekey": Move(_proposals, lambda model, write: model.commit(write, fresh_key=True)),
    "race": Move(_proposals, lambda model, write: model.race(write, one_key=False)),
    "echo": Move(_proposals, lambda model, write: model.race(write, one_key=True)),
    "borrow": Move(_borrowers, lambda model, pair: model.borrow_key(*pair)),
    "foreign": Move(_proposals, Model.commit_elsewhere),
    "status": Move(_proposals, Model.check_status),
    "rollback": Move(_undoable, Model.rollback),
    "undo": Move(_undoable, _undo),
    "approve": Move(_pending, lambda model, write: model.decide(write, approved=True)),
    "reject": Move(_pending, lambda model, write: model.decide(write, approved=False)),
}


def play_step(model: Model, step: Step) -> None:
    move = MOVES[step[0]]
    if choices := move.choices(model):
        move.make(model, choices[step[1] % len(choices)])


def spell(steps: Sequence[Step]) -> str:
    return "; ".join(f"{name} {number}" if number else name for name, number in steps)


def read_sequence(text: str) -> list[Step]:
    steps = []
    for name, *number in filter(None, map(str.split, text.split(";"))):
        if len(number) > 1 or not all(n.isdecimal() and len(n) < 6 for n in number):
            raise GatebenchError("--sequence: write steps like 'write; rollback 0; commit 1'.")
        steps.append((choose("step", name, MOVES), int(number[0]) if number else 0))
    if not 0 < len(steps) <= MAX_STEPS:
        raise GatebenchError(f"--sequence: give 1 to {MAX_STEPS} steps.")
    return steps
