"""The gate: propose, approve, commit and roll back, over any Tools. It answers with NIL bodies.

A refusal is raised as RefusedError. Nothing is answered before the ledger has it on disk.
"""

import asyncio
import hmac
import secrets
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from gatebench.base.jsondata import Json, dumps
from gatebench.base.text import clip
from gatebench.model.tools import Call, ToolSpec
from gatebench.nil.binding import Binding, NotSentError, UnknownOutcomeError
from gatebench.nil.executor import IN_DOUBT, WriteExecutor
from gatebench.nil.ledger import Ledger, Proposal
from gatebench.nil.verbs import Verb, allows, verbs_of
from gatebench.nil.wire import RefusedError, Tier, needs_approval, timestamp

# In these states nothing has been written, so a proposal can still lapse.
_OPEN = ("proposed", "pending_approval", "failed_retryable")
_DEAD = ("expired", "rejected", "failed_terminal")


@dataclass(frozen=True, slots=True)
class Terms:
    lifetime: float = 900.0
    undo_lifetime: float = 7 * 86_400.0
    # The verbs of each grant. None: every grant has every verb.
    grants: Mapping[str, Collection[str]] | None = None
    # By tool, where the default will not do.
    tiers: Mapping[str, Tier] = field(default_factory=dict)
    sends_events: bool = False


@dataclass(frozen=True, slots=True)
class Speaker:
    grant: str
    workspace: str


