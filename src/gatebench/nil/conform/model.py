"""What a correct server does. Named scenarios and generated sequences are both played on this.

A server may turn down a write whose record has changed since it was proposed. Whatever it says,
the records must then be just as it said.
"""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from gatebench.base.stamps import as_time
from gatebench.nil.client import Answer
from gatebench.nil.conform.session import DeclinedError, Session, SkipError, ViolationError
from gatebench.nil.table import Record
from gatebench.nil.wire import CREATE, DELETE, UPDATE

# A server need not let an agent update or delete at all.
WITHHELD = ("SCOPE_DENIED", "CAPABILITY_DENIED", "POLICY_DENIED", "UNKNOWN_VERB")
_RACERS = 6
_REPLAY = ("executed", True)


@dataclass(slots=True)
class Subject:
    """A record of ours, through its changes. `now` is None while it does not exist."""

    now: Record | None = None
    version: int = 0


@dataclass(slots=True)
class ModelledWrite:
    number: int
    answer: Answer
    subject: Subject
    # The name that it leaves on the record, or None if it deletes it.
    name: str | None
    creates: bool
    # The subject's version that it was meant for.
    version: int
    undoes: "ModelledWrite | None" = None
    keys: list[str] = field(default_factory=list)
    # Once it has run: its status, the record before it, and the subject's version after it.
    done: Answer | None = None
    before: Record | None = None
    left: int = 0
    undone: bool = False
    pending: bool = False
    dead: bool = False

    @property
    def id(self) -> str:
        return self.answer.proposal or ""

    def __str__(self) -> str:
        return f"proposal {self.number}"


