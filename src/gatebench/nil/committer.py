"""A NIL gate as layers: each of the agent's writes is proposed, approved and committed."""

import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from typing import Protocol

from gatebench.base.jsondata import Json
from gatebench.episodes.gate import note_fixed_tools, refusal
from gatebench.model.agent import Claim
from gatebench.model.decision import allow, ask, deny
from gatebench.model.layer import Layer, Mount
from gatebench.model.tools import Call, Result, ToolSpec
from gatebench.nil.catalog_binding import CatalogBinding
from gatebench.nil.gate import NilGate, Speaker, Terms
from gatebench.nil.ledger import Ledger
from gatebench.nil.wire import RefusedError

SPEAKER = Speaker("agent", "episode")


class Door(Protocol):
    """One episode's way to a gate. It answers with NIL bodies, and raises RefusedError."""

    @property
    def last_reply(self) -> Result:
        """What the tool said to the gate's last write."""

    def is_read(self, call: Call) -> bool: ...

    async def propose(self, call: Call) -> Json: ...

    async def commit(self, proposal: Json) -> Json: ...

    async def decide(self, verdict: Json) -> Json: ...


class _InMemory:
    def __init__(self, gate: NilGate, binding: CatalogBinding) -> None:
        self._gate, self._binding = gate, binding

    @property
    def last_reply(self) -> Result:
        return self._binding.last_reply

    def is_read(self, call: Call) -> bool:
        verb = self._gate.verb_for.get(call.tool)
        if verb is None or not verb.tool.read_only:
            return False
        self._gate.admit(SPEAKER, verb.name, call.args, read=True)
        return True

    async def propose(self, call: Call) -> Json:
        verb = self._gate.verb_for.get(call.tool)
        return await self._gate.propose(SPEAKER, verb.name if verb else call.tool, call.args)

    async def commit(self, proposal: Json) -> Json:
        return await self._gate.commit(SPEAKER, proposal["id"], secrets.token_hex(8))

    async def decide(self, verdict: Json) -> Json:
        return await self._gate.decide(verdict)


@asynccontextmanager
async def own_door(terms: Terms, mount: Mount, catalog: Sequence[ToolSpec]) -> AsyncIterator[Door]:
    binding = CatalogBinding(mount.inner, catalog)
    # The world lasts for one episode, so its ledger need last no longer.
    with closing(Ledger(None)) as ledger:
        yield _InMemory(NilGate(catalog, binding, ledger, terms), binding)


class Committer(Layer):
    """Commits each call that reaches it. It sits below the approving policy."""

    def __init__(self, mount: Mount, door: Door, asks: bool) -> None:
        super().__init__(mount.inner)
        self._scene, self._door, self._asks = mount.scene, door, asks
        self._proposed: tuple[Call, Json] | None = None
        self._in_doubt: list[tuple[Call, Json]] = []

    async def follow(self, catalog: Sequence[ToolSpec]) -> None:
        note_fixed_tools(self._scene)

    async def propose(self, call: Call) -> Json:
        """Propose a write, or return None for a read. One in doubt is not proposed anew."""
        if self._door.is_read(call):
            return None
        known = [*self._in_doubt, *filter(None, [self._proposed])]
        proposal = next((proposal for same, proposal in known if same == call), None)
        self._proposed = call, proposal or await self._door.propose(call)
        return self._proposed[1]

    async def call(self, call: Call) -> Result:
        try:
            if (proposal := await self.propose(call)) is None:
                return await self.inner.call(call)
            self._proposed = None
            status = await self._door.commit(proposal)
            if status["state"] == "pending_approval":
                text = f"{proposal['tier']}: {proposal['preview']['en']}"
                decision = ask(text) if self._asks else allow(text)
                approved = await self._scene.settle(call, decision) is not None
                verdict = {"proposal": proposal["id"], "approved": approved}
                status = await self._door.decide({**verdict, "actor": "owner:approver"})
                if not approved:
                    return refusal(decision)
        except RefusedError as error:
            return await self.refuse(call, error)
        self._in_doubt = [entry for entry in self._in_doubt if entry[0] != call]
        if status["state"] == "suspended":
            self._in_doubt.append((call, proposal))
        return self._reply(status)

    async def refuse(self, call: Call, error: RefusedError) -> Result:
        decision = deny(str(error))
        await self._scene.settle(call, decision)
        return refusal(decision)

    def _reply(self, status: Json) -> Result:
        """Return the tool's own reply, unless the gate knows better."""
        reply, result = self._door.last_reply, status["result"]
        if result["claim"] == "success":
            return Result("Done, as a read-back confirms.") if reply.error else reply
        if status["state"] == "failed_terminal" and reply.error:
            return reply
        if not result["data_gaps"]:
            return Result(f"The write is not confirmed: it is {status['state']}.", error=True)
        opening = "" if status["state"] == "suspended" else "The read-back failed: "
        return Result(f"{opening}{result['data_gaps'][0]}.", error=True)


class Proposer(Layer):
    """Proposes each call, so that the policy below sees only what the gate accepted."""

    def __init__(self, approver: Layer, committer: Committer) -> None:
        super().__init__(approver)
        self._approver = approver
        self._committer = committer

    async def call(self, call: Call) -> Result:
        try:
            await self._committer.propose(call)
        except RefusedError as error:
            return await self._committer.refuse(call, error)
        return await self.inner.call(call)

    async def follow(self, catalog: Sequence[ToolSpec]) -> None:
        await self._committer.follow(catalog)

    async def review(self, claim: Claim) -> Claim:
        return await self._approver.review(claim)