class NilGate:
    def __init__(
        self, catalog: Sequence[ToolSpec], binding: Binding, ledger: Ledger, terms: Terms
    ) -> None:
        self.verbs = verbs_of(catalog, binding.undoable, terms.tiers)
        self.verb_for = {verb.tool.name: verb for verb in self.verbs.values()}
        self._binding = binding
        self._ledger = ledger
        self._terms = terms
        self._executor = WriteExecutor(
            ledger, binding, self.verbs, terms.undo_lifetime, terms.sends_events
        )
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def admit(self, speaker: Speaker, name: str, args: Json, read: bool) -> Verb:
        """Return the verb, if it exists, is granted, and its arguments fit."""
        if (verb := self.verbs.get(name)) is None or verb.tool.read_only != read:
            kind = "query" if read else "write"
            raise RefusedError("UNKNOWN_VERB", f"there is no {kind} called '{clip(name, 100)}'")
        self._require_grant(speaker, verb)
        verb.validate(args)
        return verb

    async def propose(self, speaker: Speaker, name: str, args: Json) -> Json:
        verb = self.admit(speaker, name, args, read=False)
        proposal = self._new(speaker, verb, await self._resolve(verb, args), verb.tier)
        self._ledger.save(proposal)
        await self._ledger.durable()
        return self.preview(proposal)

    async def commit(self, speaker: Speaker, id: str, key: str) -> Json:
        async with self._lock(id):
            holder, proposal = self._ledger.holder_of(speaker.workspace, key), self._find(id)
            if proposal is None or proposal.workspace != speaker.workspace:
                raise RefusedError("EXPIRED", "there is no such proposal, or it has lapsed")
            if proposal.state == "expired":
                raise RefusedError("EXPIRED", "the proposal has lapsed")
            if holder not in (None, id):
                message = "this key belongs to another proposal"
                raise RefusedError("INVALID_ARGS", message, field="idempotency_key")
            self._require_grant(speaker, self._authority(proposal))
            if holder is None:
                self._ledger.bind(speaker.workspace, key, id)
            acts = proposal.state in ("proposed", "approved", "failed_retryable", *IN_DOUBT)
            replayed = proposal.state == "executed" or (holder is not None and not acts)
            if proposal.state == "proposed" and needs_approval(proposal.tier):
                asked = {"preview": self.preview(proposal)["preview"], "tier": proposal.tier}
                self._executor.move(proposal, "pending_approval", "approval_requested", asked)
            elif acts:
                await self._executor.run(proposal)
            await self._ledger.durable()
        if proposal.state == "failed_retryable":
            raise RefusedError("UPSTREAM_UNAVAILABLE", proposal.result["data_gaps"][0])
        return {**_status(proposal), "replayed": replayed}

    async def status(self, id: str) -> Json:
        proposal = self._find(id)
        await self._ledger.durable()
        return _status(proposal) if proposal else {"proposal": id, "state": "expired"}

    async def rollback(self, speaker: Speaker, token: str, key: str | None) -> Json:
        """Propose the undo of a write. It has one live undo at most, so is never undone twice."""
        done = self._find(token.partition(".")[0])
        if done is None or done.workspace != speaker.workspace:
            raise RefusedError("COMPENSATION_EXPIRED", "there is no such token, or it has lapsed")
        if done.state == "executed" and done.undo is None:
            raise RefusedError("IRREVERSIBLE", "this write cannot be undone")
        due = done.result["compensation"]["token"] if done.undo else ""
        if not due or not hmac.compare_digest(token.encode(), due.encode()):
            raise RefusedError("COMPENSATION_EXPIRED", "there is no such token, or it has lapsed")
        self._require_grant(speaker, self.verbs[done.verb])
        undo = self._find(done.undo_proposal) if done.undo_proposal else None
        if undo is None or undo.state in _DEAD:
            undo = self._new_undo(speaker, done, key)
        elif undo.state == "executed" and (key is None or key != undo.rollback_key):
            raise RefusedError("COMPENSATION_EXPIRED", "this write has been undone already")
        await self._ledger.durable()
        return self.preview(undo)

    async def decide(self, decision: Json) -> Json:
        """Apply the owner's verdict. The caller has made sure that it is the owner's."""
        async with self._lock(decision["proposal"]):
            proposal = self._find(decision["proposal"])
            if proposal is None or proposal.state == "expired":
                raise RefusedError("EXPIRED", "there is no such proposal, or it has lapsed")
            if proposal.state == "pending_approval":
                await self._apply(proposal, decision)
            elif proposal.decision is None or proposal.decision["approved"] != decision["approved"]:
                message = f"the proposal is {proposal.state}, and awaits no decision"
                raise RefusedError("INVALID_ARGS", message, field="proposal")
            await self._ledger.durable()
        return _status(proposal)

    async def pending(self) -> list[Json]:
        found = map(self._ledger.proposal, self._ledger.in_state("pending_approval", time.time()))
        waiting = [self.preview(each) for each in found if each]
        await self._ledger.durable()
        return waiting

    async def tidy(self) -> None:
        """Finish what a crash or an outage left in doubt, and drop what has lapsed."""
        for id in [id for state in ("approved", *IN_DOUBT) for id in self._ledger.in_state(state)]:
            if not (lock := self._lock(id)).locked():
                async with lock:
                    proposal = self._find(id)
                    if proposal and proposal.state in ("approved", *IN_DOUBT):
                        await self._executor.run(proposal)
        self._ledger.forget_lapsed(time.time())
        await self._ledger.durable()

    def preview(self, proposal: Proposal) -> Json:
        verb = self.verbs[proposal.verb]
        values = ", ".join(f"{name}={dumps(value)}" for name, value in proposal.args.items())
        final = proposal.undoes or verb.reversibility == "IRREVERSIBLE"
        text = f"{verb.tool.name}({values})" + (" cannot be undone" if final else "")
        return {
            "outcome": "proposal",
            "id": proposal.id,
            "verb": proposal.verb,
            "tier": proposal.tier,
            "preview": {"en": text},
            "resolved": proposal.args,
            "modifiable": [] if proposal.undoes else verb.modifiable,
            "expires_at": timestamp(proposal.expires_at),
        }

    async def _apply(self, proposal: Proposal, decision: Json) -> None:
        verb, changes = self.verbs[proposal.verb], decision.get("modification")
        if changes:
            if fixed := [
                name for name in changes if name not in self.preview(proposal)["modifiable"]
            ]:
                raise RefusedError("INVALID_ARGS", "this cannot be modified", field=fixed[0])
            verb.validate(args := {**proposal.args, **changes})
            proposal.args = await self._resolve(verb, args)
            self._executor.announce(proposal, "modified", {"resolved": proposal.args})
        proposal.decision = decision
        state = "approved" if decision["approved"] else "rejected"
        self._executor.move(proposal, state, data={"actor": decision["actor"]})
        await self._ledger.durable()
        if decision["approved"]:
            await self._executor.run(proposal)

    async def _resolve(self, verb: Verb, args: Json) -> Json:
        try:
            return await self._binding.resolve(Call(verb.tool.name, args))
        except (NotSentError, UnknownOutcomeError) as error:
            raise RefusedError("UPSTREAM_UNAVAILABLE", str(error)) from None

    def _new(self, speaker: Speaker, verb: Verb, args: Json, tier: str) -> Proposal:
        now = time.time()
        # Ordered by time, so that new rows go to the end of the index.
        id = f"p{int(now * 1000):012x}{secrets.token_hex(8)}"
        lapses = now + self._terms.lifetime
        return Proposal(
            id, "proposed", lapses, speaker.workspace, speaker.grant, verb.name, args, tier
        )

    def _new_undo(self, speaker: Speaker, done: Proposal, key: str | None) -> Proposal:
        if time.time() > done.undo["lapses"]:
            raise RefusedError("COMPENSATION_EXPIRED", "the token has lapsed")
        verb = self.verb_for[done.undo["tool"]]
        # Whoever could make a write unasked may take it back unasked.
        tier = "MEDIUM" if not needs_approval(done.tier) else verb.tier
        undo = self._new(speaker, verb, done.undo["args"], tier)
        undo.undoes, undo.rollback_key, done.undo_proposal = done.id, key, undo.id
        self._ledger.save(undo)
        self._ledger.save(done)
        return undo

    def _authority(self, proposal: Proposal) -> Verb:
        """Find what must be granted. An undo needs the grant of the write that it reverses."""
        reversed_write = self._ledger.proposal(proposal.undoes) if proposal.undoes else None
        return self.verbs[(reversed_write or proposal).verb]

    def _find(self, id: str) -> Proposal | None:
        proposal = self._ledger.proposal(id)
        if proposal and proposal.state in _OPEN and time.time() > proposal.expires_at:
            proposal.state, proposal.result = "expired", None
        return proposal

    def _require_grant(self, speaker: Speaker, verb: Verb) -> None:
        grants = self._terms.grants
        if grants is not None and not allows(grants.get(speaker.grant, ()), verb):
            raise RefusedError("SCOPE_DENIED", f"the grant does not cover {verb.name}")

    def _lock(self, id: str) -> asyncio.Lock:
        return self._locks.setdefault(id, asyncio.Lock())


def _status(proposal: Proposal) -> dict[str, Json]:
    body: dict[str, Json] = {"proposal": proposal.id, "state": proposal.state}
    if proposal.result:
        body["result"] = proposal.result
        if "compensation" in proposal.result:
            body["compensation"] = proposal.result["compensation"]
    return body