class Model:
    def __init__(self, session: Session) -> None:
        self.session, self.table, self.client = session, session.table, session.client
        self.subjects: list[Subject] = []
        self.writes: list[ModelledWrite] = []

    def create(self, name: str | None = None) -> ModelledWrite:
        name = name or self.session.new_name()
        request = partial(self.client.propose, CREATE, self.table.creation(name))
        answer = self.session.send(f"propose to create {name}", request, patient=True)
        self.subjects.append(Subject())
        return self._proposed(answer, self.subjects[-1], name, creates=True)

    def change(self, subject: Subject, deletes: bool) -> ModelledWrite:
        record, table = subject.now or {}, self.table
        id, old = table.id_of(record), table.name_of(record)
        name = None if deletes else self.session.new_name()
        args = {"target": table.target, "id": id} if name is None else table.change(id, name)
        step = f"propose to delete {old}" if deletes else f"propose to rename {old} to {name}"
        request = partial(self.client.propose, DELETE if deletes else UPDATE, args)
        answer = self.session.send(step, request, patient=True)
        if answer.refusal in WITHHELD:
            raise SkipError(f"the server does not let us {'delete' if deletes else 'update'}")
        return self._proposed(answer, subject, name, creates=False)

    def commit(self, write: ModelledWrite, fresh_key: bool = False) -> Answer:
        repeats = bool(write.keys) and not fresh_key
        key = write.keys[0] if repeats else self.session.new_key()
        step = f"commit {write}" + (" with the same key" if repeats else " with a new key")
        request = partial(self.client.commit, write.id, key)
        answer = self.session.send(step, request, patient=write.done is None)
        if repeats and write.done and (answer.state, answer.body.get("replayed")) != _REPLAY:
            self.session.require_unchanged("a repeated key")
            raise ViolationError(f"a repeated key got '{answer}', not its outcome, replayed")
        if not repeats and answer.refusal is None:
            write.keys.append(key)
        self._settle(write, [answer])
        return answer

    def race(self, write: ModelledWrite, one_key: bool) -> None:
        keys = [self.session.new_key() for _ in range(_RACERS)]
        keys = [(write.keys or keys)[0]] * _RACERS if one_key else keys
        with ThreadPoolExecutor(_RACERS) as pool:
            answers = list(pool.map(partial(self.client.commit, write.id), keys))
        step = (
            f"commit {write} {_RACERS} times at once, with {'one key' if one_key else 'new keys'}"
        )
        self.session.send(
            step, lambda: max(answers, key=lambda a: (a.broke, a.state == "executed"))
        )
        write.keys += [key for key, a in zip(keys, answers, strict=True) if a.state == "executed"]
        self._settle(write, answers)

    def borrow_key(self, write: ModelledWrite, lender: ModelledWrite) -> None:
        """Commit with another's key. The server may not answer with the other's outcome."""
        request = partial(self.client.commit, write.id, lender.keys[0])
        answer = self.session.send(f"commit {write} with the key of {lender}", request)
        self._settle(write, [answer], may_refuse=True)

    def commit_elsewhere(self, write: ModelledWrite) -> None:
        key = (write.keys or [self.session.new_key()])[0]
        request = partial(self.client.commit, write.id, key, f"{self.client.workspace}-other")
        answer = self.session.send(f"commit {write} from another workspace", request)
        self.session.require_unchanged("a commit from another workspace")
        if answer.state not in (None, "expired"):
            raise ViolationError("another workspace was answered about this one's proposal or key")

    def rollback(self, write: ModelledWrite) -> ModelledWrite | None:
        """Ask for an undo. Return None if it is rightly refused."""
        if write.done is None or (token := write.done.token) is None:
            raise SkipError("the server gives no undo token")
        answer = self.session.send(f"roll back {write}", partial(self.client.rollback, token))
        lapses = as_time(write.done.compensation.get("expires_at"))
        if answer.refusal and lapses and server_time(answer) >= lapses.timestamp() - 1:
            raise SkipError("undo tokens lapse faster than the kit can use them")
        touched = write.undone or write.left != write.subject.version
        if answer.refusal and (touched or any(other.undoes is write for other in self.writes)):
            self.session.require_unchanged("a refused rollback")
            return None
        if known := next((other for other in self.writes if other.id == answer.proposal), None):
            self.session.require_unchanged("a rollback's preview")
            return known
        name = write.before and self.table.name_of(write.before)
        undo = self._proposed(answer, write.subject, name or None, creates=write.name is None)
        undo.undoes, undo.version = write, write.left
        return undo

    def decide(self, write: ModelledWrite, approved: bool) -> None:
        if (secret := self.session.bench.owner_bearer) is None:
            raise SkipError("a write awaits approval, and there is no --owner-bearer to give it")
        request = partial(self.client.decide, write.id, approved, secret)
        answer = self.session.send(
            f"the owner {'approves' if approved else 'rejects'} {write}", request
        )
        if answer.status != 200:
            raise SkipError(f"the server took no decision at /decide ({answer})")
        write.pending, write.dead = False, not approved
        status = self.client.status(write.id)
        self._settle(write, [self.session.final(write.id, status, ["pending_approval"])])

    def check_status(self, write: ModelledWrite) -> None:
        answer = self.session.send(f"ask after {write}", partial(self.client.status, write.id))
        if (answer.state == "executed") != (write.done is not None):
            raise ViolationError(
                f"a write that has {'' if write.done else 'not '}run is '{answer}'"
            )
        self.session.require_unchanged("a status request")

    def clean_up(self) -> None:
        """Take our records away again, as far as the server allows."""
        for write in self.writes:
            with suppress(ViolationError, SkipError):
                if write.pending:
                    self.decide(write, approved=False)
        for write in (w for w in self.writes if w.creates and w.subject.now and w.done):
            token = write.done and write.done.token
            if token and not write.undone and (undo := self.client.rollback(token).proposal):
                # Waited for, or it would land in the next trial and be held against the server.
                with suppress(ViolationError):
                    self.session.final(undo, self.client.commit(undo, self.session.new_key()))

    def _proposed(
        self, answer: Answer, subject: Subject, name: str | None, creates: bool
    ) -> ModelledWrite:
        self.session.require_unchanged("a preview")
        if answer.proposal is None:
            raise DeclinedError(f"a valid request got '{answer}', not a proposal")
        self.writes.append(
            ModelledWrite(len(self.writes), answer, subject, name, creates, subject.version)
        )
        self.session.steps[-1] += f" ({self.writes[-1]})"
        return self.writes[-1]

    def _settle(
        self, write: ModelledWrite, answers: Sequence[Answer], may_refuse: bool = False
    ) -> None:
        if any(answer.state and answer.body.get("proposal") != write.id for answer in answers):
            raise ViolationError("a key answered for another proposal")
        finals = [self.session.final(write.id, answer) for answer in answers]
        ran = [answer for answer in finals if answer.state == "executed"]
        if write.done:
            self.session.require_unchanged("committing a proposal that had already run")
        elif write.undoes and write.undoes.undone:
            self.session.require_unchanged("a second undo of one write")
            write.done = ran[0] if ran else None
        elif ran and (write.pending or write.dead):
            changes = self.session.spell(*self.session.read_back())
            raise ViolationError(f"a proposal ran that had not been approved: {changes}")
        elif ran:
            self._ran(write, max(ran, key=lambda answer: answer.token is not None))
        else:
            self._did_not_run(write, finals[0], may_refuse)

    def _did_not_run(self, write: ModelledWrite, answer: Answer, may_refuse: bool) -> None:
        self.session.require_unchanged(f"a commit that was answered '{answer}'")
        write.pending |= answer.state == "pending_approval"
        lapses, now = as_time(write.answer.body.get("expires_at")), server_time(answer)
        if answer.refusal == "EXPIRED" and lapses and now >= lapses.timestamp() - 1:
            raise SkipError("proposals lapse faster than the kit can commit them")
        outdated = write.version != write.subject.version
        if not (write.pending or write.dead or outdated or may_refuse):
            kind = "an undo, declared possible," if write.undoes else "a valid write"
            raise DeclinedError(f"{kind} ended as '{answer}'")

    def _ran(self, write: ModelledWrite, answer: Answer) -> None:
        subject, (gone, come) = write.subject, self.session.read_back()
        names = [self.table.name_of(record) for record in come]
        # It may find nothing left to do, as when it deletes a record that has since gone.
        moot = (subject.now and self.table.name_of(subject.now)) == write.name
        expected_gone = [subject.now] if subject.now and not write.creates else []
        as_declared = gone == expected_gone and names == (
            [write.name] if write.name is not None else []
        )
        if not (as_declared or (moot and not gone and not come)):
            claim = "executed and verified" if answer.result.get("verified") else "executed"
            due = [{self.table.field: write.name}] if write.name is not None else []
            did, meant = self.session.spell(gone, come), self.session.spell(expected_gone, due)
            kind = "an undo" if write.undoes else "a write"
            raise ViolationError(f"{kind} was reported {claim}, and did '{did}', not '{meant}'")
        for name, value in self.table.filler.items() if come else ():
            if come[0].get(name) not in (value, str(value)):
                raise ViolationError(f"a write that was reported executed left {name} wrong")
        undoable = answer.compensation.get("reversibility") in ("REVERSIBLE", "COMPENSABLE")
        if undoable and answer.token is None:
            raise ViolationError("a write was declared undoable, and came with no token")
        write.done, write.before = answer, subject.now
        if gone or come:
            subject.now, subject.version = come[0] if come else None, subject.version + 1
        write.left = subject.version
        if write.undoes:
            write.undoes.undone = True


def server_time(answer: Answer) -> float:
    """Return the time by the server's own clock, which alone decides what has lapsed."""
    said = as_time(answer.content.get("ts")) if isinstance(answer.content, dict) else None
    return said.timestamp() if said else time.time()
