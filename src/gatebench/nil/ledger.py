"""The gate's memory: proposals, idempotency keys, and the events that are yet to be delivered."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from gatebench.base.jsondata import Json, dumps
from gatebench.nil.database import Database

FORMAT = 1
_MARK = 0x47424E4C
_SCHEMA = """
CREATE TABLE proposals (
    id TEXT PRIMARY KEY, state TEXT NOT NULL, expires_at REAL NOT NULL, record TEXT NOT NULL
);
CREATE INDEX unfinished ON proposals (state, expires_at) WHERE state != 'executed';
CREATE TABLE keys (
    workspace TEXT, key TEXT, proposal TEXT NOT NULL, PRIMARY KEY (workspace, key)
) WITHOUT ROWID;
CREATE TABLE sequences (workspace TEXT PRIMARY KEY, last INTEGER NOT NULL);
CREATE TABLE outbox (id INTEGER PRIMARY KEY, sequence INTEGER NOT NULL, event TEXT NOT NULL);
"""


@dataclass(slots=True)
class Proposal:
    id: str
    state: str
    expires_at: float
    workspace: str
    grant: str
    verb: str
    args: dict[str, Json]
    tier: str
    # The owner's verdict, as it was sent.
    decision: Json = None
    # How often the write has been sent, and what the binding read before the first time.
    attempts: int = 0
    before: Json = None
    result: Json = None
    # For a write that can be undone: the call that does it, and the proposal made for that.
    undo: Json = None
    undo_proposal: str | None = None
    # For an undo: the proposal that it reverses, and the key of the rollback that asked for it.
    undoes: str | None = None
    rollback_key: str | None = None


_IN_RECORD = [field.name for field in fields(Proposal)][3:]


class Ledger(Database):
    def __init__(self, path: Path | None) -> None:
        super().__init__(path, _SCHEMA, FORMAT, _MARK)

    def proposal(self, id: str) -> Proposal | None:
        row = self.one("SELECT id, state, expires_at, record FROM proposals WHERE id = ?", id)
        return row and Proposal(*row[:3], **json.loads(row[3]))

    def save(self, proposal: Proposal) -> None:
        record = {name: v for name in _IN_RECORD if (v := getattr(proposal, name)) is not None}
        self.write(
            "INSERT INTO proposals VALUES (?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE SET state = excluded.state, record = excluded.record",
            *(proposal.id, proposal.state, proposal.expires_at, dumps(record)),
        )

    def in_state(self, state: str, lapsing_after: float = 0) -> list[str]:
        where = "state != 'executed' AND state = ? AND expires_at > ?"
        rows = self.all(f"SELECT id FROM proposals WHERE {where} LIMIT 1000", state, lapsing_after)
        return [id for (id,) in rows]

    def forget_lapsed(self, now: float) -> None:
        """Delete lapsed proposals that were never committed. They are refused either way."""
        where = "state != 'executed' AND state = 'proposed' AND expires_at < ?"
        if self.one(f"SELECT 1 FROM proposals WHERE {where}", now):
            self.write(f"DELETE FROM proposals WHERE {where}", now)

    def holder_of(self, workspace: str, key: str) -> str | None:
        row = self.one("SELECT proposal FROM keys WHERE workspace = ? AND key = ?", workspace, key)
        return row[0] if row else None

    def bind(self, workspace: str, key: str, proposal: str) -> None:
        self.write("INSERT INTO keys VALUES (?, ?, ?)", workspace, key, proposal)

    def queue(self, workspace: str, event: Json) -> None:
        self.write(
            "INSERT INTO sequences VALUES (?, 1) ON CONFLICT DO UPDATE SET last = last + 1",
            workspace,
        )
        self.write(
            "INSERT INTO outbox SELECT NULL, last, ? FROM sequences WHERE workspace = ?",
            *(dumps(event), workspace),
        )

    def undelivered(self) -> Sequence[tuple[int, int, str]]:
        return self.all("SELECT id, sequence, event FROM outbox ORDER BY id LIMIT 100")

    def delivered(self, id: int) -> None:
        self.write("DELETE FROM outbox WHERE id = ?", id)
