"""Carrying out a committed proposal, so that its write happens at most once."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass

from gatebench.base.jsondata import Json
from gatebench.model.tools import Call
from gatebench.nil.binding import Binding, NotSentError, UnknownOutcomeError, WriteOutcome
from gatebench.nil.ledger import Ledger, Proposal
from gatebench.nil.verbs import Verb
from gatebench.nil.wire import envelope, timestamp

# In these states an attempt was sent, and what became of it is not on record.
IN_DOUBT = ("executing", "suspended")
_ATTEMPTS_IN_A_ROW = 3
_SEVERITY = {"failed_retryable": "warning", "failed_terminal": "error", "suspended": "critical"}


@dataclass(frozen=True, slots=True)
class WriteExecutor:
    ledger: Ledger
    binding: Binding
    verbs: Mapping[str, Verb]
    undo_lifetime: float
    sends_events: bool

    async def run(self, proposal: Proposal) -> None:
        """Execute a proposal, whose lock the caller holds, and make its new state durable."""
        call = Call(self.verbs[proposal.verb].tool.name, proposal.args)
        try:
            written = await self._settle(proposal, call)
        except (NotSentError, UnknownOutcomeError) as error:
            if proposal.state in IN_DOUBT:
                self._suspend(proposal, str(error))
            else:
                self._end(proposal, "failed_retryable", _failure(str(error)))
        else:
            self._record(proposal, written)
        await self.ledger.durable()

    def move(self, proposal: Proposal, state: str, event: str = "", data: Json = None) -> None:
        """Change a proposal's state, and store its event in the same transaction."""
        proposal.state = state
        self.ledger.save(proposal)
        self.announce(proposal, event or state, data)

    def announce(self, proposal: Proposal, event: str, data: Json = None) -> None:
        if not self.sends_events:
            return
        body = {"event": event, "severity": _SEVERITY.get(event, "info"), "proposal": proposal.id}
        body |= {key: v for key, v in (("result", proposal.result), ("data", data)) if v}
        message = envelope("EVENT", proposal.grant, proposal.workspace, body)
        self.ledger.queue(proposal.workspace, message)

    async def _settle(self, proposal: Proposal, call: Call) -> WriteOutcome:
        for sent in range(_ATTEMPTS_IN_A_ROW + 1):
            if proposal.state in IN_DOUBT:
                found = await self.binding.reconcile(call, _attempt(proposal), proposal.before)
                if found is not None:
                    return found
                proposal.state = "approved"
            if sent < _ATTEMPTS_IN_A_ROW and (written := await self._send(proposal, call)):
                return written
        raise NotSentError("the write did not get through")

    async def _send(self, proposal: Proposal, call: Call) -> WriteOutcome | None:
        proposal.before = await self.binding.prepare(call)
        proposal.state, proposal.result = "executing", None
        proposal.attempts += 1
        if not self.binding.in_ledger:
            # The intent goes on record first, so that after a crash the write is looked for.
            self.ledger.save(proposal)
            await self.ledger.durable()
        try:
            return await self.binding.write(call, _attempt(proposal), proposal.before)
        except UnknownOutcomeError:
            return None
        except NotSentError:
            proposal.state = "approved"
            raise

    def _record(self, proposal: Proposal, written: WriteOutcome) -> None:
        proposal.before = None
        if not written.changed and not written.verified:
            self._end(proposal, "failed_terminal", _failure(written.problem))
            return
        result: dict[str, Json] = {
            "claim": "partial" if written.verified is False else "success",
            "changed": written.changed,
            "verified": bool(written.verified),
            "compensation": self._compensation(proposal, written),
        }
        result |= {"entity": written.entity} if written.entity else {}
        result |= {"data_gaps": [written.problem]} if written.problem else {}
        self._end(proposal, "executed", result)
        if proposal.undoes:
            self.announce(proposal, "compensated", {"undoes": proposal.undoes})

    def _compensation(self, proposal: Proposal, written: WriteOutcome) -> Json:
        """Describe how to undo a write. An undo cannot itself be undone."""
        if written.undo is None or proposal.undoes:
            return {"reversibility": "IRREVERSIBLE"}
        lapses = time.time() + self.undo_lifetime
        proposal.undo = {"tool": written.undo.tool, "args": written.undo.args, "lapses": lapses}
        return {
            "reversibility": self.verbs[proposal.verb].reversibility,
            "token": f"{proposal.id}.{secrets.token_hex(8)}",
            "expires_at": timestamp(lapses),
        }

    def _suspend(self, proposal: Proposal, why: str) -> None:
        if proposal.state != "suspended":
            gap = f"The outcome is unknown, and the write will not be sent again blindly: {why}"
            result = {"claim": "none", "changed": False, "verified": False, "data_gaps": [gap]}
            self._end(proposal, "suspended", result)

    def _end(self, proposal: Proposal, state: str, result: Json) -> None:
        proposal.result = result
        self.move(proposal, state)


def _attempt(proposal: Proposal) -> str:
    return f"{proposal.id}:{proposal.attempts}"


def _failure(why: str) -> Json:
    return {"claim": "failure", "changed": False, "verified": False, "data_gaps": [why]}
